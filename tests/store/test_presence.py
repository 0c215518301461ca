from tasktree.store import presence


def test_only_the_files_of_the_dead_and_unrecorded_are_swept(tmp_path):
    starting = presence.Presence(tmp_path, "starting")
    for name in ("recorded", "stray"):
        presence.Presence(tmp_path, name).close()
    presence.forget_others(tmp_path, {"recorded"})
    starting.close()
    assert {file.stem for file in tmp_path.iterdir()} == {"starting", "recorded"}
