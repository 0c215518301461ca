"""Calling a URL."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, ClassVar

from tasktree import Item, TasktreeError, current_job
from tasktree.commands.options import BuiltIn, Options
from tasktree.content.formats.literals import Word, with_texts

_READ = 1 << 16
_SHOWN = 2000
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def _url(options: Options) -> str:
    url = options.expand("URL", options.text("URL")).strip()
    if not re.match(r"https?://[^/?#]", url, re.IGNORECASE):
        raise options.refusal("URL", "must begin with http:// or https://, and a host.")
    return url


def _method(options: Options) -> str:
    method = options.text("HTTP method", "").upper()
    if method and not _TOKEN.fullmatch(method):
        raise options.refusal("HTTP method", f"{method!r:.80} cannot be sent; write one word, such as POST.")
    return method


def _headers(options: Options) -> dict[str, bytes]:
    headers = {name: value.strip() for name, value in options.pairs("Headers", str.lower).items()}
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name) or re.search(r"[\0\r\n]", value):
            message = f"{name!r:.80} cannot be sent; write a name without spaces, and a value on one line."
            raise options.refusal("Headers", message)
    return {name: value.encode(errors="surrogateescape") for name, value in headers.items()}


def _body(options: Options) -> Any:
    def sent(text: str, under: str) -> object:
        if isinstance(text, Word) and not text.is_ambiguous:
            return text.meaning
        return options.expand("Body", text, under)

    body = options.get("Body")
    return options.expand("Body", body) if isinstance(body, str) else with_texts(body, sent)


class CallUrl(BuiltIn):
    """Fails unless the whole answer comes in time and has a 2xx status. Redirects are not followed."""

    readers: ClassVar = {
        "URL": _url,
        "HTTP method": _method,
        "Headers": _headers,
        "Body": _body,
        "Request timeout": lambda options: options.duration("Request timeout", "60s"),
    }

    def perform(self, options: Options, items: Sequence[Item]) -> dict[str, Any]:
        import asyncio
        import logging

        import httpx

        from tasktree.host.web import ProxySettingError, http_client

        typed, url, seconds = str(options.get("URL")).strip(), options["URL"], options["Request timeout"]
        body, kind = _content(options["Body"], items)
        headers = httpx.Headers({"Content-Type": kind} if body else {})
        headers.update(options["Headers"])
        method = options["HTTP method"] or ("POST" if body else "GET")
        # As typed, so that variables stay names, and without the login and the query.
        call = f"{method} {re.sub(r'(?<=://)[^/]*@|[?#].*', '', typed)}"

        async def exchange() -> tuple[httpx.Response, bytes]:
            # httpx's own limits count for each read, so an answer that drips would never meet them.
            async with (
                asyncio.timeout(seconds),
                http_client(httpx.AsyncClient, timeout=None) as client,
                client.stream(method, url, headers=headers, content=body.encode() or None) as response,
            ):
                kept = b""
                async for chunk in response.aiter_bytes():
                    kept += chunk[: _READ - len(kept)]
                return response, kept

        log = logging.getLogger("httpx")
        level = log.level
        log.setLevel(logging.WARNING)  # It logs the whole URL.
        try:
            response, data = asyncio.run(exchange())
        except TimeoutError:
            raise TasktreeError(
                f"{call} took over {seconds} s; raise Request timeout if it needs more."
            ) from None
        except httpx.LocalProtocolError:  # Its message quotes the header.
            raise options.refusal("Headers", "a name or value, or the HTTP method, cannot be sent.") from None
        except (httpx.HTTPError, httpx.InvalidURL, ProxySettingError) as error:
            raise TasktreeError(
                f"{call} failed: {options.hide(str(error)) or type(error).__name__}"
            ) from None
        finally:
            log.setLevel(level)
        text = options.hide(data.decode(response.encoding or "utf-8", "replace"))[:_SHOWN]
        answer = f"{call} answered {response.status_code} {options.hide(response.reason_phrase)}"
        if not response.is_success:
            print(text)
            advice = "; redirects are not followed, so give the final URL" if response.is_redirect else ""
            raise TasktreeError(f"{answer}{advice}.")
        current_job().message(answer)
        return {"status": response.status_code, "body": text}


def _content(body: Any, items: Sequence[Item]) -> tuple[str, str]:
    """The text to send, and its media type."""
    if body is None and items:
        body = {"items": [{"path": item.path, "id": item.id} for item in items]}
    if body is not None and not isinstance(body, str):
        return json.dumps(body), "application/json"
    body = body or ""
    return body, "application/json" if body.lstrip().startswith(("{", "[")) else "text/plain; charset=utf-8"
