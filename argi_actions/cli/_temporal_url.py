"""`--store temporal://HOST:PORT/NAMESPACE?OPTIONS`: runs on Temporal, and all else in the URL's `store`."""

import re
from typing import Any
from urllib.parse import parse_qsl

from argi_actions.errors import UsageError

_FORM = "temporal://HOST:PORT[/NAMESPACE][?task_queue=NAME&route.TAG=QUEUE&store=URL]"
_DURATIONS = ("lease", "timeout", "keep_for")


def is_temporal(url: str) -> bool:
    return url.startswith("temporal:")


def _split(url: str) -> tuple[str, str]:
    """`store` comes last and is taken as it stands, since it is a URL with options of its own."""
    own, *store = re.split(r"[?&]store=", url, maxsplit=1)
    return own, store[0] if store else "memory://"


def records_url(url: str) -> str:
    """The store that keeps sessions and the app's own data."""
    return _split(url)[1] if is_temporal(url) else url


def temporal_options(url: str) -> dict[str, Any]:
    """The keywords of `TemporalExecutor`. No error repeats the URL, which may hold a password."""
    parts = re.fullmatch(r"temporal://([^/?@]+:[0-9]+)(?:/([^/?]*))?(?:\?(.*))?", _split(url)[0])
    if not parts:
        raise UsageError(f"That is not a Temporal URL. Use {_FORM}.")
    options: dict[str, Any] = {"server": parts[1], "namespace": parts[2] or None}
    for name, value in parse_qsl(parts[3] or "", keep_blank_values=True):
        if name.startswith("route."):
            options.setdefault("routes", {})[name.removeprefix("route.")] = value
        elif name in _DURATIONS:
            options[name] = float(value) if re.fullmatch(r"[0-9]*\.?[0-9]+", value) else value
        elif name == "task_queue":
            options[name] = value
        else:
            known = ", ".join(("task_queue", "route.TAG", *_DURATIONS, "store"))
            raise UsageError(f"A Temporal URL has no option {name[:40]!r}. Its options are: {known}.")
    return options
