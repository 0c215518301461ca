import os

import pytest

from tasktree import TasktreeError, current_job
from tasktree.commands import CleanUpFiles
from tasktree.testing import run

OLD = ["logs/a.log", "logs/b.txt", "logs/.c.log", "logs/sub/d.log", "logs/.git/e.log", "outside/f.log"]


@pytest.fixture
def fields(tmp_path):
    for name in OLD:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x")
        os.utime(tmp_path / name, (1e9, 1e9))
    (tmp_path / "logs/new.log").touch()
    (tmp_path / "logs/folder").symlink_to(tmp_path / "outside")
    (tmp_path / "logs/link.log").symlink_to(tmp_path / "outside/f.log")
    return {"Folder": str(tmp_path / "logs"), "Pattern": "*.log", "Older than": "30d"}


@pytest.mark.parametrize(
    ("more", "gone"),
    [
        ({}, ["logs/a.log"]),
        ({"Subfolders": "yes"}, ["logs/a.log", "logs/sub/d.log"]),
        ({"Dry run": "yes"}, []),
    ],
)
def test_only_old_matching_files_inside_the_folder_go(tmp_path, fields, more, gone):
    done = run(CleanUpFiles, command=fields | more)
    assert [name for name in OLD if not (tmp_path / name).exists()] == gone
    assert done.result["files"] == max(len(gone), 1)
    assert (tmp_path / "logs/new.log").exists() and (tmp_path / "logs/link.log").exists()


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"Folder": " "}, "Folder: is missing"),
        ({"Folder": "~"}, "Folder: is missing"),
        ({"Folder": "${NOT_SET}/logs"}, "NOT_SET is empty"),
        ({"Folder": "."}, "holds the site"),
        ({"Folder": "nowhere"}, "is not a folder"),
        ({"Pattern": ""}, "Pattern: is missing"),
        ({"Pattern": "sub/*"}, "matches names"),
        ({"Older than": "30"}, "Older than: "),
        ({"Dry rnu": "yes"}, "Did you mean Dry run"),
    ],
)
def test_doubtful_options_delete_nothing(tmp_path, fields, more, words):
    with pytest.raises(TasktreeError, match=words):
        run(CleanUpFiles, command=fields | more)
    assert all((tmp_path / name).exists() for name in OLD)


def test_a_link_to_a_database_is_refused(tmp_path):
    def clean():
        content = current_job().settings.databases["master"]
        content.mkdir()
        (tmp_path / "link").symlink_to(content)
        CleanUpFiles().execute(folder=tmp_path / "link", pattern="*", older_than="1d")

    with pytest.raises(TasktreeError, match="holds the database master"):
        run(clean)
