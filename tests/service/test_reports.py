"""What the agent tells systemd, on a real socket, and a monitor, over HTTP."""

import http.server
import os
import queue
import signal
import socket
import sys
import tempfile
import threading

import pytest


@pytest.mark.parametrize("abstract", [False, True] if sys.platform == "linux" else [False])
def test_systemd_hears_ready_watchdog_reload_and_stop(site, abstract):
    site.code(
        "def Look(): note(names=[name for name in os.environ if name.startswith(('NOTIFY_', 'WATCHDOG_'))])"
    )
    site.task("Look")
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        address = f"@{short}" if abstract else os.path.join(short, "notify")
        manager.bind(address.replace("@", "\0"))
        manager.settimeout(30)

        def hear(*wanted):
            for each in wanted:
                while each not in manager.recv(4096).decode().split("\n"):
                    pass

        agent = site.start_agent(env={"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "60000000"}, wait=False)
        hear("READY=1", "WATCHDOG=1", "STATUS=Serving")
        assert site.wait_for_notes()[0]["names"] == []
        agent.process.send_signal(signal.SIGHUP)
        hear("RELOADING=1", "READY=1")
        agent.process.send_signal(signal.SIGTERM)
        hear("STOPPING=1")
        assert agent.process.wait(30) == 0


@pytest.fixture
def monitor():
    class Monitor(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.put(self.path)
            self.send_response_only(500 if "broken" in self.path else 200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Monitor) as server:
        server.heard, server.url = queue.SimpleQueue(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_the_heartbeat_follows_the_config_and_a_failure_is_logged_without_the_url(site, monitor):
    site.config(heartbeat_url=f"{monitor.url}/broken-s3cret")
    agent = site.start_agent()
    agent.wait_for_log("The heartbeat did not reach heartbeat_url: HTTP 500")
    site.config(heartbeat_url=f"{monitor.url}/fine")
    agent.wait_for_log("reaches heartbeat_url again")
    assert monitor.heard.get_nowait() == "/broken-s3cret" and "s3cret" not in agent.log


def test_one_pass_sends_one_heartbeat(site, monitor):
    site.config(heartbeat_url=f"{monitor.url}/fine")
    site.once()
    assert (monitor.heard.get_nowait(), monitor.heard.empty()) == ("/fine", True)
