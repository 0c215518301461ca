import errno
import os

import pytest

from tasktree import TasktreeError
from tasktree.store.servers import presence


def test_only_the_files_of_the_dead_and_unrecorded_are_swept(tmp_path):
    starting = presence.Presence(tmp_path, "starting")
    for name in ("recorded", "stray"):
        presence.Presence(tmp_path, name).close()
    presence.forget_others(tmp_path, {"recorded"})
    starting.close()
    assert {file.stem for file in tmp_path.iterdir()} == {"starting", "recorded"}


def test_a_folder_without_named_pipes_is_named_with_the_remedy(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    monkeypatch.setattr(os, "mkfifo", unsupported)
    with pytest.raises(TasktreeError, match=rf"named pipe in {tmp_path}.*/mnt/c"):
        presence.Presence(tmp_path, "agent")
    assert not list(tmp_path.iterdir())
