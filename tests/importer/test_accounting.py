"""Each task in a generated source is in the report exactly once, and runs only if it ran in Sitecore."""

import random
import re

import pytest

PLACES = {  # Whether Sitecore loads a file there.
    "Web/App_Config/Include/{}.config": True,
    "Shop/App_Config/Include/Feature/{}.config": True,
    "prod/App_Config/Include/{}.config": True,
    "dev/App_Config/Include/{}.config": False,
    "Web/App_Config/Include/{}.config.disabled": False,
    "Web/App_Config/Include/Off/{}.config": False,
}
RULES = {  # Whether a task under this rule is known to have run.
    "": True,
    'role:require="Standalone"': True,
    'role:require="ContentDelivery"': False,
    'env:require="Live"': False,
}
LAYERS = (
    '<layers><layer name="Custom" includeFolder="/App_Config/Include/"><loadOrder>'
    '<add path="Off" type="Folder" mode="Off"/></loadOrder></layer>'
    '<layer name="Environment" includeFolder="/App_Config/Environment/"/></layers>'
)


def write_config(move, file, tag, xml):
    if tag == "agent":
        move.patch(file, xml)
    else:
        move.patch(file, "", f"<sitecronJobLoader><sitecronJobs>{xml}</sitecronJobs></sitecronJobLoader>")


def add_config_task(move, name, chance):
    """Returns whether it ran."""
    tag, rule, place = (chance.choice(list(each)) for each in (["agent", "sitecronJob"], RULES, PLACES))
    interval = chance.choice(["01:00:00", "24:00:00", "00:00:00", "soon"]) if tag == "agent" else "01:00:00"
    xml = f'<agent name="{name}" type="Acme.Work" interval="{interval}" {rule}/>'
    if tag == "sitecronJob":
        xml = f'<{tag} name="{name}" {rule}><type>Acme.Work</type><cronExpression>0 0 2 * * ?</cronExpression></{tag}>'
    if PLACES[place] and not rule and chance.random() < 0.3:
        move.file(f"Web/App_Config/Parts/{name}.config", f"<part>{xml}</part>")
        write_config(move, place.format(name), tag, f'<sc.include file="/App_Config/Parts/{name}.config"/>')
    else:
        write_config(move, place.format(name), tag, xml)
        if chance.random() < 0.3 and ".disabled" not in place:
            write_config(move, re.sub(r"^\w+", r"\g<0>/obj", place).format(name), tag, xml + "<!-- -->")
    patch = chance.choice(["", "", "<patch:delete/>", "<Days>2</Days>"])
    if patch:
        write_config(
            move, f"Web/App_Config/Environment/{name}.config", tag, f'<{tag} name="{name}">{patch}</{tag}>'
        )
    return PLACES[place] and RULES[rule] and interval not in ("00:00:00", "soon") and "delete" not in patch


def add_schedule(move, name, chance, command):
    database = chance.choice(["master", "master", "core"])
    folder = chance.choice(["system/Tasks/Schedules", "system/Tasks/Schedules/Deep", "content/Stray"])
    when = chance.choice(["||127|00:01:00", "||127|24:00:00", "never|ever"])
    move.item(f"{folder}/{name}", {"Command": command, "Schedule": when}, database)
    return database == "master" and "Stray" not in folder and "never" not in when


@pytest.mark.parametrize("seed", range(15))
def test_each_task_is_reported_once_and_runs_only_if_it_did(move, seed):
    chance = random.Random(seed)
    move.file("Web/App_Config/Layers.config", LAYERS)
    move.patch("prod/App_Config/Include/Empty.config", "")
    command = move.item("system/Tasks/Commands/Work", {"Type": "Acme.Work"})
    ran = {f"T{number:02}x": add_config_task(move, f"T{number:02}x", chance) for number in range(16)}
    ran |= {f"S{number:02}x": add_schedule(move, f"S{number:02}x", chance, command) for number in range(6)}
    for attempt in ("first", "second"):
        rows = [row for row in move.run().to_json() if row["kind"] in ("schedule", "agent")]
        for name in ran:
            [row] = [row for row in rows if name in row["name"]]
            assert row["source"], name
            assert row["notes"] or row["status"] != "skipped", name
            assert attempt == "first" or row["status"] != "imported", name
    running = [each.name for each in move.catalog().schedules.values() if each.enabled and not each.error]
    assert sorted(running) == sorted(name for name in ran if ran[name])


@pytest.mark.parametrize("checkout", ["work", "dev", "prod", "bin/live"])
def test_the_folder_that_holds_the_source_does_not_decide_what_ran(move, checkout):
    for folder in ("prod", "dev"):
        agent = f'<agent name="In_{folder}" type="Acme.Work" interval="01:00:00"/>'
        move.patch(f"{checkout}/site/{folder}/App_Config/Include/{folder}.config", agent)
    move.run(move.source / checkout / "site")
    assert [each.name for each in move.catalog().schedules.values() if each.enabled] == ["In_prod"]
