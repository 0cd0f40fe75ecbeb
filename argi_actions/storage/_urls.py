"""From a URL to a store."""

import re
from collections.abc import Sequence

from argi_actions._options import Duration, seconds
from argi_actions.errors import UsageError, needs_extra
from argi_actions.storage._keys import Keyring
from argi_actions.storage._memory import MemoryStore
from argi_actions.storage._store import Store

_FORMS = (
    "'memory://', 'memory://?max_records=N', 'sqlite:///relative.db', 'sqlite:////absolute/path.db' "
    "or 'postgresql://user:password@host/database'"
)


def open_store(url: str, *, timeout: Duration = 5.0, keys: Sequence[bytes] | None = None) -> Store:
    """Open `memory://`, `sqlite:///file` or `postgresql://...`, and make its tables if they are not there.

    `timeout` is how long a call waits for a lock or a connection before it raises `StoreError`.

    `keys` are 32 bytes each. A database's records are encrypted with the first, and read with any. Plain records
    still open. With a wrong or missing key, calls raise `StoreError` and change nothing.

    A store serves any number of threads, and may be opened before a fork. Close it, or use it in a `with`
    block. After a `StoreError`, the same store works again once the cause is gone. A write whose answer was
    lost may have been committed.

    An encrypted value is bound to its record, and raises `FormatError` if it was changed or moved. Someone
    who can write to the database can still add a plain record, delete one, or put back an older one. Search
    words are stored as keyed hashes, so a reader can see that two runs share a word. Change a key before it
    has encrypted four billion values. A memory store encrypts nothing.
    """
    # No message here repeats the URL: a mistyped one can hold a password anywhere.
    if not isinstance(url, str):
        raise UsageError(f"A store's URL is a string, not {type(url).__name__}. Use {_FORMS}.")
    if (timeout := seconds("timeout", timeout)) > 3600:
        raise UsageError(f"`timeout` must be at most 3,600 seconds, not {timeout!r}.")
    keyring = Keyring(keys)
    if memory := re.fullmatch(r"memory://(?:\?max_records=([0-9]{1,18}))?", url):
        store = MemoryStore(int(memory[1])) if memory[1] else MemoryStore()
        store._keys = keyring  # It has nothing at rest, but a Temporal executor takes the keys from it.
        return store
    if sqlite := re.fullmatch(r"sqlite:///([^\0]+)", url):
        from argi_actions.storage._sqlite import SQLiteStore

        return SQLiteStore(sqlite[1], timeout, keyring)
    if postgres := re.fullmatch(r"postgres(?:ql)?(?:\+psycopg)?://([^\0]*)", url):
        with needs_extra("postgres"):
            from argi_actions.storage._postgres import PostgresStore

        return PostgresStore(f"postgresql://{postgres[1]}", timeout, keyring)
    raise UsageError(f"That is not a store's URL. Use {_FORMS}.")
