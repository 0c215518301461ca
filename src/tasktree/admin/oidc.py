"""Asking an OpenID Connect provider who a person is. Authlib speaks the protocol and checks the ID token.

This needs the `oidc` extra, so it is imported only when someone logs in this way.
"""

from __future__ import annotations

import contextlib
import ssl
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from joserfc.errors import JoseError

from tasktree.admin.bodies import RefusalError
from tasktree.settings.model import Oidc

_TIMEOUT = 10.0
_CLOCK_LEEWAY = 60


class LoginAttempt(NamedTuple):
    """The random values of one login, which the browser keeps in a cookie until it comes back."""

    state: str
    nonce: str
    code_verifier: str


class Person(NamedTuple):
    name: str
    address: str | None
    """Their mail address, if the provider has verified it."""
    unverified_address: str | None
    groups: list[str]


async def begin(oidc: Oidc, callback: str) -> tuple[str, LoginAttempt]:
    """The provider's address to send the browser to."""
    with _explained(oidc):
        client, metadata = await _client(oidc)
        # Some providers name groups only if asked, and others refuse a scope that they do not know.
        groups = " groups" if "groups" in metadata.get("scopes_supported", ()) else ""
        made = await client.create_authorization_url(callback, scope=f"openid email profile{groups}")
        return made["url"], LoginAttempt(made["state"], made["nonce"], made["code_verifier"])


async def finish(oidc: Oidc, callback: str, code: str, attempt: LoginAttempt) -> Person:
    with _explained(oidc):
        client, metadata = await _client(oidc)
        token = await client.fetch_access_token(callback, code=code, code_verifier=attempt.code_verifier)
        claims = await client.parse_id_token(token, attempt.nonce, leeway=_CLOCK_LEEWAY)
        if claims is None:
            raise AuthlibBaseError(description="it has no ID token")
        more = {}
        if "userinfo_endpoint" in metadata and not {"email", "email_verified", "groups"} <= claims.keys():
            more = await client.userinfo(token={**token, "userinfo": claims})
        return _person(claims, more)


async def _client(oidc: Oidc) -> tuple[Any, dict[str, Any]]:
    """A new client for each step of a login, so that a provider's new keys, or its absence, are noticed at once."""
    client: Any = OAuth().register(
        "provider",
        client_id=oidc.client_id,
        client_secret=oidc.client_secret,
        server_metadata_url=f"{oidc.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "code_challenge_method": "S256",
            "timeout": _TIMEOUT,
            "verify": ssl.create_default_context(),
        },
    )
    return client, await client.load_server_metadata()


def _person(claims: Mapping[str, Any], more: Mapping[str, Any]) -> Person:
    # Who has logged in. `email` and `email_verified` must come from the same answer of the provider.
    mail = claims if "email" in claims and ("email_verified" in claims or "email" not in more) else more
    address = mail["email"] if isinstance(mail.get("email"), str) else None
    verified = address is not None and str(mail.get("email_verified")).lower() == "true"
    groups = claims.get("groups", more.get("groups")) or []
    groups = [each for each in (groups if isinstance(groups, list) else [groups]) if isinstance(each, str)]
    if address and verified:
        return Person(address, address, None, groups)
    # People may choose these names themselves, so the provider's own id goes with it.
    chosen = {**more, **claims}
    name = str(chosen.get("preferred_username") or chosen.get("name") or "user")[:60]
    return Person(f"{name} (id {claims['sub']})", None, address, groups)


@contextlib.contextmanager
def _explained(oidc: Oidc) -> Iterator[None]:
    try:
        yield
    except httpx2.HTTPStatusError as error:
        problem = f"answered with status {error.response.status_code} at {error.request.url.path}"
        raise RefusalError(502, f"The login provider {oidc.issuer} {problem}.") from None
    except httpx2.HTTPError as error:
        cause = str(error) or "it did not answer in time"
        raise RefusalError(502, f"The login provider {oidc.issuer} cannot be reached: {cause}") from None
    except (AuthlibBaseError, JoseError) as error:
        cause = error.description or error.error or ""
        raise RefusalError(403, f"The login provider's answer was not accepted: {cause}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RuntimeError):
        message = f"{oidc.issuer} does not answer as an OpenID Connect provider; check admin.oidc.issuer."
        raise RefusalError(502, message) from None
