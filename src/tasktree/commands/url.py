"""Calling a URL."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Sequence
from typing import Any

from tasktree import Item, TasktreeError, current_job
from tasktree.commands.options import BuiltIn, Options
from tasktree.recurrence import parse_duration

_READ = 1 << 16
_SHOWN = 2000


class CallUrl(BuiltIn):
    """Fails unless the whole answer comes in time and has a 2xx status. Redirects are not followed."""

    fields = ("URL", "HTTP method", "Headers", "Body", "Request timeout")

    def perform(self, options: Options, items: Sequence[Item]) -> dict[str, Any]:
        import asyncio

        import httpx

        typed = options.text("URL")
        url = options.expand("URL", typed).strip()
        if not url.lower().startswith(("http://", "https://")):
            raise options.refusal("URL", "must begin with http:// or https://.")
        body, kind = _body(options, items)
        headers = httpx.Headers({"Content-Type": kind} if body else {})
        headers.update({name: value.strip().encode() for name, value in options.pairs("Headers").items()})  # type: ignore[arg-type]
        method = options.text("HTTP method", "POST" if body else "GET").upper()
        seconds = options.parsed("Request timeout", parse_duration, "60s")
        # As typed, so that variables stay names, and without the login and the query.
        call = f"{method} {re.sub(r'(?<=://)[^/]*@|[?#].*', '', typed)}"

        async def exchange() -> tuple[httpx.Response, bytes]:
            # httpx's own limits count for each read, so an answer that drips would never meet them.
            async with (
                asyncio.timeout(seconds),
                httpx.AsyncClient(timeout=None) as client,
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
        except (httpx.HTTPError, httpx.InvalidURL) as error:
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


def _body(options: Options, items: Sequence[Item]) -> tuple[str, str]:
    """The text to send, and its media type."""

    def expanded(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: expanded(part) for name, part in value.items()}
        if isinstance(value, list):
            return [expanded(part) for part in value]
        return options.expand("Body", value) if isinstance(value, str) else value

    body = expanded(options.get("Body"))
    if body is None and items:
        body = {"items": [{"path": item.path, "id": item.id} for item in items]}
    if body is not None and not isinstance(body, str):
        return json.dumps(body), "application/json"
    body = body or ""
    return body, "application/json" if body.lstrip().startswith(("{", "[")) else "text/plain; charset=utf-8"
