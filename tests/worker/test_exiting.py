"""A worker skips most of Python's own shutdown, which a job must not be able to tell."""

import bz2


def test_what_a_failed_job_leaves_is_written_out_and_closed(site):
    site.write("helper.py", "WORD = 'released'")
    site.write("site-packages/library.py", "import bz2\nwrite = bz2.open('rows.bz2', 'wb').write")
    site.write(
        "site-packages/client.py", "class Client:\n  def __del__(self): print('sent')\nshared = Client()"
    )
    site.code("""
        import ctypes, helper
        class Lock:
            def __del__(self): print(helper.WORD)
        def FromC():
            global lock
            lock = Lock()
            libc = ctypes.CDLL(None)
            libc.fdopen.restype = ctypes.c_void_p
            libc.fputs(b"buffered in C", ctypes.c_void_p(libc.fdopen(1, b"w")))
            raise OSError
        def HeldByLibrary():
            sys.path.append("site-packages")
            import client
            raise OSError
        def InLibrary():
            sys.path.append("site-packages")
            import library
            library.write(b"row")
            raise OSError
    """)
    site.task("FromC")
    site.task("InLibrary")
    site.task("HeldByLibrary")
    site.once(code=1)
    assert site.cli("logs", "FromC").stdout.rstrip().endswith("OSError\nreleased\nbuffered in C")
    assert site.cli("logs", "HeldByLibrary").stdout.rstrip().endswith("OSError\nsent")
    assert bz2.decompress((site.folder / "rows.bz2").read_bytes()) == b"row"
