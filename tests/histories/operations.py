"""The sites that histories begin with, and what people then do to them.

To add a feature, give `new_fields` its field or write an operation for it, and note in the model what the checks need.
An operation returns what it did, in words, or None if it does not apply just now.
"""

# ruff: noqa: RET503 (an operation that does not apply just ends)

import contextlib
from datetime import UTC, datetime

from tasktree import JobOptions, TasktreeError
from tasktree.site.owed import dismissing, report, requeueing, retrying
from tasktree.site.runs import cancelling, running, work_items
from tasktree.site.tree import switching
from tasktree.store.records import id_of
from tests.histories.model import DAY, FINISH_WITHIN, HOUR, MINUTE, Rule, Task, Timeline

WHO = "ann"
FROM_CODE = "Receipt"
OPERATIONS = {}
"""Each with how often it is chosen."""

_DURATIONS = 1, 1, 20 * MINUTE, 5 * HOUR + 7, 13 * HOUR + 7


def operation(weight):
    def register(function):
        OPERATIONS[function] = weight
        return function

    return register


def new_rule(random):
    return Rule(random.choice([4, 6, 12, 24]), random.choice([None, 0, 0, 30]))


def new_fields(random):
    choices = {
        "Overlap": ["skip", "queue", "allow", "replace", None],
        "Catch up": ["once", "all", "none", None],
        "Retries": [1, None, None],
        "Retry delay": ["2h", None],
        "Timeout": ["3h", *[None] * 5],
        "Pool": ["db", None, None, None],
        "Mutex": ["disk", *[None] * 5],
        "Async": [True, True, None],
    }
    return {name: value for name, values in choices.items() if (value := random.choice(values))}


def new_site(world, random):
    tasks = []
    for name in "ABCDE"[: random.choice([1, 2, 2, 3, 3, 4, 5])]:
        rule, fields = new_rule(random), new_fields(random)
        kind = random.choice(["plain", "follower", "follower", "follower", "step", "consumer", "on arrival"])
        before = [each.name for each in tasks if "Schedule" not in each.fields]
        if kind in ("follower", "step") and before:
            rule, fields["After"] = rule if kind == "step" else None, random.choice(before[-2:])
        elif kind in ("consumer", "on arrival"):
            fields["Work item type"] = name
            if kind == "on arrival":
                rule, fields["Schedule"] = None, kind
        if name in "BD" and "Schedule" not in fields:
            fields["Finish by"] = f"{FINISH_WITHIN}s"
        tasks.append(Task(name, rule, fields))
        world.model.tasks[name] = Timeline(tasks[-1]._replace(fault="deleted"))
        world.seconds[name] = random.choice(_DURATIONS)
        if random.random() < 0.4:
            world.failing.add(name)
    world.swap_tree(tasks)
    world.start()
    return "".join(f"\n    {_in_words(each)}: {_outcome_in_words(world, each.name)}" for each in tasks)


def _outcome_in_words(world, name):
    return f"{name} takes {world.seconds[name]} s and {'fails' if name in world.failing else 'succeeds'}"


def _any_task(world, random, suits=lambda task: not task.fault):
    tasks = [each for each in world.model.present() if suits(each)]
    return random.choice(tasks) if tasks else None


# Time, and the agent


@operation(10)
def wait(world, random):
    seconds = random.choice([20, 10 * MINUTE, 2 * HOUR, 5 * HOUR, 9 * HOUR, 9 * HOUR, DAY, 2 * DAY])
    world.run_to(world.now + seconds)
    return f"{seconds / HOUR:.2f} hours"


@operation(6)
def wait_for_a_due_time(world, random):
    """So that the next operation meets a run that is about to start, or has just started."""
    if task := _any_task(world, random, lambda task: task.rule and task.rule.minute is not None):
        due = task.rule.dues(world.now + 10 * MINUTE, world.now + 2 * DAY)[0]
        world.run_to(due + random.choice([-5 * MINUTE, -10, -2, 0, 0, 5, 2 * MINUTE]) + 0.5)
        return f"of {task.name}"


