import contextlib
import errno
import multiprocessing
import os
import re
import resource
import shutil
import signal
import sys
import threading
import time

import pytest

from tasktree.content.edit import safe_files, splice, writing
from tasktree.content.edit.writing import ConflictError, change_fields, file_version, write_last_run
from tasktree.host.system import Lease

NOW = "20261231T212038Z"
YML = (
    '\ufeff---\nID: "11111111-1111-1111-1111-111111111111"\nParent: "0"\nTemplate: "0"\nPath: /sitecore/A\n'
    'SharedFields:\n- ID: "b1e16562-f3f9-4ddd-84ca-6e099950ecc0"\n{}\nLanguages:\n- Language: en\n'
)
ITEM = (
    "----item----\nid: {{11111111-1111-1111-1111-111111111111}}\npath: /sitecore/A\n\n----field----\n"
    "field: {{B1E16562-F3F9-4DDD-84CA-6E099950ECC0}}\nname: Last run\ncontent-length: {}\n\n{}\n"
    "----version----\nlanguage: en\nversion: 1\n"
)
fork = multiprocessing.get_context("fork")


def always(text):
    return True


def old_file(path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    os.utime(path, (1e9, 1e9))
    return path


@contextlib.contextmanager
def no_lease(fd, *, write):
    yield Lease.UNAVAILABLE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Last run:\nA: b\n", "Last run: @\nA: b\n"),
        ("Last run: \n", "Last run: @\n"),
        ("A: b\nLast run:", "A: b\nLast run: @"),
        ("# é 😀\nlast_run:   # kept\n", "# é 😀\nlast_run: @   # kept\n"),
        ("LASTRUN  :  2020-01-01 10:00:00+02:00  # kept\n", "LASTRUN  :  @  # kept\n"),
        ("'Last run': ''\n", "'Last run': '@'\n"),
        ('Last-Run: "2020-01-01"\n', 'Last-Run: "@"\n'),
        ("Last run: ~\n", "Last run: @\n"),
        ("Last run:\n  20200101\nA: b\n", "Last run:\n  @\nA: b\n"),
        ("Last run: >- # kept\n  20200101\n\n# next\nA: b\n", "Last run: @ # kept\n\n# next\nA: b\n"),
        ("{A: 😀, Last run: , B: c}\n", "{A: 😀, Last run: @, B: c}\n"),
        ("{Last run}\n", "{Last run: @}\n"),
        (
            "P:\n  Last run: 1\nN: |\n  Last run: 2\nLast run:\n",
            "P:\n  Last run: 1\nN: |\n  Last run: 2\nLast run: @\n",
        ),
        ("---\n  A: b\n  Last run:\n...\n", "---\n  A: b\n  Last run: @\n...\n"),
    ],
)
def test_only_the_value_changes_in_a_handwritten_file(tmp_path, before, after, line_end, encoding):
    def saved(text):
        return (("\ufeff" if encoding == "utf-16-be" else "") + text.replace("\n", line_end)).encode(encoding)

    file = old_file(tmp_path / "A.yaml", saved(before))
    file.chmod(0o640)
    assert write_last_run(file, NOW, always)
    assert file.read_bytes() == saved(after.replace("@", NOW))
    assert file.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("A.yml", YML.format("  Hint: Last run\n  Value: "), YML.format(f"  Hint: Last run\n  Value: {NOW}")),
        ("A.yml", YML.format('  Value: "20200324T212109:63720Z"'), YML.format(f'  Value: "{NOW}"')),
        ("A.yml", YML.format("  Value: |\n    20200324"), YML.format(f"  Value: {NOW}")),
        ("A.item", ITEM.format(0, ""), ITEM.format(16, NOW)),
        ("A.item", ITEM.format(0, "").replace("\n\n\n", "\n"), ITEM.format(16, NOW)),
        ("A.item", ITEM.format(3, "20140122T175607:635260101670173671"), ITEM.format(16, NOW)),
    ],
)
def test_only_the_value_changes_in_a_serialized_file(tmp_path, name, before, after, line_end):
    file = old_file(tmp_path / name, before.replace("\n", line_end))
    assert write_last_run(file, NOW, always)
    assert file.read_bytes() == after.replace("\n", line_end).encode()


