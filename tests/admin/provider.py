"""A login provider that signs whatever a test tells it to, for the answers that a real one never gives."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet


def new_key():
    return ECKey.generate_key("P-256", {"kid": "only"})


class Provider:
    def __init__(self):
        self.key, self.id_token, self.userinfo, self.away = new_key(), None, {}, False
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.rfile.read(int(self.headers.get("content-length", 0)))
                if not provider.away:
                    self.send_response(200)
                    self.send_header("Content-Type", "application/json")
                    self.end_headers()
                    self.wfile.write(json.dumps(provider.answers()[self.path]).encode())

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.issuer = f"http://127.0.0.1:{self.server.server_port}"
        self.config = {
            "issuer": self.issuer,
            "client_id": "tasktree",
            "client_secret": "the-client-secret",
            "operators": ["ops", "Boss@example.org"],
            "viewers": ["ann@example.org"],
        }
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def answers(self):
        endpoints = {
            f"{name}_endpoint": f"{self.issuer}/{name}" for name in ("authorization", "token", "userinfo")
        }
        return {
            "/.well-known/openid-configuration": {
                "issuer": self.issuer,
                "jwks_uri": f"{self.issuer}/keys",
                "id_token_signing_alg_values_supported": ["ES256"],
                **endpoints,
            },
            "/keys": KeySet([self.key]).as_dict(private=False),
            "/token": {"access_token": "a", "token_type": "Bearer", "id_token": self.id_token},
            "/userinfo": {"sub": "u1", **self.userinfo},
        }

    def log_in(self, client, *, state=None, key=None, userinfo=None, **claims):
        """Takes the client to the provider and back, as Ann unless told otherwise. A claim of None is left out."""
        asked = httpx.URL(client.get("/login/sso").headers["location"]).params
        usual = {"iss": self.issuer, "aud": "tasktree", "sub": "u1", "nonce": asked["nonce"]}
        usual |= {"iat": int(time.time()), "exp": int(time.time()) + 300}
        usual |= {"email": "ann@example.org", "email_verified": True}
        given = {name: value for name, value in (usual | claims).items() if value is not None}
        self.id_token = jwt.encode({"alg": "ES256", "kid": "only"}, given, key or self.key)
        self.userinfo = userinfo or {}
        return client.get("/login/callback", params={"code": "c", "state": state or asked["state"]})

    def close(self):
        self.server.shutdown()
        self.server.server_close()
