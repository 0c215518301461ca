"""Real mail and web servers on loopback, which keep what they are sent."""

import asyncio
import contextlib
import email
import email.policy
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult


def reserved_port():
    """A bound socket that does not listen: connections are refused, and nobody else gets its port."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    return holder


class MailServer:
    """Its port refuses connections until it is entered. It refuses mail for nobody@, and for now for later@."""

    def __init__(self, login=None, **options):
        self._holder = reserved_port()
        self.port = self._holder.getsockname()[1]
        self.config = {"host": "127.0.0.1", "port": self.port}
        self.received = []
        self.answer = "250 OK"
        self.delay = 0  # Seconds that it takes to accept a message.
        if login:
            options |= {
                "auth_require_tls": False,
                "authenticator": lambda *given: AuthResult(
                    success=(given[-1].login.decode(), given[-1].password.decode()) == login, handled=False
                ),
            }
        self._login = login
        self._controller = Controller(self, "127.0.0.1", self.port, ready_timeout=30, **options)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self._login and not session.authenticated:
            return "530 Log in first"
        if address.startswith("nobody@"):
            return "550 No such user"
        if address.startswith("later@"):
            return "451 Try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.received.append(
            SimpleNamespace(
                sender=envelope.mail_from,
                to=envelope.rcpt_tos,
                subject=message["Subject"],
                headers=dict(message.items()),
                body=message.get_body().get_content().replace("\r\n", "\n"),
            )
        )
        await asyncio.sleep(self.delay)
        return self.answer

    def subjects(self):
        return [each.subject for each in self.received]

    def __enter__(self):
        self._holder.close()
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        web = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        web.received.append(
            SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
        )
        self.send_response(web.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(f"got {self.path}".encode())
            while self.path == "/drip" and not web.closing.wait(0.1):
                self.wfile.write(b".")

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def web_server(tls=None):
    """It echoes the path, with the status that is set on it. /drip never ends."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as web:
        if tls:
            web.socket = tls.wrap_socket(web.socket, server_side=True)
        web.received, web.status, web.closing = [], 200, threading.Event()
        web.address = f"127.0.0.1:{web.server_port}"
        threading.Thread(target=web.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield web
        finally:
            web.closing.set()
            web.shutdown()
