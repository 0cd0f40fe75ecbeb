"""Opening a command's store with the keys in ARGI_KEYS. They are no option, which a process list would show."""

import base64
import os
from pathlib import Path

from argi_actions.cli._temporal_url import records_url
from argi_actions.errors import NotFound, UsageError
from argi_actions.storage import Store, open_store


def open_records(url: str) -> Store:
    """The store of a `--store` URL. A Temporal executor takes its keys from this store."""
    return open_store(records_url(url), keys=_keys())


def require_existing(url: str) -> None:
    if not url or url.startswith("memory://"):
        raise UsageError("Say where the runs are kept, as in --store sqlite:///shop.db, or set ARGI_STORE.")
    if file := missing_file(url):
        # Opening it would make an empty store, and hide the typo.
        raise NotFound(f"There is no file {file}. Check --store.")


def missing_file(url: str) -> Path | None:
    """The SQLite file that this URL names, if it is not there."""
    file = Path(url.removeprefix("sqlite:///")).expanduser()
    return file.absolute() if url.startswith("sqlite:///") and not file.exists() else None


def _keys() -> list[bytes] | None:
    # An empty value is refused: it is more likely a secret that failed to load than a wish for plain text.
    given = os.environ.get("ARGI_KEYS")
    return None if given is None else [_key(text.strip(), n) for n, text in enumerate(given.split(","), 1)]


def _key(text: str, number: int) -> bytes:
    try:
        key = bytes.fromhex(text) if len(text) == 64 else base64.b64decode(text, b"-_", validate=True)
    except ValueError:
        key = b""
    if len(key) != 32:
        raise UsageError(
            f"Key {number} in ARGI_KEYS is not 32 bytes in base64 or hex. Put commas between keys, the newest "
            "first. `openssl rand -base64 32` makes one."
        )
    return key
