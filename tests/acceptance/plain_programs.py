"""Small, ordinary programs. Each is a module whose `main` must do the same as a job as in a new `python` process.

In each, HERE is a folder of its own, and `is_new(value)` tells whether no earlier run has had that value.
The manual lets a task keep its globals from one job to the next. `needs_a_new_import()` is for a program that uses
them up: it ends the worker, so that what is compared is the next worker.
"""

PRELUDE = """
import os, pathlib, subprocess, sys, time
HERE = pathlib.Path("out", __name__.rpartition(".")[2])
HERE.mkdir(parents=True, exist_ok=True)

def needs_a_new_import():
    os.environ["USED"] = "1"

def is_new(value):
    with open(f"{HERE}.seen", "a+") as file:
        file.seek(0)
        return f"{value}\\n" not in file.readlines() and bool(file.write(f"{value}\\n"))
"""

# A task that leaves its process in a bad state, and succeeds.
UNTIDY = """
import decimal, logging, os, random, signal, sys, warnings
def main():
    logging.basicConfig(level=logging.DEBUG, format="untidy %(message)s")
    logging.disable(logging.CRITICAL)
    random.seed(1); decimal.getcontext().prec = 2; warnings.simplefilter("error")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    sys.excepthook = print
    os.environ["LEFT"] = "1"; os.umask(0o777); os.chdir("/")
"""

# Importing these changes nothing for another module, so that they can be preloaded together.
SELF_CONTAINED = {
    "surroundings": """
        import decimal, logging, signal, threading
        def main():
            print(os.getenv("LEFT"), decimal.Decimal(1) / 3, repr(sys.stdin.read()), sys.argv[1:])
            print(os.path.exists("sitecore.config.yaml"), logging.getLogger().hasHandlers())
            print(threading.current_thread() is threading.main_thread(), threading.active_count())
            print([signal.getsignal(each) for each in (signal.SIGINT, signal.SIGCHLD, signal.SIGPIPE)])
            print(signal.pthread_sigmask(signal.SIG_BLOCK, []), signal.set_wakeup_fd(-1))
            subprocess.run(["ls", "/dev/fd"])
    """,
    "raises": """
        def main():
            file = open(HERE / "half", "a")
            file.write("written before the error\\n")
            try:
                {}["key"]
            except KeyError as error:
                raise ValueError("bad row") from error
    """,
    "exits": "def main(): print('done', end=''); sys.exit(0)",
    "exits_with_a_message": "def main(): sys.exit('no input')",
    "leaves_files_in_globals": """
        import gzip, tempfile, zipfile
        def main():
            global text, packed, archive, scratch
            if os.listdir(HERE):
                print((HERE / "text").read_text(), gzip.open(HERE / "gz.seen").read())
                print(zipfile.ZipFile(HERE / "zip.seen").namelist())
            text, packed = open(HERE / "text", "a"), gzip.open(HERE / "gz.seen", "at")
            archive, scratch = zipfile.ZipFile(HERE / "zip.seen", "w"), tempfile.NamedTemporaryFile(dir=HERE)
            text.write("row"); packed.write("row"); archive.writestr("name", "row")
    """,
    "fails_with_a_file_in_its_globals": """
        def main():
            global file
            file = open(HERE / "rows", "a"); file.write("row")
            raise OSError("no disk")
    """,
    "keeps_a_lock": """
        import fcntl
        def main(): fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    """,
    "leaves_a_transaction_open": """
        import sqlite3
        kept = []
        def main():
            kept.append(sqlite3.connect(HERE / "db.seen", timeout=0))
            kept[-1].execute("BEGIN EXCLUSIVE")
    """,
    "buffers_its_log": """
        import logging.handlers
        log = logging.getLogger("buffered")
        log.addHandler(logging.handlers.MemoryHandler(100, target=logging.StreamHandler()))
        log.propagate = False
        def main(): log.warning("held until the end")
    """,
    "redirects_its_output": """
        def main():
            print("shown"); os.dup2(null := os.open(os.devnull, os.O_WRONLY), 1); os.close(null); print("hidden")
    """,
    "sets_a_precision": """
        import decimal
        def main(): print(decimal.Decimal(1) / 3); decimal.getcontext().prec = 2
    """,
    "closes_its_event_loop": """
        import asyncio, warnings
        def main():
            with warnings.catch_warnings(action="ignore"):
                try: loop = asyncio.get_event_loop()
                except RuntimeError: loop = asyncio.new_event_loop()
            print(loop.run_until_complete(asyncio.sleep(0, "done"))); loop.close()
    """,
    "does_not_join_a_process": """
        import multiprocessing
        def late(): time.sleep(0.05); print("after main")
        def main(): multiprocessing.get_context("fork").Process(target=late).start()
    """,
    "sets_up_logging_in_main": """
        import logging
        def main():
            number = len(list(HERE.iterdir()))
            logging.basicConfig(filename=HERE / f"{number}.log", format="%(levelname)s %(message)s")
            logging.info("not asked for"); logging.warning("run %d", number)
    """,
    "adds_a_handler_in_main": """
        import logging
        def main():
            log = logging.getLogger("report")
            log.addHandler(logging.StreamHandler()); log.setLevel(logging.DEBUG)
            log.debug("once")
    """,
    "rotates_its_log": """
        import logging.handlers
        log = logging.getLogger("rotated")
        log.addHandler(logging.handlers.RotatingFileHandler(HERE / "log", maxBytes=30, backupCount=9))
        log.propagate = False
        def main():
            log.info("below the level")
            for line in range(3): log.warning("line %d of a run", line)
    """,
    "sets_a_hook_in_main": """
        def main():
            sys.excepthook = lambda kind, error, frames: print("hook:", kind.__name__, error)
            raise OSError("no disk")
    """,
    "cleans_up_at_exit": """
        import atexit
        def main():
            (HERE / "lock").touch(exist_ok=False)
            atexit.register(lambda: (print("unlocked"), (HERE / "lock").unlink()))
    """,
    "handles_signals": """
        import signal
        def main():
            print(signal.signal(signal.SIGINT, lambda *_: print("interrupt")))
            signal.raise_signal(signal.SIGINT)
            signal.signal(signal.SIGALRM, lambda *_: print("alarm"))
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            time.sleep(0.2)
    """,
    "stops_a_daemon": """
        import contextlib
        def main():
            line = "setsid sleep 60 >/dev/null 2>&1 & echo $!"
            pid = int(subprocess.check_output(line, shell=True))
            try:
                os.wait()
            except ChildProcessError:
                print("no child")
            with contextlib.suppress(ProcessLookupError):
                for _ in range(1000):
                    os.kill(pid, 15); time.sleep(0.01)
                print("it never went")
    """,
    "waits_for_children": """
        def main():
            child = subprocess.Popen("echo child; exit 3", shell=True)
            time.sleep(0.05)
            print(child.wait(), os.system("exit 4") >> 8)
    """,
    "reads_an_open_file": """
        own = open(__file__, "rb", buffering=0)
        own.read(1)
        def main():
            print(own.read(9))
            needs_a_new_import()
    """,
    "uses_temporary_files": """
        import tempfile
        def main():
            with tempfile.TemporaryDirectory(dir=HERE) as folder, tempfile.NamedTemporaryFile(dir=folder):
                print(is_new(folder), len(os.listdir(folder)))
    """,
    "draws": """
        import random, uuid
        import numpy as np
        own, modern, legacy = random.Random(), np.random.default_rng(), np.random.RandomState()
        def main():
            for draw in random.random, own.random, modern.random, legacy.rand, np.random.rand, uuid.uuid4:
                print(is_new(draw()))
            print(is_new(modern.spawn(1)[0].random()))
    """,
    "multiplies_matrices": """
        import numpy as np
        SQUARE = np.ones((300, 300)) @ np.ones((300, 300))
        def main(): print((SQUARE @ SQUARE).sum())
    """,
    "leaves_threads": """
        import threading
        def main():
            failing = threading.Thread(target=lambda: 1 / 0, name="failing")
            failing.start(); failing.join()
            threading.Timer(0.05, print, ["after main"]).start()
            threading.Thread(target=time.sleep, args=[60], daemon=True).start()
    """,
    "runs_asyncio": """
        import asyncio
        async def work():
            child = await asyncio.create_subprocess_exec("echo", "child")
            print(await child.wait(), await asyncio.to_thread(sum, [1, 2]))
        def main(): asyncio.run(work())
    """,
    "runs_a_pool": """
        import multiprocessing
        def square(number): return number**2
        def main():
            with multiprocessing.get_context("fork").Pool(2) as pool:
                print(pool.map(square, range(4)))
    """,
}

