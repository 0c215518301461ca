"""Bare Procrastinate: `python with_procrastinate.py URL CONCURRENCY COUNT` queues that many jobs and runs them."""

import sys

import body
import procrastinate

url, concurrency, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=url))


@app.task(name="note")
async def note(name):
    body.note(name)


with app.open():
    app.schema_manager.apply_schema()
    note.batch_defer(*({"name": str(number)} for number in range(count)))
app.run_worker(concurrency=concurrency, wait=False)
