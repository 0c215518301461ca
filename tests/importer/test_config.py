"""Config files are read as Sitecore reads them, and what may not have run stays off."""

import zipfile

import pytest

PURGE = '<agent type="Acme.Purge, Acme" method="Run" interval="{}"/>'
HOURLY = PURGE.format("01:00:00")
MASTER = (
    '<agent name="Master_Database_Agent" type="Sitecore.Tasks.DatabaseAgent" method="Run" interval="00:10:00">'
    '<param desc="database">master</param><param desc="schedule root">/sitecore/system/tasks/schedules</param>'
    "</agent>"
)
DELETE_MASTER = '<agent name="Master_Database_Agent" {}><patch:delete/></agent>'


def intervals(move):
    return {agent.name: agent.interval for agent in move.settings.plain_agents}


def text(report):
    return "\n".join(report.lines())


def test_a_ref_gives_a_patched_setting_another_node_or_a_whole_agent(move):
    move.task(when="||127|00:02:00")
    before = (
        '<settings><setting name="Root" value="/sitecore/Old"/></settings>'
        '<acme><days>7</days><trim type="Acme.Trim" method="Go"><Days ref="acme/days"/></trim></acme>'
    )
    mail = MASTER.replace("Master_Database_Agent", "Mail").replace("00:10:00", "00:01:00")
    mail = mail.replace(
        ">/sitecore/system/tasks/schedules<", """ ref="settings/setting[@name='Root']/@value"><"""
    )
    lost = mail.replace("Root", "Absent").replace("Mail", "Lost")
    trim = '<agent ref="/sitecore/acme/trim" interval="01:00:00"/>'
    move.patch("App_Config/Sitecore.config", MASTER + mail + lost + trim, before)
    move.patch(
        "App_Config/Include/a.config", "", '<settings><setting name="Root" set:value="/Mail"/></settings>'
    )
    report = move.run()
    assert move.settings.database_agents[1].schedule_root == "/sitecore/Mail"
    assert move.catalog().find("Job").timing.recurrence.interval == 600
    [agent] = move.settings.plain_agents
    assert (agent.type, agent.method, agent.parameters) == ("Acme.Trim", "Go", {"days": 7})
    assert [entry.name for entry in report.having("skipped")] == ["Lost"]


def test_a_ref_that_leads_back_to_itself_ends(move):
    move.patch("a.config", '<agent type="A.B" interval="01:00"><X ref="a"/></agent>', '<a><b ref="a"/></a>')
    assert "leads to no value" in text(move.run())


@pytest.mark.parametrize("with_base", [True, False])
@pytest.mark.parametrize(
    ("patch", "enabled"),
    [
        (DELETE_MASTER.format(""), False),
        (DELETE_MASTER.format('env:require="Production"'), False),
        (DELETE_MASTER.format('role:require="ContentDelivery"'), True),
        (DELETE_MASTER.format("") + MASTER, True),
        ('<agent name="Master_Database_Agent" set:interval="00:00:00"/>', False),
        ('<agent name="Master_Database_Agent" set:interval="$(undefined)"/>', False),
        ('<agent name="Master_Database_Agent" set:interval="00:01:00"/>', True),
        ('<agent name="Master_Database_Agent" set:type="Acme.Agent"/>', False),
        ('<agent name="Core_Database_Agent" set:interval="00:00:00"/>', True),
        (
            '<agent type="Sitecore.Tasks.DatabaseAgent"><patch:a name="interval" value="00:00:00"/></agent>',
            False,
        ),
        ("""<agent type="A.B" interval="01:00" patch:instead="*[@name='Master_Database_Agent']"/>""", False),
        ('<agent name="Master_Database_Agent" interval="00:00:00"/>', False),
        (MASTER.replace("00:10:00", "00:00:00"), False),
        (DELETE_MASTER.format('interval="00:07:00"'), False),
        ("<frequency>00:00:00</frequency>", False),
    ],
)
def test_a_schedule_is_off_if_its_database_agent_was_or_may_have_been(move, patch, enabled, with_base):
    move.task()
    if with_base:
        move.patch("App_Config/Sitecore.config", MASTER)
    move.patch("App_Config/Include/a.config", patch)
    report = move.run()
    assert move.catalog().find("Job").enabled == enabled
    assert any("Enabled: false" in note for note in report.entries[0].notes) != enabled


