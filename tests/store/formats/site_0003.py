"""The site on which release 0.3.0 wrote the stores `0003_*.sql`.

Its agent was told to stop, and then killed, while the first job of a backfill of Ticks ran. A scheduled run of Ticks
waited for that job. Afterwards jobs were queued and retried, by code and as the admin server does it for a token.
The PostgreSQL file has the rows of Procrastinate's jobs, but not the definitions of its tables.
"""

TOKEN = "the secret of the token"
SESSION = "the digest of a session"
RESULT_ID = "0c1f6d1e-7a0b-4c56-9a37-5d3f1b2a4e68"


def write_site(site, url):
    site.config(**({"store": url} if url else {}))
    site.code("""
        from tasktree import TasktreeError
        def job(name, value=None):
            note(name, value=repr(value))
            print("log of", name)
            return value
        def fail(): raise TasktreeError("Łódź is away")
        def Extract():
            if not os.path.exists(os.path.join(HOME, "mended")): raise TasktreeError("no rows")
            return 42
        def Load(schedule): note("load", rows=schedule.after["Extract"].result)
        def Mail(to="nobody"): note("mail", to=to)
        def Ticks(schedule):
            note("tick", year=schedule.due.year)
            if schedule.due.year == 2020: hold("mended")
        def Orders(item): note("order", payload=item.payload)
    """)
    site.task("Extract", None)
    site.task("Load", None, After="Extract")
    site.task("Mail", None)
    site.task("Ticks", "2s", Catch_up="none")
    site.task("Orders", "on arrival", Work_item_type="order")
    site.schedule("Off", "0 0 29 2 *")