def test_fields_can_be_set_in_the_samples(shared, tmp_path):
    samples = [*(shared / "sitecore/yml").rglob("*.yml"), *(shared / "sitecore/item").rglob("*.item")]
    assert samples
    for sample in samples:
        file = shutil.copyfile(sample, tmp_path / sample.name)
        fields = {"Last run": NOW, "__Created": 'a "b"\n c', "Schedule": "||127|00:05:00"}
        expected = splice.read(file.read_bytes(), file).fields | fields
        change_fields(file, lambda _, fields=fields: fields)
        assert splice.read(file.read_bytes(), file).fields == expected


@pytest.mark.parametrize("text", ["A: b\n", "Last run: 2030-01-01\n"])
def test_a_file_without_the_field_or_with_a_later_one_is_not_touched(tmp_path, text):
    file = old_file(tmp_path / "A.yaml", text)
    file.chmod(0o444)
    assert write_last_run(file, NOW, lambda present: present != "2030-01-01")
    assert file.stat().st_mtime == 1e9


@pytest.mark.parametrize(("text", "mode"), [("Last run:\n", 0o444), ("Last run: &a 1\nB: *a\n", 0o644)])
def test_a_file_that_cannot_be_written_says_so(tmp_path, text, mode):
    file = old_file(tmp_path / "A.yaml", text)
    file.chmod(mode)
    with pytest.raises(OSError, match=r"A\.yaml"):
        write_last_run(file, NOW, always)
    assert file.read_text() == text


def test_a_save_under_way_is_waited_for(tmp_path):
    file = tmp_path / "A.yaml"
    assert not write_last_run(file, NOW, always)
    with file.open("w") as editor:
        editor.write("Last run:\n")
        editor.flush()
        assert not write_last_run(file, NOW, always)
    file.write_text("Last run: 2026")  # A script is about to append the rest.
    assert not write_last_run(file, NOW, always)
    assert file.read_text() == "Last run: 2026"


def test_a_reader_that_stays_does_not_hold_it_up_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(safe_files, "QUIET", 0.05)
    file = old_file(tmp_path / "A.yaml", "Last run:\n")
    with file.open():
        change_fields(file, lambda _: {"Last run": NOW})
    assert file.read_text() == f"Last run: {NOW}\n"


def test_without_a_lease_only_a_quiet_file_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(safe_files, "lease", no_lease)
    file = tmp_path / "A.yaml"
    file.write_text("Last run:\n")
    assert not write_last_run(file, "20200101", always)
    os.utime(file, (1e9, 1e9))
    assert write_last_run(file, "20200101", always)
    assert write_last_run(file, NOW, always)  # Our own write needs no waiting out.
    assert file.read_text() == f"Last run: {NOW}\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, for leases")
def test_an_editor_that_opens_during_the_write_has_the_last_word(tmp_path, monkeypatch):
    file = old_file(tmp_path / "A.yaml", "Last run:\nA: old and long\n")
    editor = threading.Thread(target=file.write_text, args=("A: new\n",))
    write = safe_files._write

    def write_once_the_editor_waits(fd, offset, data):
        if editor.ident is None:
            editor.start()
            while True:  # An open that does not wait fails, and so shows that the lease holds.
                with pytest.raises(BlockingIOError):
                    os.open(file, os.O_RDONLY | os.O_NONBLOCK)
                with open("/proc/locks") as locks:
                    if "BREAKER" in locks.read():
                        break
        write(fd, offset, data)

    monkeypatch.setattr(safe_files, "_write", write_once_the_editor_waits)
    assert write_last_run(file, NOW, always)
    editor.join()
    assert file.read_text() == "A: new\n"


def test_an_edit_of_an_older_version_is_refused(tmp_path):
    file = old_file(tmp_path / "A.yaml", "A: 1\n")
    version = file_version(file)
    change_fields(file, lambda _: {"A": "2"}, expected=version)
    with pytest.raises(ConflictError):
        change_fields(file, lambda _: {"A": "3"}, expected=version)
    assert file.read_text() == "A: 2\n"


