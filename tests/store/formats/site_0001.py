"""The site on which release 0.1.0 wrote the stores `0001_*.sql`. Procrastinate's own tables are left out of them.

Its agent was killed while the job `running` ran. Afterwards more jobs and work items were queued.
"""


def write_site(site, url):
    site.config(
        **({"store": url} if url else {}), events={"job:ended": [{"type": "site_code", "method": "ended"}]}
    )
    site.code("""
        def job(name):
            note(name)
            print("log of", name)
            return {"name": name}
        def fail(name): raise TasktreeError("Łódź is away")
        def fail_once(name):
            if current_job().attempt == 1: raise TasktreeError("not yet")
            note(name)
        def sleep(name):
            note(name)
            time.sleep(60)
        def crash(name): os._exit(3)
        def ended(job): note("ended", name=job.name)
        def Count(items, command, schedule):
            schedule.properties["runs"] = schedule.properties.get("runs", 0) + 1
            note("count", runs=schedule.properties["runs"])
        def Orders(item):
            if item.payload == "poison" and item.attempt == 1: raise TasktreeError("bad order")
            note("order", payload=item.payload, attempt=item.attempt)
        from tasktree import TasktreeError
    """)
    site.task("Count", "9000d")
    site.task("Orders", "9000d", Work_item_type="order")
    site.schedule("Idle", "9000d", "Orders", Work_item_type="none")
    site.schedule("Off", "0 0 29 2 *")