def test_includes_are_followed_and_a_missing_or_circular_one_is_reported(move):
    includes = "".join(f'<sc.include file="/app_config/{name}"/>' for name in ("More.xml", "Gone.config"))
    move.patch("App_Config/Sitecore.config", includes + "<throttle/>")
    move.file("App_Config/More.xml", f'<any>{HOURLY}<sc.include file="/App_Config/More.xml"/></any>')
    report = move.run()
    assert intervals(move) == {"Purge": 3600}
    assert report.entries[0].source.endswith("More.xml")
    assert [entry.name.split("/")[-1] for entry in report.having("skipped")] == [
        "More.xml",
        "Gone.config",
        "<throttle>",
    ]


def test_layers_set_the_order_and_turn_files_off(move):
    move.file(
        "App_Config/Layers.config",
        '<layers><layer name="Custom" includeFolder="/App_Config/Include/"><loadOrder>'
        '<add path="Z" type="Folder"/><add path="A" type="Folder"/><add path="A/off.config" mode="Off"/>'
        '</loadOrder></layer><layer name="Environment" includefolder="/App_Config/Environment" mode="off"/></layers>',
    )
    patch = '<agent type="Acme.Purge, Acme" set:interval="{}"/>'
    move.patch("App_Config/Include/Z/a.config", HOURLY + patch.format("02:00:00"))
    move.patch("App_Config/Include/A/a.config", patch.format("03:00:00"))
    move.patch("App_Config/Include/A/off.config", patch.format("04:00:00"))
    move.patch("App_Config/Environment/a.config", HOURLY.replace("Purge", "Debug"))
    [left] = move.run().having("skipped")
    assert intervals(move) == {"Purge": 3 * 3600}
    assert (left.name, "Layers.config turns it off" in left.notes[0]) == ("Acme.Debug, Acme", True)


def test_patches_from_several_projects_reach_one_agent_in_whatever_order(move):
    move.patch("Core/App_Config/Include/Foundation/a.config", HOURLY)
    move.patch(
        "Shop/App_Config/Include/Feature/a.config", '<agent type="Acme.Purge, Acme" set:interval="02:00"/>'
    )
    move.patch(
        "Site/App_Config/Include/Project/a.config", '<agent type="Acme.Purge, Acme"><Days>3</Days></agent>'
    )
    report = move.run()
    assert (intervals(move), move.settings.plain_agents[0].parameters) == ({"Purge": 7200}, {"days": 3})
    assert [entry.kind for entry in report.entries] == ["agent", "type"]


@pytest.mark.parametrize(("other", "taken"), [("dev", "prod"), ("Web/bin", "Web"), ("b", "a")])
def test_of_two_files_for_one_place_one_is_taken_and_both_are_named(move, other, taken):
    move.patch(f"{other}/App_Config/Include/Purge.config", PURGE.format("00:05:00"))
    move.patch(f"{taken}/App_Config/Include/Purge.config", HOURLY)
    [note] = move.run().entries[0].notes
    assert intervals(move) == {"Purge": 3600}
    assert f"{taken}/App_Config/Include/Purge.config was taken" in note
    assert f"{other}/App_Config/Include/Purge.config was left out" in note


@pytest.mark.parametrize(("name", "encoding"), [("server.txt", "utf-16"), ("dump", "utf-8-sig")])
def test_a_dump_under_any_name_wins_over_the_files_it_was_made_from(move, name, encoding):
    move.task()
    (move.source / name).write_text(f"<sitecore><scheduling>{HOURLY}</scheduling></sitecore>", encoding)
    move.patch("App_Config/Include/a.config", PURGE.format("00:05:00") + HOURLY.replace("Purge", "Old"))
    report = move.run()
    assert intervals(move) == {"Purge": 3600}
    assert [entry.name for entry in report.having("skipped")] == ["Acme.Old, Acme"]
    assert not move.catalog().find("Job").enabled  # The dump has no database agent.


def test_an_agent_under_a_rule_that_the_source_does_not_settle_comes_over_turned_off(move):
    move.patch("a.config", HOURLY.replace("<agent", '<agent env:require="Live"'))
    assert "env:require='Live'" in text(move.run(dry_run=True))
    move.run()
    move.file("Web.config", '<c><appSettings><add key="env:define" value="Live"/></appSettings></c>')
    assert intervals(move) == {"Purge": 0}
    assert "would give it 01:00:00" in text(move.run())


def test_sitecores_housekeeping_is_off_and_takes_one_line(move):
    stock = ["Sitecore.Tasks.CleanupAgent", "Sitecore.ContentSearch.Tasks.Optimize, Sitecore.ContentSearch"]
    own = ["Sitecore.Feature.News.Import", "Sitecore.Tasks.PublishAgent"]
    move.patch("a.config", "".join(f'<agent type="{name}" interval="01:00:00"/>' for name in stock + own))
    report = move.run()
    assert intervals(move) == {"CleanupAgent": 0, "Optimize": 0, "Import": 3600, "PublishAgent": 3600}
    [line] = [line for line in report.lines() if "Cleanup" in line or "Optimize" in line]
    assert line.endswith("turned off: CleanupAgent, Optimize")


