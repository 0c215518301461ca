"""A tree that cannot be written, and one that is written all the time."""

import re
import time

from tests.faults import disks
from tests.faults.processes import wait_for


def read_only(rig):
    """A read-only tree, with `Last run` to keep and an expired schedule to remove."""
    rig.prepare()
    rig.file_of("expired").write_text(
        "Command: scheduled\nSchedule: 20200101|20200102|127|1h\nAuto remove: true\n"
    )
    before = _contents(rig)
    rig.launcher = disks.make_read_only(rig.stack, rig.content)
    rig.start()
    for complaint in ("Last run cannot be written", "cannot be removed"):
        wait_for(lambda complaint=complaint: complaint in rig.log(), f"the log to say {complaint!r}")
    rig.stop_agent()
    rig.start_agent()
    rig.caused["read-only files"] = len(before)
    rig.expect(_contents(rig) == before, "harmed: a read-only file has changed")


def rewrites(rig):
    """Files rewritten, in each of the ways that tools save, while their jobs run and `Last run` is kept."""
    names = [f"edited-{number}" for number in range(rig.pick(1000, 60))]
    rig.scheduling["frequency"] = "1s"
    rig.prepare()
    for name in names:
        rig.schedule(name, rig.pick(5, 2), Edition="0")
    rig.start()
    # As an editor would have them: with a `Last run` that grows stale.
    texts = {name: rig.file_of(name).read_text() for name in names}
    editions = rig.pick(5, 2)
    for edition in range(1, editions + 1):
        for name in rig.random.sample(names, len(names)):
            texts[name] = re.sub("Edition: .*", f"Edition: {edition}", texts[name])
            rig.random.choice([_overwrite, _replace, _recreate])(rig.file_of(name), texts[name])
            rig.caused["files rewritten"] += 1
            time.sleep(rig.pick(0.002, 0.01))
        time.sleep(rig.random.uniform(0.5, 1.5))
        for name in names:
            found = rig.file_of(name).read_text()
            rig.expect(
                _apart_from_last_run(found) == _apart_from_last_run(texts[name]), f"lost: an edit: {found!r}"
            )

    def all_current():
        return {note["name"] for note in rig.noted("begin") if note.get("edition") == str(editions)} == set(
            names
        )

    wait_for(all_current, "every edit to take effect", every=0.25)


def _contents(rig):
    return {file: file.read_bytes() for file in rig.content.rglob("*") if file.is_file()}


def _apart_from_last_run(text):
    return re.sub(r"Last run: ['\"]?(\d{8}T\d{6}Z)?['\"]?\n", "Last run:\n", text)


def _overwrite(file, text):
    with file.open("w") as stream:
        stream.write(text[:30])
        stream.flush()
        time.sleep(0.001)
        stream.write(text[30:])


def _replace(file, text):
    draft = file.with_name(f".{file.name}.tmp")
    draft.write_text(text)
    draft.replace(file)


def _recreate(file, text):
    file.unlink()
    file.write_text(text)
