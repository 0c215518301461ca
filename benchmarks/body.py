"""The job that every scheduler runs: it writes down when it began. Copied into the folder of each run."""

import os
import time

_NOTES = os.open(
    os.path.join(os.path.dirname(__file__), "notes"), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600
)


def note(name, due=0.0):
    os.write(_NOTES, f"{name} {due} {time.time()}\n".encode())


def scheduled(items, command, schedule):
    note(schedule.name, schedule.due.timestamp())


def tenant(schedule, number: int = 0):
    note(schedule.name, schedule.due.timestamp())


def work_item(item):
    note(item.payload)


def slow(name):
    time.sleep(0.05)
    note(name)


def slow_work_item(item):
    slow(item.payload)
