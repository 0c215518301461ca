import ast

import pytest

from tasktree.errors import TasktreeError

SWEEP = '<agent type="Acme.Sweep, Acme" method="Run" interval="01:00:00"/>'


def agents(move):
    return {agent.name: (agent.interval, agent.parameters) for agent in move.settings.plain_agents}


def test_patches_apply_in_sitecores_order(move):
    base = "".join(f'<agent type="A.{name}" interval="01:00:00"><Days>1</Days></agent>' for name in "BCDEF")
    move.patch("App_Config/Sitecore.config", f"<frequency>00:05:00</frequency>{base}")
    move.patch("App_Config/Environment/a.config", '<agent type="A.B" set:interval="04:00:00"/>')
    move.patch("App_Config/Include/A/a.config", '<agent type="A.C"><Days>3</Days></agent>')
    move.patch(
        "App_Config/Include/z.config",
        '<agent type="A.B" set:interval="02:00:00"/>'
        '<agent type="A.C"><patch:attribute name="interval">00:00:10</patch:attribute><Days>2</Days></agent>'
        '<agent type="A.D"><patch:delete/></agent>'
        """<agent type="A.G" interval="24:00:00" patch:instead="*[@type='A.E' and @interval='01:00:00']"/>"""
        '<agent type="A.F" role:require="ContentDelivery AND !Standalone"><patch:delete/></agent>'
        '<agent type="A.F" role:require="Standalone or (Indexing)" set:interval="00:00:00"/>'
        '<agent type="A.Absent"><Days>2</Days></agent>',
    )
    move.patch("App_Config/Include/off.config.disabled", SWEEP)
    report = move.run()
    assert agents(move) == {
        "B": (14400, {"days": 1}),
        "C": (300, {"days": 3}),
        "F": (0, {"days": 1}),
        "G": (86400, {}),
    }
    assert [entry.name for entry in report.having("skipped")] == [
        "A.D",
        "A.E",
        "A.Absent",
        "Acme.Sweep, Acme",
    ]


def test_two_agents_of_a_type_and_their_parameters(move):
    inner = '<param desc="site name">$(site)</param><Roots hint="list"><r>a</r></Roots><LogActivity>false</LogActivity>'
    agent = '<agent type="A.B" interval="01:00:00">{}</agent>'
    move.patch("a.config", agent.format(inner) + agent.format(""), '<sc.variable name="site" value="web"/>')
    move.run()
    assert agents(move) == {"B": (3600, {"site_name": "web", "roots": ["a"]}), "B 2": (3600, {})}
    assert [agent.log_activity for agent in move.settings.plain_agents] == [False, True]
    assert not move.run().having("imported")


def test_a_database_agent_brings_its_root_and_its_schedules(move):
    params = "<param>{}</param><param>/sitecore/Jobs</param>"
    agent = f'<agent type="Sitecore.Tasks.DatabaseAgent" interval="00:10:00">{params}</agent>'
    move.patch("a.config", agent.format("master") + agent.format("core"))
    move.item("Jobs/Mine", {"Command": move.item("Code/Mine", {"Type": "A.B"})})
    assert "no database 'core'" in move.run().having("skipped")[0].notes[0]
    assert (move.catalog().find("Mine").type, len(move.settings.database_agents)) == ("A.B", 2)


def test_the_sources_text_stays_text(move):
    name = 'A.class`1[""" + \\N {x} &#10;import os]'
    move.patch(
        "a.config",
        f"<agent type='{name}' method='Import' name='a: #b' interval='01:00'><X>${{HOME}} $${{y\n- z</X></agent>",
    )
    move.run()
    assert agents(move) == {"a: #b": (3600, {"x": "${HOME} $${y\n- z"})}
    module = ast.parse((move.site / "imported/class_.py").read_bytes())
    assert [type(node) for node in module.body] == [ast.Expr, ast.ClassDef]
    assert module.body[1].body[0].name == "import_"


def test_python_that_is_there_is_not_replaced(move):
    (move.site / "imported").mkdir()
    (move.site / "imported/sweep.py").write_text("# mine\n")
    move.config.write_text("types: {'acme.old, Acme': mine.Old}\n")
    move.patch("a.config", SWEEP + SWEEP.replace("Acme.Sweep", "Acme.Old") + SWEEP.replace("Acme.", "Other."))
    move.run()
    assert list(move.settings.types.values()) == [
        "mine.Old",
        "imported.sweep_2.Sweep",
        "imported.sweep_3.Sweep",
    ]
    assert (move.site / "imported/sweep.py").read_text() == "# mine\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "config",
    [
        "",
        "# one",
        "scheduling:  # one\ntypes:  # two\nworkers: 2\n",
        "Scheduling:\r\n    frequency: 1m  # one\r\n# two\r\nTypes:\r\n    X.Y: a.B  # three\r\n",
        "scheduling:\n  agents:  # one\n  frequency: 1m\n",
        "scheduling:\n  agents: []  # one\ntypes: {}\n",
        "scheduling:\n  agents:\n  - database: master  # one\n  -\n    type: a.B\n    interval: 1h\n  frequency: 1m",
        "scheduling:\n  agents:\n    database: master  # one\n    # two\n    log_activity: no\nworkers: 2\n",
        "{scheduling: {agents: {database: master}}, types: {X.Y: a.B,}}  # one\n",
        "databases: {web: content}\nserver: ${NAME:-one}\n",
    ],
)
def test_the_config_keeps_its_comments_and_its_meaning(move, config, encoding):
    move.config.write_bytes(config.encode(encoding))
    before = move.settings
    move.patch("a.config", SWEEP)
    move.run()
    after, text = move.settings, move.config.read_bytes().decode(encoding)
    assert (after.database_agents, after.plain_agents[:-1]) == (before.database_agents, before.plain_agents)
    assert (after.frequency, after.workers, after.plain_agents[-1].name) == (
        before.frequency,
        before.workers,
        "Sweep",
    )
    assert after.types == before.types | {"Acme.Sweep": "imported.sweep.Sweep"}
    assert text.count("#") == config.count("#")
    assert "\r" not in config or text.count("\r\n") == text.count("\n")


def test_a_config_that_cannot_take_the_entries_stops_the_import_before_any_write(move):
    move.config.write_text("types: &both {a: b}\ndatabases: *both\n")
    move.task()
    before = move.files()
    with pytest.raises(TasktreeError, match="Nothing was imported"):
        move.run()
    assert move.files() == before
