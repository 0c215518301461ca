"""The worked answers hold through the command line."""

import csv
import json
from datetime import datetime

from tasktree.host import clock


def rows(shared, name):
    with (shared / "cases" / name).open() as file:
        found = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert found
    return found


def test_next_times(cli, shared):
    for row in rows(shared, "next.tsv"):
        times = row["due_times"].split()
        options = ["--zone", row["zone"], "--from", row["from"], "--count", len(times)]
        options += ["--last-run", row["last_run"]] if row["last_run"] else []
        expected = [clock.iso(datetime.fromisoformat(time).timestamp()) for time in times if time != "end"]
        assert cli("next", row["schedule"], *options, "--json").json == expected, row


def test_refused_strings(cli, shared):
    for row in rows(shared, "refused.tsv"):
        named = row["the message names"].partition(",")[0]
        word = "missing" if "missing" in named else named.removeprefix("that it ")
        said = cli("next", row["schedule"], "--zone", "UTC", code=1)
        assert word in said.err, row
        assert not said.out


def test_sitecore_folders(cli, site, shared):
    cases = json.loads((shared / "cases/sitecore.json").read_text())
    for case in cases["schedules"]:
        site.config(databases={"master": str(shared / "sitecore" / case.pop("folder"))})
        listed = {row["path"]: row for row in cli("list", "--at", cases["at"], "--json").json}
        assert {key: listed[case["path"]][key] for key in case} == case


def test_queries(cli, site, shared):
    site.config(databases={"master": str(shared / "sitecore/habitat-content")})
    for row in rows(shared, "queries.tsv"):
        assert len(cli("query", row["query"], "--json").json) == int(row["items"]), row