# These set up their whole process when they are imported, or hold what a fork would share.
PRELOADED_ALONE = {
    "sets_up_its_process": """
        import atexit, logging, random, signal
        import numpy as np
        logging.basicConfig(level=logging.DEBUG, format="%(name)s: %(message)s")
        sys.excepthook = lambda kind, error, frames: logging.critical("crash: %r", error)
        signal.signal(signal.SIGTERM, lambda *_: print("own handler"))
        atexit.register(print, "goodbye")
        random.seed(7); np.random.seed(7)
        seeded = random.Random(7), np.random.default_rng(2**127), np.random.RandomState(7)
        def main():
            logging.debug("%s", [each.random() for each in (random, np.random, *seeded)])
            signal.raise_signal(signal.SIGTERM)
            raise KeyError(1)
    """,
    "keeps_a_temporary_folder": """
        import tempfile
        scratch = tempfile.TemporaryDirectory()
        def main():
            pathlib.Path(scratch.name, "part").touch(exist_ok=False)
            print(is_new(scratch.name))
            needs_a_new_import()
    """,
    "appends_to_a_file_that_it_keeps": """
        rows = open(HERE / "rows", "a")
        def main(): print((HERE / "rows").read_text()); rows.write("row")
    """,
    "keeps_a_file_for_writing": """
        report = open(HERE / "report", "w")
        def main():
            with report: report.write("the only line")
            needs_a_new_import()
    """,
}

DJANGO_SETTINGS = """
SECRET_KEY, TIME_ZONE, USE_TZ = "x", "UTC", True
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}}
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {
        "console": {"class": "logging.StreamHandler"},
        "file": {
            "class": "logging.handlers.RotatingFileHandler", "filename": "out/log", "maxBytes": 30, "backupCount": 9
        },
    },
    "loggers": {"shop": {"handlers": ["console", "file"], "level": "INFO"}},
}
"""

DJANGO = {
    "queries_and_logs": """
        import logging
        from django.db import connection
        def main():
            with connection.cursor() as cursor:
                cursor.execute("CREATE TEMPORARY TABLE scratch (id int)")
            logging.getLogger("shop").info("a line of some length")
    """,
    "activates": """
        from django.utils import timezone, translation
        def main():
            print(translation.get_language(), timezone.get_current_timezone_name())
            translation.activate("de"); timezone.activate("Asia/Tokyo")
    """,
    "queries_from_async_code": """
        import asyncio
        from asgiref.sync import sync_to_async
        from django.db import connection
        def query(): return connection.cursor().execute("SELECT 1").fetchall()
        def main(): print(asyncio.run(sync_to_async(query)()))
    """,
}
