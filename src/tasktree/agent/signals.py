"""Running an agent as this process's main job."""

from __future__ import annotations

import gc
import signal

from tasktree.agent.service import Agent


def run_with_signals(agent: Agent) -> bool:
    """SIGTERM and Ctrl-C stop it; SIGHUP has it read the site again."""
    handlers = {
        signal.SIGTERM: lambda *_: agent.stop(),
        signal.SIGINT: lambda *_: agent.stop(),
        signal.SIGHUP: lambda *_: agent.reload(),
    }
    # In a burst, searching for garbage after every 700 new objects would take a tenth of the agent's time.
    gc.set_threshold(50_000, 10, 10)
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        return agent.run()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