@operation(2)
def stop_agent(world, random):
    if world.agent:
        world.stop()
        return "SIGTERM"


@operation(2)
def kill_agent(world, random):
    if world.agent:
        world.kill()
        return "SIGKILL"


@operation(9)
def start_agent(world, random):
    if not world.agent:
        world.start()
        return "it is up"


@operation(4)
def change_outcome(world, random):
    name = random.choice([*world.model.tasks, FROM_CODE])
    world.failing ^= {name}
    world.seconds[name] = random.choice(_DURATIONS)
    return _outcome_in_words(world, name)


# The files


def _edited(task, random):
    what = random.choice(["rule", "rule", "Overlap", "Catch up", "Pool", "Retries", "Enabled"])
    if what == "rule":
        return task._replace(rule=task.rule and new_rule(random))
    value = not task.fields.get(what, True) if what == "Enabled" else new_fields(random).get(what)
    fields = {name: each for name, each in (task.fields | {what: value}).items() if each is not None}
    return task._replace(fields=fields)


def _moved(task, random):
    return task._replace(
        folder=random.choice([each for each in ("", "Night", "Shop/Daily") if each != task.folder])
    )


def _is_known_by_its_path(world, task):
    """A broken file is no namesake of any, so one that is moved and broken unseen counts as a new schedule."""
    seen = max(last for state, _, last in world.model.agent.periods() if state == "up")
    return (
        len({each.folder for each in world.model.tasks[task.name].during(min(seen, world.now), world.now)})
        == 1
    )


def _in_words(task):
    return f"{task.folder}/{task.name} {task.rule} {task.fields}"


@operation(4)
def edit(world, random):
    if task := _any_task(world, random):
        world.save(task := _edited(task, random))
        return _in_words(task)


@operation(2)
def move(world, random):
    if task := _any_task(world, random):
        task = _moved(_edited(task, random) if random.random() < 0.4 else task, random)
        world.save(task)
        return _in_words(task)


@operation(3)
def break_or_delete(world, random):
    if task := _any_task(world, random, lambda task: not task.fault and _is_known_by_its_path(world, task)):
        world.save(task := task._replace(fault=random.choice(["field", "yaml", "deleted"])))
        return f"{task.name}: {task.fault}"


@operation(7)
def mend(world, random):
    if task := _any_task(world, random, lambda task: task.fault):
        world.save(task._replace(fault=None))
        return task.name


@operation(1)
def swap_tree(world, random):
    tasks = [
        each if each.fault else random.choice([each, each, _edited(each, random), _moved(each, random)])
        for each in world.model.present()
    ]
    world.swap_tree(tasks)
    return "; ".join(map(_in_words, tasks))


# Commands. One that is refused has changed nothing.


def set_switch(world, task, *, off):
    with contextlib.suppress(TasktreeError):
        switching.switch(world.fresh_site(), task.name, enabled=not off, who=WHO)
        world.model.tasks[task.name].set(world.now, task._replace(is_switched_off=off))
        return task.name


@operation(2)
def disable(world, random):
    if task := _any_task(world, random, lambda task: not task.fault and not task.is_switched_off):
        return set_switch(world, task, off=True)


@operation(5)
def enable(world, random):
    if task := _any_task(world, random, lambda task: not task.fault and task.is_switched_off):
        return set_switch(world, task, off=False)


@operation(3)
def run_or_backfill(world, random):
    if task := _any_task(world, random):
        site, chain, hours = world.fresh_site(), random.random() < 0.5, random.choice([0, 13, 25])
        with contextlib.suppress(TasktreeError):
            schedule = site.catalog.find(task.name)
            dues = (
                running.times_between(schedule, int(world.now) - hours * HOUR, int(world.now))
                if hours
                else None
            )
            if dues != []:
                running.start(site, schedule, WHO, dues and dues[:3], chain=chain)
                return f"{task.name} for {hours} hours{', with its chain' * chain}"