def test_sitecron_jobs_in_the_config_become_schedules_once(move):
    job = (
        '<sitecronJob name="{}"><type>Acme.Night, Acme</type><cronExpression>0 0 2 * * ?</cronExpression>'
        "<executeExactlyAtDateTime/><parameters>a=1&amp;b=2</parameters><disable>0</disable></sitecronJob>"
    )
    loader = "<sitecronJobLoader><sitecronJobs>{}</sitecronJobs></sitecronJobLoader>"
    move.patch("a.config", "", loader.format(job.format("One") + job.format("A/B")))
    move.patch("b.config", "", loader.format('<sitecronJob name="A/B"><disable>1</disable></sitecronJob>'))
    move.run()
    one, other = map(move.catalog().find, ("One", "A B"))
    assert (one.text, one.item["Parameters"], one.item["Async"]) == ("0 0 2 * * ?", "a=1&b=2", "true")
    assert (one.enabled, other.enabled, move.errors()) == (True, False, [])
    assert not move.run().having("imported")


@pytest.mark.parametrize(
    ("interval", "said"),
    [("00:10:00", "00:10:00 instead of 00:05:00"), ("00:00:30", "00:01:00 instead"), ("0", "Enabled: false")],
)
@pytest.mark.parametrize("config_alone", [True, False])
def test_a_config_that_comes_after_the_items_says_what_it_would_have_changed(
    move, interval, said, config_alone
):
    move.task(when="||127|00:01:00")
    assert "assumed" in move.run().entries[0].notes[0]
    before = move.files()
    move.patch("a.config", MASTER.replace("00:10:00", interval))
    report = move.run(move.source / "a.config" if config_alone else None)
    [entry] = [entry for entry in report.entries if entry.kind == "schedule"]
    assert (entry.status, said in entry.notes[0], move.files()) == ("present", True, before)


@pytest.mark.parametrize(("interval", "expected"), [("00:20:00", (True, 1200)), ("0", (False, 60))])
def test_items_that_come_after_the_config_go_by_its_database_agent(move, interval, expected):
    move.patch("a.config", MASTER.replace("00:10:00", interval))
    move.run(dry_run=True)
    assert not (move.site / ".tasktree").exists()
    move.run()
    (move.source / "a.config").unlink()
    move.task(when="||127|00:01:00")
    move.run()
    job = move.catalog().find("Job")
    assert (job.enabled, job.timing.recurrence.interval) == expected


def test_files_that_hold_no_tasks_are_not_complained_of(move):
    move.patch("files/App_Config/Include/a.config", HOURLY)
    move.file("properties/files/App_Config/Include/a.config", "type=file")
    move.file("packages.config", "<packages>")
    move.file("broken.config", "<sitecore><scheduling>")
    zipfile.ZipFile(move.source / "fonts.zip", "w").close()
    assert [entry.name.split("/")[-1] for entry in move.run().having("skipped")] == ["broken.config"]


@pytest.mark.parametrize(
    ("name", "scheduling", "enabled"),
    [
        ("Release", '<scheduling xdt:Transform="Remove"/>', False),
        (
            "Release",
            '<scheduling xdt:Transform="Replace"><frequency>00:01:00</frequency></scheduling>',
            False,
        ),
        ("Release", '<scheduling><agent xdt:Transform="RemoveAll"/></scheduling>', False),
        (
            "Release",
            '<scheduling><frequency xdt:Transform="Replace">00:00:00</frequency></scheduling>',
            False,
        ),
        ("Release", '<scheduling><frequency xdt:Transform="Replace">00:09:00</frequency></scheduling>', True),
        ("Debug", '<scheduling xdt:Transform="Remove"/>', True),
    ],
)
def test_a_transform_of_all_agents_is_named_and_what_it_stops_comes_over_off(move, name, scheduling, enabled):
    move.patch(
        "App_Config/Include/A.config",
        '<agent name="Purge" type="A.Purge, A" method="Run" interval="01:00:00"/>',
    )
    space = 'xmlns:xdt="http://schemas.microsoft.com/XML-Document-Transform"'
    move.file(
        f"App_Config/Include/A.{name}.config",
        f"<configuration {space}><sitecore>{scheduling}</sitecore></configuration>",
    )
    assert f"A.{name}.config is a build-time transform" in "\n".join(move.run().lines())
    assert [each.enabled for each in move.catalog().schedules.values()] == [enabled]
