"""Values for a terminal. Every string goes through `text`, so none is ever markup or a control code."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from argi_actions._json import to_data
from argi_actions._text import printable, quoted
from argi_actions.language._text import Phrase, translate

MOST_ROWS = 50
_WIDTH_OF_A_PIPE = 160
_NUMBER = re.compile(r"-?[\d,]+(\.\d+)?(e[-+]?\d+)?%?")
_NO_ROWS = Phrase("table.no_rows", "(no rows)")
_MORE_ROWS = Phrase("table.more_rows", "... and {number:,} more")


def text(value: str, style: str = "") -> Text:
    """One line: a line break in `value` is written out, so that it cannot forge a prompt."""
    return Text(printable(value), style)


class Screen:
    """Standard output. The library's own sentences are shown in the language of `locale`."""

    def __init__(self, locale: str | None = None) -> None:
        self.locale = locale
        width = None if sys.stdout.isatty() or "COLUMNS" in os.environ else _WIDTH_OF_A_PIPE
        self.console = Console(markup=False, highlight=False, emoji=False, width=width)

    def say(self, words: str = "", style: str = "", indent: int = 0) -> None:
        for line in translate(words, self.locale).expandtabs(4).split("\n"):
            self.show(text(line.removesuffix("\r"), style), indent)

    def line(self, words: str, style: str = "", indent: int = 0) -> None:
        """As `say`, for words that may hold a value with a line break in it."""
        self.show(text(translate(words, self.locale), style), indent)

    def show(self, part: RenderableType, indent: int = 0) -> None:
        if isinstance(part, Text):
            # The terminal wraps it, which leaves a path or a command whole for copying.
            self.console.print(Text(" " * indent) + part, soft_wrap=True)
        else:
            self.console.print(Padding(part, (0, 0, 0, indent), expand=False))

    def value(self, value: Any, indent: int = 0, most_rows: int | None = MOST_ROWS) -> None:
        """A result or a quote, as tables and labelled lines."""
        for depth, part in _parts(as_data(value), most_rows):
            if isinstance(part, str):
                self.line(part, "dim", indent + 2 * depth)
            else:
                self.show(part, indent + 2 * depth)


def as_data(value: Any) -> Any:
    """Any result as JSON data."""
    try:
        return to_data(value)
    except ValueError:
        if hasattr(value, "columns") and hasattr(value, "rows"):
            return {"columns": as_data(list(value.columns)), "rows": as_data(list(value.rows))}
        if isinstance(value, Mapping):
            return {str(key): as_data(member) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return [as_data(member) for member in value]
        return {"path": str(value.path)} if hasattr(value, "path") else str(value)


def table(columns: Sequence[Any], rows: Sequence[Sequence[Any]]) -> Table:
    """Nothing is cut: a cell that is too wide goes on in the next line."""
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="bold")
    cells = [[_inline(cell) for cell in row] for row in rows]
    for at, name in enumerate(columns):
        filled = [row[at] for row in cells if at < len(row) and row[at]]
        numbers = bool(filled) and all(map(_NUMBER.fullmatch, filled))
        drawn.add_column(text(str(name)), justify="right" if numbers else "left", overflow="fold")
    for row in cells:
        drawn.add_row(*map(text, row))
    return drawn


def _parts(data: Any, most_rows: int | None) -> Iterator[tuple[int, RenderableType]]:
    """What to print for JSON data, each part with its depth. A string is a remark of the library's."""
    if isinstance(data, dict) and _holds_table(data):
        yield from _rows(data["columns"], data["rows"], most_rows)
        if others := {key: member for key, member in data.items() if key not in ("columns", "rows")}:
            yield from _parts(others, most_rows)
    elif isinstance(data, dict) and data:
        yield from _fields(data, most_rows)
    elif isinstance(data, list) and data and all(isinstance(row, dict) and row for row in data):
        columns = dict.fromkeys(key for row in data for key, cell in row.items() if cell is not None)
        yield from _rows(list(columns or data[0]), data, most_rows)
    elif isinstance(data, list) and data:
        yield from ((0, text(f"- {_inline(item)}")) for item in data[:most_rows])
        yield from _left_out(len(data), most_rows)
    elif isinstance(data, str):
        yield from ((0, text(line)) for line in data.expandtabs(4).splitlines())
    elif data is not None:
        yield 0, text(_inline(data))


def _holds_table(data: dict[str, Any]) -> bool:
    columns, rows = data.get("columns"), data.get("rows")
    lists = isinstance(columns, list) and isinstance(rows, list)
    return lists and all(isinstance(row, list | dict) for row in data["rows"])


def _rows(columns: list[Any], rows: list[Any], most: int | None) -> Iterator[tuple[int, RenderableType]]:
    shown = [
        [row.get(str(name)) for name in columns] if isinstance(row, dict) else row for row in rows[:most]
    ]
    yield 0, table(columns, shown)
    if not rows:
        yield 0, _NO_ROWS()
    yield from _left_out(len(rows), most)


def _left_out(count: int, most: int | None) -> Iterator[tuple[int, RenderableType]]:
    if most is not None and count > most:
        yield 0, _MORE_ROWS(number=count - most)


def _fields(data: dict[str, Any], most_rows: int | None) -> Iterator[tuple[int, RenderableType]]:
    line = Text()
    for key, member in data.items():
        label = text(f"{key}:", "dim")
        if _is_block(member):
            yield from [(0, line), (0, label)] if line else [(0, label)]
            yield from ((depth + 1, part) for depth, part in _parts(member, most_rows))
            line = Text()
        elif member is not None:
            field = Text.assemble(label, " ", text(_inline(member)))
            # Short fields share a line.
            if line and len(line) + len(field) > 72:
                yield 0, line
                line = Text()
            line = Text.assemble(line, "   " if line else "", field)
    if line:
        yield 0, line


def _is_block(member: Any) -> bool:
    if isinstance(member, list):
        return any(isinstance(item, dict | list) for item in member) or len(_inline(member)) > 72
    return bool(member) and (isinstance(member, dict) or (isinstance(member, str) and "\n" in member))


def _inline(cell: Any) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return f"{cell:.15g}"  # 0.1 + 0.2 is shown as 0.3.
    if cell in ([], {}):
        return "(none)"
    if isinstance(cell, list) and not any(isinstance(item, dict | list) for item in cell):
        return ", ".join(map(_inline, cell))
    return "" if cell is None else cell if isinstance(cell, str) else quoted(cell, None)