@operation(2)
def retry_a_job(world, random):
    if failed := [job for job in world.records() if job.outcome not in (None, "succeeded")]:
        job = random.choice(failed[-6:])
        with contextlib.suppress(TasktreeError):
            requeueing.retry_one(world.fresh_site(), job.handle, WHO)
            return f"{job.name}, job {job.id}"


def retry_owed(world, name=None, *, everything=False):
    site = world.fresh_site()
    requeueing.carry_out(site, retrying.of_period(site, name, report.Period(), everything=everything), WHO)


@operation(4)
def retry(world, random):
    task, everything = random.choice([None, _any_task(world, random)]), random.random() < 0.3
    with contextlib.suppress(TasktreeError):
        retry_owed(world, task and task.name, everything=everything)
        return f"{task.name if task else 'all'}{' --all' * everything}"


@operation(1)
def dismiss(world, random):
    if task := _any_task(world, random):
        site = world.fresh_site()
        dismissing.dismiss(site, dismissing.of_name(site, task.name), WHO)
        ended = [job for job in world.records() if job.name == task.name and job.outcome]
        world.model.dismissed.update((job.id, job.attempt, job.outcome, job.skips) for job in ended)
        return task.name


@operation(2)
def cancel(world, random):
    if active := [job for job in world.records() if job.outcome is None]:
        job = random.choice(active)
        jobs = random.choice([[job], [each for each in active if each.name == job.name]])
        cancelling.cancel_active(world.fresh_site(), jobs, WHO)
        return f"{job.name}, jobs {[each.id for each in jobs]}"


# An application


@operation(2)
def start_from_code(world, random):
    delay, retries, pool = random.choice([0, 0, 3 * HOUR]), random.choice([0, 1]), random.choice([None, "db"])
    start_at = datetime.fromtimestamp(world.now + delay, UTC) if delay else None
    options = JobOptions(FROM_CODE, type=f"work.{FROM_CODE}", start_at=start_at, retries=retries, pool=pool)
    world.model.started_from_code[id_of(world.jobs.start(options).handle)] = None
    return f"in {delay} s, with {retries} retries, in the pool {pool}"


@operation(3)
def start_task_from_code(world, random):
    if task := _any_task(world, random, lambda task: not task.fault and "Work item type" not in task.fields):
        key = random.choice([None, "order-1"])
        with contextlib.suppress(TasktreeError):
            world.model.started_from_code[id_of(world.jobs.start(task.name, key=key).handle)] = key
            return f"{task.name} with the key {key}"


@operation(6)
def add_work_item(world, random):
    if task := _any_task(world, random, lambda task: "Work item type" in task.fields):
        (item,) = work_items.add(world.fresh_site(), task.name, None, None, None)
        world.model.items_added.append(item.id)
        return f"for {task.name}"


def mend_everything(world, random):
    """What an operator does after an incident, short of `retry`. Some tasks may be left disabled."""
    world.failing.clear()
    world.seconds.clear()
    enables_all = random.random() < 0.6
    for task in world.model.present():
        fields = {
            name: value for name, value in task.fields.items() if not (name == "Enabled" and enables_all)
        }
        if (mended := task._replace(fault=None, fields=fields)) != task:
            world.save(mended)
            world.run_to(world.now + 1)
        if task.is_switched_off and enables_all:
            set_switch(world, mended, off=False)
            world.hear()
    while world.model.agent.now == "stopping":
        world.stop()
    if not world.agent:
        world.run_to(world.now + 1)
        world.start()
    let_jobs_end(world)
    return "all is enabled" if enables_all else "switches stay"


def let_jobs_end(world):
    """Up to two days, which is far more than any job needs once none is slow."""
    for seconds in (2 * MINUTE, 10 * MINUTE, *[HOUR + MINUTE] * 48):
        world.run_to(world.now + seconds)
        if not world.active():
            return
