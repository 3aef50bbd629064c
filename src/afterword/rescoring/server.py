"""A chat model behind an OpenAI-compatible address."""

import http.client
import json
import os
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping, Sequence
from typing import Any

from afterword.errors import InputError
from afterword.threads import in_order

KEY_VARIABLE = "AFTERWORD_API_KEY"  # our own, so that a key meant for another service is never sent here

_SECONDS, _MOST_BYTES = 120, 1 << 20
_WAITS = (1, 4, 15)  # seconds before each new try, when the server is busy
_BUSY = (429, 502, 503, 504)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        """Transcripts and the key go to the given address only."""


class ChatServer:
    batch_size = 4  # requests at once

    def __init__(self, name: str, url: str) -> None:
        try:
            parts = urllib.parse.urlsplit(url)
            usable = (
                parts.scheme in ("http", "https")
                and parts.hostname
                and not parts.username
                and parts.port != 0
            )
        except ValueError:
            usable = False
        if not usable:
            raise InputError(
                f"the corrector's address must be like http://localhost:8000/v1. A key goes in {KEY_VARIABLE}"
            )
        path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self.name, self._url = name, parts._replace(path=f"{path}/chat/completions").geturl()
        self._shown = parts._replace(query="").geturl()
        # A proxy could read plain HTTP, which is mostly meant for a server close by.
        proxies = urllib.request.ProxyHandler(None if parts.scheme == "https" else {})
        self._opener = urllib.request.build_opener(proxies, _NoRedirects)

    def replies(self, conversations: Sequence[Sequence[Mapping[str, str]]], most_tokens: int) -> list[str]:
        return list(in_order(self._reply, conversations, self.batch_size))

    def _reply(self, turns: Sequence[Mapping[str, str]]) -> str:
        body = json.dumps({"model": self.name, "messages": turns, "temperature": 0}).encode()
        headers = {"Content-Type": "application/json"}
        if key := os.environ.get(KEY_VARIABLE, "").strip():
            headers["Authorization"] = f"Bearer {key}"
        answer = self._post(urllib.request.Request(self._url, body, headers))
        try:
            return str(json.loads(answer)["choices"][0]["message"]["content"] or "")
        except (LookupError, RecursionError, TypeError, ValueError):
            raise InputError("did not answer with a chat completion", self._shown) from None

    def _post(self, request: urllib.request.Request, waits: Sequence[float] = _WAITS) -> bytes:
        try:
            with self._opener.open(request, timeout=_SECONDS) as response:
                return bytes(response.read(_MOST_BYTES))
        except urllib.error.HTTPError as error:
            with error:
                said = _complaint(error) if error.code in (400, 404, 422) else ""
            if not (waits and error.code in _BUSY):
                remedy = (
                    f"Check the key in {KEY_VARIABLE}"
                    if error.code in (401, 403)
                    else "Check the address and the model's name"
                )
                raise InputError(
                    f"answered {error.code} {error.reason}. {said or remedy}", self._shown
                ) from None
        except (OSError, http.client.HTTPException) as error:
            raise InputError(f"cannot be reached: {getattr(error, 'reason', error)}", self._shown) from None
        except ValueError:  # its message could hold the key
            raise InputError(
                f"cannot be asked: it or {KEY_VARIABLE} holds odd characters", self._shown
            ) from None
        time.sleep(waits[0])
        return self._post(request, waits[1:])


def _complaint(error: urllib.error.HTTPError) -> str:
    try:
        return f"It says: {str(json.loads(error.read(_MOST_BYTES))['error']['message'])[:200]!r}"
    except (LookupError, OSError, RecursionError, TypeError, ValueError, http.client.HTTPException):
        return ""
