"""What a web application does when a user asks for something slow: queue a job and answer at once.

While the agent runs: .venv/bin/python examples/request_report.py you@example.org
"""

import sys

from tasktree import Job, JobManager, JobOptions


def request_report(address: str) -> Job:
    return JobManager().start(
        JobOptions(
            name=f"Report for {address}",
            category="reports",
            type="mysite.report",
            method="count_words",
            parameters={"root": "/sitecore/content/Home", "address": address},
            timeout="10m",
        )
    )


if __name__ == "__main__":
    job = request_report(sys.argv[1] if len(sys.argv) > 1 else "you@example.org")
    print(f"Queued as job {job.handle}; waiting for an agent to run it.")
    status = job.wait()
    print(status.outcome, status.reason or status.result, *status.messages, sep="\n")
