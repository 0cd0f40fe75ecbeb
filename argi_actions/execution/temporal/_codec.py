"""Encrypting what Temporal carries, with the same keys as a store."""

from collections.abc import Sequence
from dataclasses import replace

from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.converter import DefaultFailureConverterWithEncodedAttributes, PayloadCodec

from argi_actions.errors import FormatError
from argi_actions.storage._keys import NO_KEYS, Keyring

_ENCODING = b"binary/argi-encrypted-1"
_PLACE = "temporal"


class _Codec(PayloadCodec):
    """A codec that the app's client already has is applied after this one."""

    def __init__(self, keys: Keyring, outer: PayloadCodec | None) -> None:
        self._keys, self._outer = keys, outer

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        sealed = []
        for payload in payloads:
            key_id, data = self._keys.encrypt(payload.SerializeToString(), _PLACE)
            sealed.append(Payload(metadata={"encoding": _ENCODING, "key": key_id.encode()}, data=data))
        return await self._outer.encode(sealed) if self._outer else sealed

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        inner = await self._outer.decode(payloads) if self._outer else payloads
        return [_opened(payload, self._keys) for payload in inner]


def _opened(payload: Payload, keys: Keyring) -> Payload:
    if payload.metadata.get("encoding") != _ENCODING:
        return payload
    try:
        return Payload.FromString(keys.decrypt(payload.metadata["key"].decode(), payload.data, _PLACE))
    except ValueError:
        raise FormatError("An encrypted payload in Temporal is damaged.") from None


def require_plain(payload: Payload) -> None:
    """A client with no keys has no codec, and so gets encrypted payloads as they are."""
    _opened(payload, NO_KEYS)


def encrypting(client: Client, keys: Keyring) -> Client:
    """A client on the same connection, whose payloads, memos and failure messages are encrypted."""
    if not keys.ids:
        return client
    config, converter = client.config(), client.data_converter
    config["data_converter"] = replace(
        converter,
        payload_codec=_Codec(keys, converter.payload_codec),
        failure_converter_class=DefaultFailureConverterWithEncodedAttributes,
    )
    return Client(**config)
