import sys

from tasktree.settings import Handler
from tasktree.tasks.features import discover


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_a_features_schedules_exist_only_while_it_is_active(site):
    folder = site.folder / "features/digest"
    write(
        folder,
        {
            "feature.yaml": "Title: Digest\nOn activate: {type: digest, method: setup}\n",
            "content/system/Tasks/Schedules/Digest.yaml": "Command: Work\nLast run:\n",
        },
    )
    features, problems = discover(site.settings())
    feature = features["digest"]
    assert (problems, feature.title, feature.code) == ([], "Digest", (folder,))
    assert (feature.on_activate, feature.on_deactivate) == (Handler("digest", "setup"), None)
    assert site.load().schedules == {}
    [schedule] = site.load([feature, feature]).schedules.values()
    assert (schedule.type, schedule.problems, schedule.writes_last_run) == ("shop.Work", (), False)


def test_a_broken_feature_is_reported_and_hides_no_other(site):
    files = {
        "bad/feature.yaml": "\ntitel: x",
        "bare/content/A.yaml": "",
        "good/feature.yaml": "",
        "py/a.py": "",
    }
    write(site.folder / "features", files)
    features, problems = discover(site.settings())
    assert list(features) == ["good"]
    assert [(each.file.parent.name, each.line) for each in problems] == [("bad", 2), ("bare", None)]
    assert site.load([features["good"]]).problems(0) == []


def test_an_installed_feature_is_found_without_importing_it(site, monkeypatch):
    packages = site.folder / "packages"
    write(
        packages,
        {
            "acme_kit/__init__.py": "raise SystemExit",
            "acme_kit/audit/feature.yaml": "description: Checks things",
            "acme_kit-1.dist-info/METADATA": "Name: acme-kit\nVersion: 1\n",
            "acme_kit-1.dist-info/entry_points.txt": "[tasktree.features]\n"
            "audit = acme_kit.audit\nlost = acme_kit.x\n",
        },
    )
    monkeypatch.syspath_prepend(packages)
    features, [problem] = discover(site.settings())
    assert (features["audit"].content, features["audit"].code) == (packages / "acme_kit/audit/content", ())
    assert "acme_kit.x" in problem.message
    assert "acme_kit" not in sys.modules
