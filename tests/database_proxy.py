"""A link to a test's own PostgreSQL that can be slow, or can break."""

import contextlib
import re
import socket
import threading
import time
from urllib.parse import urlsplit


def is_commit(request):
    """The `READ COMMITTED` that begins a transaction is not one."""
    return re.search(rb"COMMIT(?!TED)", request) is not None


def _with_sql(prepared, request):
    """A request names a statement that was prepared earlier, and does not repeat its SQL. This adds the SQL."""
    prepared.update(re.findall(rb"(?s)P.{4}(tasktree_\d+)\0([^\0]+)", request))
    names = re.findall(rb"(?s)B.{4}\0(tasktree_\d+)\0", request)
    return b" ".join([request, *(prepared.get(name, b"") for name in names)])


class DatabaseProxy:
    """Listens on loopback. Connect to `url`."""

    def __init__(self, url):
        self.delay = 0
        """Seconds added to each request."""
        self.breaks = lambda state, request: False
        """If it is true for a request, that is passed on, and the connection ends before the answer."""
        self._port = urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._open = set()
        self.url = url.replace(f":{self._port}/", f":{self._listener.getsockname()[1]}/") + "?sslmode=disable"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """End every connection that is open now."""
        self._end(*self._open)

    def close(self):
        self._end(self._listener, *self._open)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                try:
                    server = socket.create_connection(("127.0.0.1", self._port))
                except OSError:
                    client.close()
                    continue
                state = {}
                for source, target in (client, server), (server, client):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._open.add(source)
                    arguments = source, target, state, source is client
                    threading.Thread(target=self._pass_on, args=arguments, daemon=True).start()

    def _pass_on(self, source, target, state, is_request):
        prepared = {}
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and (is_request or not state.get("broken")):
                if is_request:
                    # One request may come in several parts, and a later part must not mend the connection.
                    state["broken"] = state.get("broken") or self.breaks(state, _with_sql(prepared, data))
                    time.sleep(self.delay)
                target.sendall(data)
        self._end(source, target)
        self._open.discard(source)
        source.close()

    def _end(self, *sockets):
        for each in sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
