"""Edits take effect without a restart, however they are saved."""

import os
import shutil

from tests.harness import wait_for


def test_items_are_followed_through_edits_renames_and_mistakes(site):
    agent = site.start_agent()
    file = site.schedule("A", "||128|1h")
    agent.wait_for_log("128")
    site.write(draft := file.with_name(".A.tmp"), "Command: Record\nSchedule: 1h\n")
    draft.rename(file)
    site.wait_for_notes("A")
    site.schedule("A", "1s")
    site.wait_for_notes("A", 2)


def test_a_half_saved_file_is_not_run(site):
    site.schedule("Clock", "1s")
    site.start_agent()
    with open(site.folder / "content/system/Tasks/Schedules/Half.yaml", "w") as file:
        file.write("Command: Record\nSchedule: 1h\n")
        file.flush()
        site.wait_for_notes("Clock", len(site.notes("Clock")) + 2)
        file.write("Enabled: false\n")
    site.wait_for_notes("Clock", len(site.notes("Clock")) + 2)
    assert not site.notes("Half")


def test_a_tree_that_is_briefly_missing_loses_no_state(site):
    site.config(scheduling={"frequency": "1s"})
    site.schedule("Hourly")
    agent = site.start_agent()
    site.wait_for_notes("Hourly")
    content = site.folder / "content"
    away = content.rename(site.folder / "away")
    agent.wait_for_log("content")
    shutil.copytree(away, content)
    site.schedule("Later", Title="Added later")
    site.wait_for_notes("Later")
    assert len(site.notes("Hourly")) == 1


def test_a_configmap_swap_brings_new_items_config_and_code(site):
    def publish(version):
        site.write(
            f"..{version}/sitecore.config.yaml",
            f"types: {{Net.Job: mapped.V{version}}}\ndatabases: {{master: tree}}",
        )
        site.write(
            f"..{version}/mapped.py",
            f"import site_code\nclass V{version}:\n def execute(self): site_code.note('v{version}')",
        )
        site.write(f"..{version}/tree/system/Tasks/Commands/C.yaml", "Type: Net.Job")
        site.write(f"..{version}/tree/system/Tasks/Schedules/S.yaml", "Command: C\nSchedule: 1s")
        (site.folder / "..tmp").symlink_to(f"..{version}")
        os.rename(site.folder / "..tmp", site.folder / "..data")

    publish(1)
    site.config_file.unlink()
    for name in ("sitecore.config.yaml", "mapped.py", "tree"):
        (site.folder / name).symlink_to(f"..data/{name}")
    site.start_agent()
    site.wait_for_notes("v1")
    publish(2)
    shutil.rmtree(site.folder / "..1")
    site.wait_for_notes("v2")


def test_a_broken_config_leaves_the_old_one_in_force(site):
    site.config(types={"Net.Job": "site_code"})
    site.command("Net", Type="Net.Job", Method="record")
    site.schedule("A", "1s", "Net")
    agent = site.start_agent()
    site.config(wrokers=3)
    agent.wait_for_log("the old one stays in force")
    assert "wrokers" in agent.log
    site.wait_for_notes("A", len(site.notes()) + 2)
    site.config(
        scheduling={"agents": [{"name": "New", "type": "site_code", "method": "note", "interval": "1h"}]}
    )
    site.wait_for_notes("ran")


def test_a_running_job_finishes_on_the_old_code_and_the_next_gets_the_new(site):
    helper = site.write("helper.py", "VERSION = 1")
    site.code("""
        import helper
        def Job():
            note("began")
            hold()
            note("version", version=helper.VERSION)
    """)
    site.task("Job", "1s")
    site.start_agent()
    site.wait_for_notes("began")
    stamp = helper.stat()
    helper.write_text("VERSION = 2")
    os.utime(
        helper, ns=(stamp.st_atime_ns, stamp.st_mtime_ns)
    )  # As two saves within a second look to Python.
    site.open_gate()
    assert [note["version"] for note in site.wait_for_notes("version", 2)[:2]] == [1, 2]


def test_a_module_that_was_missing_or_broken_is_found_once_it_is_mended(site):
    site.command("Late", Type="late")
    site.schedule("A", "1s", "Late")
    site.start_agent()
    wait_for(lambda: any("No module named 'late'" in (row["reason"] or "") for row in site.history()))
    site.write("late.py", "def execute(:")
    wait_for(lambda: any("SyntaxError" in (row["reason"] or "") for row in site.history()))
    site.write("late.py", "from site_code import note as execute_\ndef execute(): execute_()")
    site.wait_for_notes("ran")


def test_a_job_for_a_mistyped_server_follows_the_correction_or_goes_with_its_file(site):
    site.config(server="here")
    site.schedule("Mended", Server="typo")
    removed = site.schedule("Removed", Server="typo", Mutex="m")
    agent = site.start_agent()
    agent.wait_for_log("Removed waits for the server typo")
    site.schedule("Mended", Server="here")
    site.schedule("Other", Mutex="m")
    removed.unlink()
    assert sorted(note["what"] for note in site.wait_for_notes(count=2)) == ["Mended", "Other"]
    assert wait_for(lambda: site.history("Removed"))[0]["outcome"] == "cancelled"


def test_an_agent_whose_store_is_removed_says_so_and_fails(site):
    agent = site.start_agent()
    shutil.rmtree(site.folder / ".tasktree")
    assert agent.process.wait(30) == 1
    assert "was removed or replaced" in agent.log
