"""Tables, rows, arrays and records of other libraries, as built-in values. No such library is imported."""

from collections import deque
from collections.abc import Callable, ItemsView, KeysView, ValuesView
from typing import Any


def _pandas_rows(frame: Any) -> list[dict[Any, Any]]:
    # An index with a name or with labels is data, as after groupby(). Plain row numbers are not.
    if any(name is not None for name in frame.index.names) or frame.index.dtype.kind != "i":
        repeats_columns = set(frame.index.names) <= set(frame.columns)
        frame = frame.reset_index(drop=repeats_columns)
    _require_unique(list(frame.columns))
    rows: list[dict[Any, Any]] = _with_nulls(frame).to_dict("records")
    return rows


def _pandas_series(series: Any) -> Any:
    if series.index.name is None and series.index.dtype.kind == "i":
        return _with_nulls(series).tolist()
    _require_unique(list(series.index))
    return _with_nulls(series).to_dict()


def _with_nulls(table: Any) -> Any:
    return table.astype(object).where(table.notna(), None)


def _numpy_value(array: Any) -> Any:
    # tolist() would give a time in nanoseconds as a bare integer.
    return (array.astype(str) if array.dtype.kind in "mM" else array).tolist()


def _row(names: Any, values: Any) -> dict[str, Any]:
    _require_unique(list(names))
    return dict(zip(names, values, strict=True))


def _require_unique(names: list[Any]) -> None:
    if len(set(names)) < len(names):
        raise ValueError("two columns or labels have one name")


#: By the package and the name of a class, or of one of its bases.
_CONVERTERS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("pandas", "DataFrame"): _pandas_rows,
    ("pandas", "Series"): _pandas_series,
    ("pandas", "Index"): lambda index: index.tolist(),
    ("pandas", "NAType"): lambda _: None,
    ("polars", "DataFrame"): lambda frame: frame.to_dicts(),
    ("polars", "Series"): lambda series: series.to_list(),
    ("numpy", "ndarray"): _numpy_value,
    ("numpy", "generic"): _numpy_value,
    ("sqlalchemy", "Row"): lambda row: _row(row._fields, row),
    ("sqlalchemy", "RowMapping"): dict,
    ("ipaddress", "_IPAddressBase"): str,
    ("pathlib", "PurePath"): str,
    ("sqlite3", "Row"): lambda row: _row(row.keys(), row),
}


def _attrs_fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in record.__attrs_attrs__}


def converter_for(kind: type) -> Callable[[Any], Any] | None:
    """The function that turns an instance of this class into built-in values, if there is one."""
    for base in kind.__mro__:
        if converter := _CONVERTERS.get((base.__module__.partition(".")[0], base.__name__)):
            return converter
    if hasattr(kind, "__attrs_attrs__"):
        return _attrs_fields
    return list if issubclass(kind, deque | range | KeysView | ValuesView | ItemsView) else None


def to_builtin(value: Any) -> Any:
    """`value` as lists, dicts and plain values. Raises `ValueError` for a class that is not known."""
    converter = converter_for(type(value))
    if converter is None:
        raise ValueError(f"a {type(value).__name__} has no JSON form")
    return converter(value)
