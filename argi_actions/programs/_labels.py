"""Readable names for looked-up records, and the values by which a person chooses one."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from argi_actions._text import printable, shorten
from argi_actions.programs._values import HIDDEN, Value

_ID = re.compile(r"(?:^|_)(?:id|uuid|key|sku|code|number|ref|email)$|[a-z]Id$")
_NAME = re.compile(r"(?:^|_)(?:name|title|label|subject|summary)$|[a-z]Name$")
_DETAILS = 3
_LONGEST_LABEL = 120
_MOST_FIELDS = 40
# Records of different kinds may well share a shorter number.
_LONGEST_SERIAL = 5


def choices_for(items: Sequence[Any]) -> list[Any]:
    """A value for each item that no other has: the item itself, its id, or else its label."""
    if all(type(item) in (str, int) for item in items):
        return list(items)
    if all(isinstance(item, dict) for item in items):
        for key in sorted(filter(_is_id, items[0]), key=lambda key: not key.lower().endswith("id")):
            ids = [item.get(key) for item in items]
            if all(type(each) in (str, int) for each in ids) and len(set(ids)) == len(ids):
                return ids
    return labels_for(items)


def labels_for(items: Sequence[Any]) -> list[str]:
    """For each item its name, and the details that tell it from the others."""
    records = [dict(_fields(item)) for item in items]
    keys = list(dict.fromkeys(key for record in records for key in record))[:_MOST_FIELDS]
    names = [key for key in keys if _is_name(key)][:2]
    telling = [key for key in keys if key not in names and len({r.get(key) for r in records}) > 1]
    # An address or a status says more to a person than an id does.
    ids = [key for key in telling if _is_id(key) and not key.endswith("email")]
    details = [*([] if names else ids[:1]), *(key for key in telling if key not in ids)][:_DETAILS]
    labels = [_label(record, names, details or ([] if names else ids[:1] or keys[:1])) for record in records]
    if len(set(labels)) < len(labels):
        labels = [_label(record, names, [*ids[:1], *details]) for record in records]
    if len(set(labels)) < len(labels):
        labels = [f"{label} ({number})" for number, label in enumerate(labels, 1)]
    return labels


class IdLabels:
    """Names for the ids of the records in these results."""

    def __init__(self, results: Sequence[object]) -> None:
        self._results = results

    def label_of(self, value: Value, parameter: str) -> str:
        """The name of the record whose id this value is. A parameter's name tells what a bare number is for."""
        if HIDDEN in value.marks or type(value.data) not in (str, int):
            return ""
        holder, key = value.field_of or (None, "")
        if holder and isinstance(holder.data, dict) and _is_id(key):
            container, place = holder.field_of or (None, "")
            # The items of a list or a map go by the name of the field that holds them.
            listed_as = container.field_of[1] if container and container.field_of else ""
            is_top = container is None or (container.field_of is None and isinstance(container.data, list))
            if not _is_plain_id(key) or key == _own_id(holder.data, place, str(listed_as), is_top):
                return _record_label(holder.data)
        parameter = parameter.removesuffix("s")
        if not _is_id(parameter):
            return ""
        is_distinct = not str(value.data).isdigit() or len(str(value.data)) > _LONGEST_SERIAL
        records = [
            record
            for key, record in self._records.get(value.data, ())
            if is_distinct or (key != "id" and parameter.endswith(key))
        ]
        labels = set(map(_record_label, records[:_MOST_FIELDS]))
        return labels.pop() if len(labels) == 1 else ""

    @functools.cached_property
    def _records(self) -> dict[object, list[tuple[str, dict[Any, Any]]]]:
        """Each record with the name of its id field, by that id."""
        found: dict[object, list[tuple[str, dict[Any, Any]]]] = {}
        pending: list[tuple[object, object, str, bool]] = [(data, "", "", True) for data in self._results]
        for data, place, listed_as, is_top in pending:
            if isinstance(data, list):
                pending += [(item, "", str(place), is_top) for item in data if isinstance(item, dict)]
            elif isinstance(data, dict):
                pending += [(v, k, str(place), False) for k, v in data.items() if isinstance(v, dict | list)]
                if (key := _own_id(data, place, listed_as, is_top)) and type(data[key]) in (str, int):
                    found.setdefault(data[key], []).append((key, data))
        return found


def _own_id(record: dict[Any, Any], place: object, listed_as: str, is_top: bool) -> str | None:
    """The field that is a record's own id. An order's `customer_id` is not, and the order's name would mislead."""
    ids = list(filter(_is_plain_id, record))
    likely = (
        key for key in ids if record[key] == place or listed_as.startswith(key[:-2].rstrip("_") or "id")
    )
    return "id" if "id" in ids else next(likely, ids[0] if ids and is_top else None)


def _record_label(data: dict[Any, Any]) -> str:
    record = dict(_fields(data))
    names = [name for name in record if _is_name(name) and "." not in name.removeprefix("name.")][:2]
    options = [name for name in record if name.startswith(("options.", "attributes."))]
    details = options or ([] if names else [name for name in record if not _is_id(name)][:_DETAILS])
    return _label(record, names, details)


def _is_plain_id(key: object) -> bool:
    return isinstance(key, str) and (key == "id" or key.endswith(("_id", "Id")))


def _is_id(key: object) -> bool:
    return isinstance(key, str) and bool(_ID.search(key.rpartition(".")[2]))


def _is_name(key: str) -> bool:
    return bool(_NAME.search(key.rpartition(".")[2]))


def _fields(item: object, prefix: str = "") -> Iterator[tuple[str, str]]:
    """A record's values as text, with those of the records directly inside it."""
    if isinstance(item, tuple):
        item = dict(enumerate(item))
    if not isinstance(item, dict):
        yield "", _text(item)
        return
    for key, member in list(item.items())[:_MOST_FIELDS]:
        if isinstance(member, dict):
            yield from _fields(member, f"{key}.") if not prefix else ()
        elif isinstance(member, bool):
            yield f"{prefix}{key}", f"{'' if member else 'not '}{str(key).replace('_', ' ')}"
        elif type(member) is not str and not isinstance(member, list | tuple | None) and not _is_id(key):
            yield f"{prefix}{key}", f"{str(key).replace('_', ' ')} {member}"
        elif text := _text(member):
            yield f"{prefix}{key}", text


def _text(data: object) -> str:
    if isinstance(data, dict):
        return next((_text(member) for key, member in data.items() if _is_name(str(key))), "")
    if isinstance(data, list | tuple):
        return shorten(" + ".join(filter(None, map(_text, data[:4]))), 60)
    return "" if data is None else shorten(" ".join(str(data)[:200].split()), 60)


def _label(record: dict[str, str], names: Sequence[str], details: Sequence[str]) -> str:
    name = " ".join(record[key] for key in names if key in record)
    parts = [name, *(record.get(key) for key in dict.fromkeys(details))]
    return printable(shorten(", ".join(filter(None, parts)), _LONGEST_LABEL))
