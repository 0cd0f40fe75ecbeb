"""Notices as signed HTTP requests, by the Standard Webhooks specification."""

import base64
import json
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import urlsplit

from argi_actions._options import Duration, as_list, seconds
from argi_actions.errors import ArgiError, UsageError, needs_extra
from argi_actions.execution._notices import Notice

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SHORTEST_KEY = 24


class Webhook:
    """A `notify` callback that posts each notice as JSON. Only a 2xx answer takes the notice.

    It needs the `webhooks` extra. It follows no redirect, and uses no proxy.

    The body is `{"type": KIND, "timestamp": AT, "data": NOTICE}`, signed by the Standard Webhooks
    specification. The `webhook-id` header is the notice's id. The receiver checks it with
    `standardwebhooks.Webhook(secret).verify(body, headers)`.

    Args:
        url: Where to post. It must be https, unless it is on this machine.
        secret: "whsec_" and then a key of at least 24 bytes in base64. With a list, each one signs,
            so that a key can be replaced without a gap.
        timeout: How long to wait for the receiver.
    """

    def __init__(self, url: str, secret: str | Sequence[str], *, timeout: Duration = 15.0) -> None:
        with needs_extra("webhooks"):
            import standardwebhooks

        # No error repeats the URL, whose path is often a secret.
        try:
            parts = urlsplit(url)
            self._host, self._port, self._secure = parts.hostname or "", parts.port, parts.scheme == "https"
            usable = bool(self._host) and "@" not in parts.netloc and all(" " < each <= "~" for each in url)
        except (AttributeError, TypeError, ValueError):
            usable = False
        if not usable or not (self._secure or (parts.scheme == "http" and self._host in _LOOPBACK)):
            raise UsageError(
                "A webhook's URL must be 'https://host/path', percent-encoded, with no user name or password. "
                "Plain http is only for localhost."
            )
        self._target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        self._signers = [standardwebhooks.Webhook(_key(each)) for each in as_list(secret) or [None]]
        self._timeout = seconds("timeout", timeout)

    def __repr__(self) -> str:
        return f"Webhook({self._host!r})"

    def __call__(self, notice: Notice) -> None:
        """Post one notice. Raises `ArgiError` if it was not taken."""
        import http.client  # Here, as it is slow to load and most apps have no webhook.

        body = json.dumps({"type": notice.kind, "timestamp": notice.at.isoformat(), "data": notice.to_dict()})
        now = datetime.now(UTC).replace(microsecond=0)
        headers = {
            "content-type": "application/json",
            "webhook-id": notice.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signer.sign(notice.id, now, body) for signer in self._signers),
        }
        connect = http.client.HTTPSConnection if self._secure else http.client.HTTPConnection
        port = self._port or connect.default_port
        try:
            with closing(connect(self._host, port, timeout=self._timeout)) as connection:
                connection.request("POST", self._target, body.encode(), headers)
                with connection.getresponse() as response:
                    status = response.status
        except (OSError, http.client.HTTPException) as error:
            cause = error if isinstance(error, OSError) else type(error).__name__
            raise ArgiError(f"The webhook at {self._host} could not be reached: {cause}.") from None
        if not 200 <= status < 300:
            raise ArgiError(f"The webhook at {self._host} answered with the status {status}.")


def _key(secret: object) -> bytes:
    text = secret.removeprefix("whsec_").rstrip("=") if isinstance(secret, str) else ""
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_KEY:
        raise UsageError(
            f"A webhook's secret must be 'whsec_' and then at least {_SHORTEST_KEY} bytes in base64. "
            'Make one with: echo "whsec_$(openssl rand -base64 32)"'
        )
    return key
