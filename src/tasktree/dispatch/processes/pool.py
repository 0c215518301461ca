"""Where workers come from, and when one may take a further task. The caller decides how many may be busy."""

from __future__ import annotations

import contextlib
import logging
import math
from collections.abc import Hashable

from tasktree.dispatch.loop import Loop
from tasktree.dispatch.processes.template import TemplateProcess
from tasktree.dispatch.processes.worker_process import ForkedWorker, Worker
from tasktree.host import clock
from tasktree.protocol import Setup
from tasktree.text.secrets import Secrets

LONGEST_IDLE = 2.0
LONGEST_LIFE = 60.0
"""A worker takes no further task once it has been idle, or in use, for this many seconds."""
_TIME_TO_EXIT = 5.0
_SURPLUS_LIFE = 5.0
_REBUILD_AFTER = 5.0, 600.0
"""The first and the longest wait before preloading is tried again."""
_NOT_PRELOADED = "Each job does the config's imports itself, because "
log = logging.getLogger("tasktree")


class Pool:
    """There are two templates: a plain one, and one with the config's `preload` and `django` if it has any."""

    def __init__(self, loop: Loop, marks: int, *, quiet: bool = False) -> None:
        """With `quiet`, it logs no `preload_problem`, because the caller reports that."""
        self._quiet = quiet
        self.most_idle = 1
        self.imports_api = False
        """Whether the template for the site's code imports `JobManager`. That pays off only in an agent that stays."""
        self.secrets = Secrets(())
        self.preload_problem: str | None = None
        """Why each job has to do the config's imports itself."""
        self.start_problem: str | None = None
        """Why the plain template could not be built."""
        self.reserved: Worker | None = None
        """A worker to give out for the next task, instead of forking a process."""
        self._loop = loop
        self._marks = marks
        self._setup: Setup | None = None
        self._templates: dict[bool, TemplateProcess] = {}
        self._retired: list[TemplateProcess] = []
        self._rebuild_at, self._rebuild_delay = 0.0, _REBUILD_AFTER[0]
        self._unused: list[ForkedWorker] = []
        """Forked ahead of need. They suit a task of any kind."""
        self._idle: list[ForkedWorker] = []
        self._leaving: list[Worker] = []
        """The workers that were told to exit. They are killed if they take too long."""

    @property
    def is_building(self) -> bool:
        return any(each.is_alive and not each.is_built for each in self._templates.values())

    @property
    def problem(self) -> str | None:
        """Why workers cannot be started as the config asks, as a sentence."""
        if self.start_problem:
            return f"No worker can be started: {self.start_problem}"
        return self.preload_problem and _NOT_PRELOADED + self.preload_problem

    def configure(self, setup: Setup) -> None:
        """Start afresh: no worker that exists now takes a further task."""
        self._setup = setup
        self.preload_problem = None
        self._rebuild_at, self._rebuild_delay = 0.0, _REBUILD_AFTER[0]
        for template in list(self._templates.values()):
            self._retire(template)

    def take(self, kind: Hashable, *, site_code: bool) -> Worker:
        """A worker for a task of that kind. Raises OSError if none can be started.

        Tasks that run none of the site's code never depend on its preloads.
        """
        if worker := self.reserved:
            self.reserved = None
            return worker
        now = clock.monotonic()
        for idle in reversed(self._idle):
            if idle.kind == kind and idle.is_alive and now < _expiry(idle):
                self._idle.remove(idle)
                return idle
        template = self._template(site_code=site_code)
        fresh = next((each for each in self._unused if each.template is template and each.is_alive), None)
        if fresh:
            self._unused.remove(fresh)
        try:
            worker = fresh or ForkedWorker(self._loop, template)
        except OSError:
            while self._idle:  # They hold descriptors too.
                self._dismiss(self._idle.pop())
            raise
        worker.kind, worker.first_used = kind, now
        if fresh:  # In a burst, the next task should not have to wait for a fork either.
            self.prepare(1)
        return worker

    def give_back(self, worker: Worker, *, reusable: bool) -> None:
        worker.drain_output()
        worker.task, worker.idle_since = None, clock.monotonic()
        if reusable and isinstance(worker, ForkedWorker) and worker.template in self._templates.values():
            self._idle.append(worker)
            if len(self._idle) > self.most_idle:
                self._dismiss(self._idle.pop(0))
        else:
            self._dismiss(worker)

    def replace_template_of(self, worker: Worker) -> None:
        """Retire the worker's template, because a file that it imported has changed."""
        if isinstance(worker, ForkedWorker) and worker.template in self._templates.values():
            self._retire(worker.template)

    def prepare(self, count: int) -> None:
        """Have this many new workers waiting, if they can be started. With none, only the templates are started."""
        with contextlib.suppress(OSError):
            self._template(site_code=False)
            template = self._template(site_code=True)
            waiting = [each for each in self._unused if each.template is template and each.is_alive]
            others = [each for each in self._unused if each not in waiting]
            surplus = [
                each for each in waiting[count:] if clock.monotonic() - each.idle_since > _SURPLUS_LIFE
            ]
            for worker in others + surplus:
                self._unused.remove(worker)
                self._dismiss(worker)
            for _ in range(count - len(waiting)):
                self._unused.append(ForkedWorker(self._loop, template))

    def tidy(self) -> float:
        """Let go of what is no longer needed, and return the monotonic time by which to call this again."""
        now = clock.monotonic()
        for worker in [each for each in self._idle if now >= _expiry(each)]:
            self._idle.remove(worker)
            self._dismiss(worker)
        for leaving in self._leaving:
            if now - leaving.idle_since > _TIME_TO_EXIT:
                leaving.kill()
        self._leaving = [each for each in self._leaving if each.is_alive]
        for template in [*self._templates.values(), *self._retired]:
            template.close_if_hung()
        for template in self._retired:
            if not template.workers:
                template.close()
        self._retired = [each for each in self._retired if each.is_alive]
        self._check_templates()
        return min(map(_expiry, self._idle), default=math.inf)

    def close(self) -> None:
        for template in list(self._templates.values()):
            self._retire(template)
        self.tidy()
        while self._leaving:
            self._loop.wait(0.02)
            self.tidy()
        for template in self._retired:
            template.close()

    def _template(self, *, site_code: bool) -> TemplateProcess:
        assert self._setup
        self._check_templates()
        preloaded = site_code and self._setup.has_preloads
        if preloaded and self.preload_problem:  # While preloading is tried again, jobs do not wait for it.
            preloaded = False
            if clock.monotonic() >= self._rebuild_at:
                self._start_template(preloaded=True)
        return self._start_template(preloaded=preloaded)

    def _start_template(self, *, preloaded: bool) -> TemplateProcess:
        assert self._setup
        if preloaded not in self._templates:
            with_api = self.imports_api and preloaded == self._setup.has_preloads
            self._templates[preloaded] = TemplateProcess(
                self._loop, self._marks, self._setup, preloaded=preloaded, with_api=with_api
            )
        return self._templates[preloaded]

    def _check_templates(self) -> None:
        for preloaded, template in list(self._templates.items()):
            if template.is_built or template.problem:
                problem = template.problem and self.secrets.hide(template.problem)
                if preloaded:
                    self._note_preloading(problem)
                else:
                    self.start_problem = problem
            if not template.is_alive:
                self._retire(template)

    def _note_preloading(self, problem: str | None) -> None:
        if problem:
            self._rebuild_at = clock.monotonic() + self._rebuild_delay
            self._rebuild_delay = min(2 * self._rebuild_delay, _REBUILD_AFTER[1])
            if problem != self.preload_problem and not self._quiet:
                log.warning("%s%s", _NOT_PRELOADED, problem)
        self.preload_problem = problem

    def _retire(self, template: TemplateProcess) -> None:
        """Stop using a template. It lives until its last worker has ended, since only it can tell how that ended."""
        self._templates = {key: each for key, each in self._templates.items() if each is not template}
        self._retired.append(template)
        for waiting in (self._unused, self._idle):
            for worker in [each for each in waiting if each.template is template]:
                waiting.remove(worker)
                self._dismiss(worker)

    def _dismiss(self, worker: Worker) -> None:
        if not worker.is_ready:
            worker.kill()
        elif worker.is_alive:
            worker.dismiss()
            self._leaving.append(worker)


def _expiry(worker: Worker) -> float:
    return min(worker.idle_since + LONGEST_IDLE, worker.first_used + LONGEST_LIFE)
