"""New releases under running agents."""

import shutil
import signal
import time

from tests.faults.processes import wait_for


def swaps(rig):
    """A link is swapped to a new release and the one before the last is deleted; now and then, a restart."""
    releases = rig.folder / "releases"
    (releases / "0").mkdir(parents=True)
    rig.site.symlink_to("releases/0")
    rig.prepare()
    rig.schedule("released", Edition=0)
    shutil.copytree(rig.site, source := rig.folder / "source")
    rig.start()
    for number in range(1, rig.pick(40, 3) + 1):
        shutil.copytree(source, release := releases / str(number))
        schedule = release / rig.file_of("released").relative_to(rig.site)
        schedule.write_text(schedule.read_text().replace("Edition: 0", f"Edition: {number}"))
        time.sleep(rig.random.random())
        (rig.folder / "next").symlink_to(f"releases/{number}")
        (rig.folder / "next").replace(rig.site)
        if number % 3 == 0:
            rig.stop_agent(number=rig.random.choice([signal.SIGTERM, signal.SIGKILL]))
            rig.start_agent()
            rig.caused["restarts"] += 1
        seen = len(rig.notes())
        wait_for(
            lambda seen=seen, wanted=str(number): any(
                n.get("edition") == wanted for n in rig.noted("end", seen)
            ),
            f"release {number} to run",
        )
        shutil.rmtree(releases / str(number - 2), ignore_errors=True)
        rig.caused["deploys"] += 1
