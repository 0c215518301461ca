"""nginx, Prometheus and a login provider, each started on a free loopback port and stopped afterwards."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.harness import wait_for

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path tmp;
    proxy_temp_path tmp;
    fastcgi_temp_path tmp;
    uwsgi_temp_path tmp;
    scgi_temp_path tmp;
    ssl_certificate certificate.pem;
    ssl_certificate_key key.pem;
    {servers}
}}
"""
SERVER = """
    server {{
        listen 127.0.0.1:{port} ssl;
        location {prefix}/ {{
            proxy_pass {upstream};
            proxy_set_header Host $host;
            proxy_set_header X-Forwarded-For $remote_addr;
            proxy_set_header X-Forwarded-Proto $scheme;
        }}
    }}
"""


def _program(name, package):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"needs {name}: apt install {package}")


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


@contextlib.contextmanager
def _running(command, folder, port):
    def listens():
        assert process.poll() is None, (folder / "output").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        (folder / "output").open("w") as output,
        subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process,
    ):
        try:
            wait_for(listens)
            yield
        finally:
            process.kill()


@contextlib.contextmanager
def nginx(folder, prefix, upstreams):
    """Set up as the manual says. Gives a port with TLS for each upstream; the certificate is in the folder."""
    options = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out certificate.pem "
        "-subj /CN=tasktree -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [_program("openssl", "openssl"), *options.split()], cwd=folder, check=True, capture_output=True
    )
    ports = _free_ports(len(upstreams))
    servers = (
        SERVER.format(port=port, prefix=prefix, upstream=upstream)
        for port, upstream in zip(ports, upstreams, strict=True)
    )
    (folder / "nginx.conf").write_text(NGINX.format(servers="".join(servers)))
    command = [_program("nginx", "nginx-light"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with _running(command, folder, ports[-1]):
        yield ports


@contextlib.contextmanager
def prometheus(folder, scrape_config):
    """Gives the address of its API."""
    (folder / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [scrape_config]}))
    (port,) = _free_ports(1)
    command = [
        _program("prometheus", "prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with _running(command, folder, port):
        yield f"http://127.0.0.1:{port}/api/v1"


@contextlib.contextmanager
def login_provider(folder, people):
    """oidc-provider-mock, which knows the claims of these people. Gives its issuer."""
    program = Path(__file__).resolve().parents[2] / ".venv/provider/bin/oidc-provider-mock"
    if not program.exists():
        pytest.skip("needs a login provider: make .venv/provider/bin/oidc-provider-mock")
    (port,) = _free_ports(1)
    claims = [f"--user-claims={json.dumps(each)}" for each in people]
    with _running([program, f"--port={port}", "--require-nonce=true", *claims], folder, port):
        yield f"http://localhost:{port}"  # Another site than 127.0.0.1, as far as a browser's cookies go.
