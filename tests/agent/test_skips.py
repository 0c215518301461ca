from tests.insight.simulated import World

NOON = 1_800_014_400


def test_a_stretch_of_skips_is_not_lengthened_into_its_own_past(site, monkeypatch):
    site.schedule("Idle", "10s", Work_item_type="none")
    world = World(monkeypatch, site.config_file, NOON)
    for start in (NOON, NOON - 120):
        world.now = float(start)
        world.start()
        world.run_to(start + 45)
        world.crash()
    stretches = [(job.due - NOON, job.last_due - NOON, job.skips) for job in world.records()]
    world.close()
    assert stretches[0] == (0, 40, 5)
    assert [last for _, last, _ in stretches[1:]] == [-80]
