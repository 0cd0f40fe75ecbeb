"""Vectors by the hash of their text, in memory and on disk. Losing the cache costs only time."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from argi_actions.errors import needs_extra
from argi_actions.local._encoder import Encoder, Vectors

with needs_extra("local"):
    import numpy as np

logger = logging.getLogger("argi_actions.local")

_FILE = "vectors-v1.db"  # Another layout takes another name.
_BATCH = 200
_MAX_IN_MEMORY = 50_000
_in_memory: dict[bytes, bytes] = {}


def cached_vectors(encoder: Encoder, texts: Sequence[str], folder: str | os.PathLike[str] | None) -> Vectors:
    """One row for each text, encoding only those not seen before."""
    # A name would not notice new weights in the same folder. What the model makes of a fixed text does.
    probe = encoder.encode(["Which model is this?"])
    model = probe.tobytes()
    keys = [hashlib.sha256(model + text.encode(errors="replace")).digest() for text in texts]
    found = {key: vector for key in keys if (vector := _in_memory.get(key))}
    missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
    disk = _Disk(folder)
    wanted = list(missing)
    for start in range(0, len(wanted), _BATCH):  # An interrupted first run keeps what it has done.
        batch = wanted[start : start + _BATCH]
        found |= {key: vector for key, vector in disk.read(batch) if len(vector) == len(model)}
        fresh = {key: encoder.encode([missing[key]]).tobytes() for key in batch if key not in found}
        disk.write(fresh)
        found |= fresh
    if len(_in_memory) + len(missing) > _MAX_IN_MEMORY:
        _in_memory.clear()
    _in_memory.update(found)
    return np.frombuffer(b"".join(found[key] for key in keys), np.float32).reshape(len(keys), probe.size)


class _Disk:
    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "argi-actions")
        self._file = Path(os.path.expanduser(folder or default), _FILE)
        self._works = True

    def read(self, keys: Sequence[bytes]) -> list[tuple[bytes, bytes]]:
        select = f"SELECT key, CAST(vector AS BLOB) FROM vectors WHERE key IN ({','.join('?' * len(keys))})"
        return self._use(lambda db: db.execute(select, keys))

    def write(self, vectors: dict[bytes, bytes]) -> None:
        insert = "INSERT OR REPLACE INTO vectors VALUES (?, ?)"
        if vectors:
            self._use(lambda db: db.executemany(insert, vectors.items()))

    def _use(self, work: Callable[[sqlite3.Connection], sqlite3.Cursor]) -> list[tuple[bytes, bytes]]:
        """The rows that `work` gives. After one failure, the file is left alone."""
        if not self._works:
            return []
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file)) as db, db:
                db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
                return work(db).fetchall()
        except (OSError, sqlite3.Error) as error:
            self._works = False
            logger.warning(
                "Vectors are not cached in %s (%s). Delete it, or pass `cache=`.", self._file, error
            )
            return []
