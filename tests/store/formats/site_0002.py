"""The site on which release 0.2.0 wrote the stores `0002_*.sql`.

Its agent was killed while the job `running` ran. Afterwards more jobs and work items were queued.
The PostgreSQL file has the rows of Procrastinate's jobs, but not the definitions of its tables.
"""

YEARLY = "0 2 1 1 *"


def write_site(site, url):
    site.config(**({"store": url} if url else {}), pools={"reports": 1})
    site.code("""
        from tasktree import TasktreeError
        def job(name):
            note(name)
            print("log of", name)
            return {"name": name}
        def fail(name): raise TasktreeError("Łódź is away")
        def sleep(name):
            note(name)
            time.sleep(60)
        def Count(schedule):
            schedule.properties["runs"] = schedule.properties.get("runs", 0) + 1
            note("count", runs=schedule.properties["runs"])
        def Extract(schedule):
            if not os.path.exists(os.path.join(HOME, "mended")): raise TasktreeError("no rows")
            return 42
        def Load(schedule): note("load", rows=schedule.after["Extract"].result)
        def Recovered(schedule):
            if schedule.due.year == 2020: raise TasktreeError("once")
        def Orders(item):
            if item.payload == "poison": raise TasktreeError("bad order")
            note("order", payload=item.payload)
    """)
    site.task("Count", "9000d")
    site.task("Extract", None)
    site.task("Load", None, After="Extract")
    site.task("Recovered", f"20200101|20220101|127|{YEARLY}")
    site.task("Orders", "on arrival", Work_item_type="order", Retry_delay="0s")
    site.schedule("Off", "0 0 29 2 *")
