"""Encryption with AES-256-GCM, under a list of keys of which the first writes and any reads."""

import base64
import hashlib
import hmac
import os
from collections.abc import Iterable, Sequence

from argi_actions.errors import StoreError, UsageError, needs_extra

#: Starts every encrypted value, and names its format. No JSON text starts so.
PREFIX = "argi1:"
_KEY_BYTES, _NONCE_BYTES = 32, 12


class _Key:
    """The secrets that are derived from one of the app's keys. Its `id` gives none of them away."""

    def __init__(self, secret: bytes) -> None:
        with needs_extra("encryption"):
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        self.id = hmac.digest(secret, b"argi id", "sha256")[:6].hex()
        self.cipher = AESGCM(hmac.digest(secret, b"argi data", "sha256"))
        self.for_terms = hmac.digest(secret, b"argi terms", "sha256")


class Keyring:
    """With no keys, it leaves text as it is. A `place` is the names that an encrypted value is bound to."""

    def __init__(self, keys: Sequence[bytes] | None = None) -> None:
        if keys is not None and not (
            isinstance(keys, list | tuple)
            and keys
            and all(isinstance(key, bytes | bytearray) and len(key) == _KEY_BYTES for key in keys)
        ):
            raise UsageError(
                "`keys` is a list of one or more keys, the newest first, and each key is 32 bytes. "
                "os.urandom(32) makes one, and base64.b64decode() reads one that is kept as text."
            )
        self._keys = {key.id: key for key in (_Key(bytes(secret)) for secret in keys or ())}
        self._first = next(iter(self._keys.values()), None)

    @property
    def ids(self) -> list[str]:
        return list(self._keys)

    def encrypt(self, data: bytes, *place: str) -> tuple[str, bytes]:
        """The first key's id, and the encrypted bytes."""
        assert self._first
        nonce = os.urandom(_NONCE_BYTES)
        return self._first.id, nonce + self._first.cipher.encrypt(nonce, data, _joined(place))

    def decrypt(self, key_id: str, data: bytes, *place: str) -> bytes:
        """Raises `StoreError` if the key is missing, and `ValueError` if the bytes were changed or moved."""
        if (key := self._keys.get(key_id)) is None:
            raise self.lacking([key_id])
        from cryptography.exceptions import InvalidTag

        try:
            return key.cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], _joined(place))
        except InvalidTag:
            raise ValueError("The value was changed, or belongs to another record.") from None

    def seal(self, text: str, *place: str) -> str:
        if self._first is None:
            return text
        key_id, data = self.encrypt(text.encode(), *place)
        return f"{PREFIX}{key_id}:{base64.b64encode(data).decode()}"

    def unseal(self, text: str, *place: str) -> bytes:
        # `encode` raises on the stand-ins that SQLite's reader leaves for bytes that were not UTF-8.
        stored = str.encode(text)
        if not text.startswith(PREFIX):
            return stored
        _, key_id, data = text.split(":")
        return self.decrypt(bytes.fromhex(key_id).hex(), base64.b64decode(data, validate=True), *place)

    def is_current(self, text: object) -> bool:
        """Whether a stored value is encrypted with the first key."""
        return isinstance(text, str) and text.startswith(f"{PREFIX}{self.ids[0]}:")

    def hashed(self, kind: str, terms: Iterable[str]) -> list[int]:
        """Search terms as they are written: 64-bit numbers, which only the first key's holder can work out."""
        return sorted({_hash(self._first, kind, term) for term in terms})

    def spellings(self, kind: str, term: str) -> list[int]:
        """Each number that a term may have been written as: with any of the keys, or before there was one."""
        return [_hash(key, kind, term) for key in (*self._keys.values(), None)]

    def lacking(self, key_ids: Iterable[str]) -> StoreError:
        given = f"the keys given are {', '.join(self.ids)}" if self.ids else "no key was given"
        return StoreError(
            f"The stored data is encrypted with the key {' and the key '.join(key_ids)}, and {given}. "
            "Add that key to keys=, or to ARGI_KEYS for the argi command. Nothing was changed."
        )


def _joined(place: Sequence[str]) -> bytes:
    return "\0".join(place).encode()  # No stored name holds a NUL.


def _hash(key: _Key | None, kind: str, term: str) -> int:
    text = f"{kind}\0{term}".encode(errors="surrogatepass")
    hashed = hashlib.blake2s(text, key=key.for_terms) if key else hashlib.sha256(text)
    return int.from_bytes(hashed.digest()[:8], signed=True)


NO_KEYS = Keyring()
