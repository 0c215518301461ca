"""Short ways to build timings and to play an agent."""

from tasktree.planner import Cursor, Situation, Timing, plan
from tasktree.recurrence import parse, parse_holidays, parse_moment, parse_zone

UTC = parse_zone("UTC")


def at(text):
    """A moment in UTC. A time alone is on Monday 4 January 2027."""
    return parse_moment(text if "-" in text else f"2027-01-04 {text}", UTC)


def timing(text, zone="UTC", holidays=None, identity="", **policies):
    days_off = parse_holidays(holidays) if holidays else None
    return Timing(parse(text, parse_zone(zone), identity=identity), holidays=days_off, **policies)


class Agent:
    """Plans one schedule, keeping the cursor as the store does, and checks that each plan is final."""

    def __init__(self, timing):
        self.timing, self.cursor, self.runs, self.skips, self.notes = timing, None, [], [], []

    def plan(self, now, **situation):
        now = at(now) if isinstance(now, str) else now
        self.last = step = plan(self.timing, self.cursor, now, Situation(**situation))
        self.cursor = Cursor.load(step.cursor.dump())
        again = plan(self.timing, self.cursor, now, Situation(**situation))
        assert (again.cursor, again.wake, again.expired) == (step.cursor, step.wake, step.expired)
        assert not (again.runs or again.skips or again.notes)
        assert step.wake is None or step.wake > now
        self.runs += step.runs
        self.skips += step.skips
        self.notes += step.notes
        return step

    def run_until(self, end):
        """Wakes whenever the plan says so, and returns the due times of the jobs."""
        end, before = at(end) if isinstance(end, str) else end, len(self.runs)
        while self.last.wake is not None and self.last.wake <= end:
            self.plan(self.last.wake + 0.01)
        return self.runs[before:]


def started(text, now, **options):
    agent = Agent(timing(text, **options))
    agent.plan(now)
    return agent
