import importlib

import grimp
import pytest

import tasktree
from tasktree import Item, JobOptions, ReadOnlyError, RunningJob, TasktreeError, current_job
from tasktree.testing import call


def test_every_error_that_the_api_can_reach_is_imported_from_tasktree():
    graph = grimp.build_graph("tasktree", cache_dir=None)
    modules = set()
    for root in ("tasktree.api", "tasktree.commands", "tasktree.testing"):
        modules |= graph.find_descendants(root) | graph.find_upstream_modules(root, as_package=True)
    errors = {
        value
        for module in map(importlib.import_module, modules)
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, TasktreeError)
    }
    assert len(errors) > 10
    assert [each for each in errors if getattr(tasktree, each.__name__, None) is not each] == []
    assert all(getattr(tasktree, name).__name__ == name for name in tasktree.__all__)


def test_internals_do_not_look_public():
    hidden = {"to_job", "close", "record", "snapshot", "digest"}
    assert not hidden & {*dir(Item), *dir(JobOptions), *dir(RunningJob)}


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda job: setattr(job, "state", "finished"), "finishes when its method returns"),
        (lambda job: setattr(job, "status", None), "finishes when its method returns"),
        (lambda job: setattr(job.status, "state", "finished"), "finishes when its method returns"),
        (lambda job: setattr(job.status, "Failed", True), "fails when it raises"),
        (lambda job: setattr(job.status, "processed", 3), r"current_job\(\).progress"),
        (lambda job: setattr(job, "result", 3), "what the job's method returns"),
        (lambda job: job.status.messages.append("Hello"), r"current_job\(\).message"),
    ],
)
def test_setting_a_status_says_what_to_do_instead(change, advice):
    with pytest.raises(ReadOnlyError, match=advice):
        call(lambda: change(current_job()))