def in_child(work):
    child = fork.Process(target=work)
    child.start()
    child.join()
    return child.exitcode


@pytest.mark.parametrize("step", range(3))
@pytest.mark.parametrize("before", ["", "2020-01-01 00:00:00.000000+00:00"])
def test_a_kill_between_any_two_steps_leaves_a_whole_file(tmp_path, before, step):
    file = old_file(tmp_path / "A.yaml", f"Last run: {before}\nCommand: /a/b\n".encode("utf-16"))

    def work():
        steps = iter(range(9))

        def deadly(real):
            return lambda *args: os.kill(os.getpid(), signal.SIGKILL) if next(steps) == step else real(*args)

        os.pwrite, os.ftruncate = deadly(os.pwrite), deadly(os.ftruncate)
        write_last_run(file, NOW, always)

    assert in_child(work) == (-signal.SIGKILL if step < 2 else 0)
    fields = splice.read(file.read_bytes(), file).fields
    assert fields == {"Last run": NOW if step == 2 or (step and before) else before, "Command": "/a/b"}


def test_a_file_that_cannot_grow_stays_as_it_was(tmp_path):
    text = "Last run:\nCommand: /a/b\n"
    file = old_file(tmp_path / "A.yaml", text)

    def work():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(text) + 5,) * 2)
        with pytest.raises(OSError, match=os.strerror(errno.EFBIG)):
            write_last_run(file, NOW, always)

    assert in_child(work) == 0
    assert file.read_text() == text


def test_a_change_across_many_pages(tmp_path):
    rest = "".join(f"Field {number}: {number}\n" for number in range(2000))
    file = old_file(tmp_path / "A.yaml", "Last run:\n" + rest)
    assert write_last_run(file, NOW, always)
    assert file.read_text() == f"Last run: {NOW}\n" + rest


@pytest.mark.parametrize("leases", [True, False])
@pytest.mark.parametrize("by_rename", [False, True])
@pytest.mark.slow
def test_thousands_of_saves_race_the_agent(tmp_path, monkeypatch, by_rename, leases):
    """Each save is still there, whole, when the next is due, however often `Last run` is written."""
    if not leases:
        monkeypatch.setattr(safe_files, "lease", no_lease)
        monkeypatch.setattr(safe_files, "QUIET", 0.7)

    def saved(number):
        return f"\ufeff# save {number}\r\nLast run:\r\nTitle: {'x' * (number % 50)}. # kept\r\n".encode()

    file = old_file(tmp_path / "A.yaml", saved(0))
    file.chmod(0o640)
    stop = fork.Event()

    def agent():
        while not stop.is_set():
            write_last_run(file, NOW, lambda present: present != NOW)

    child = fork.Process(target=agent)
    child.start()
    written = 0
    try:
        for number in range(1, 2001):
            if by_rename:
                (tmp_path / "draft").write_bytes(saved(number))
                (tmp_path / "draft").chmod(0o640)
                os.replace(tmp_path / "draft", file)
            else:
                with file.open("wb", buffering=0) as editor:
                    editor.write(saved(number)[:25])
                    editor.write(saved(number)[25:])
            time.sleep(number % 10 / 20_000)  # Varies where in the agent's steps the next save lands.
            if number % (100 if leases else 2000) == 0:
                while NOW.encode() not in file.read_bytes():
                    assert child.is_alive()
                    time.sleep(0.002)
            content, count = re.subn(b" " + NOW.encode(), b"", file.read_bytes())
            assert content == saved(number)
            written += count
    finally:
        stop.set()
        child.join()
    assert child.exitcode == 0
    assert written >= (20 if leases else 1)
    assert file.stat().st_mode & 0o777 == 0o640


def test_an_edit_gives_up_on_a_file_that_stays_open_for_writing(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "BUSY_TIMEOUT", 0.05)
    file = old_file(tmp_path / "A.yaml", "A: 1\n")
    with file.open("a"), pytest.raises(safe_files.BusyError, match="another program"):
        change_fields(file, lambda _: {"A": "2"})
