"""What a sheet's columns mean: measurements, their subgroups and their limits."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from argi_actions import ActionFailed
from argi_actions._text import quoted
from argi_actions.scenarios.stats_app.numerals import (
    DecimalMark,
    decimal_mark,
    is_missing,
    is_number,
    to_number,
    unit_of,
)
from argi_actions.scenarios.stats_app.sheets import Row, Sheet, column_key, first_few, read_sheet
from argi_actions.scenarios.stats_app.spc import Measurement

# Each role's headings. For subgroups, an earlier one wins: a batch holds its samples.
_ROLES = {
    "value": r"(measured|measurement)?value|result|reading",
    "name": r"(measurement|characteristic|parameter|feature)(name)?",
    "subgroup": r"(subgroup|batch|lot|group|sample)(id|no|nr|number)?",
    "lsl": r"lsl|ltl|lower(spec|specification|tolerance)?(limit)?",
    "usl": r"usl|utl|upper(spec|specification|tolerance)?(limit)?",
    "unit": r"units?|uom",
}
_SUBGROUP_ORDER = ("subgroup", "batch", "lot", "group", "sample")
_NOT_MEASURED = re.compile(
    r"|(part|piece|item|row|run|serial|order|seq|obs|observation|unnamed)?(id|no|nr|number|index|\d*)"
    r"|date|time|datetime|timestamp|year|month|week|day|hour|shift|operator|machine|line|target|nominal|[ul]cl"
)
_READING = re.compile(r"(x|obs|observation|reading|sample|measurement|value|part|piece)\d+")
_KNOWN = {"value", "measurement", "characteristic", "lsl", "usl", "unit", "date", *_SUBGROUP_ORDER}
_NAME_AND_UNIT = re.compile(r"(.+?) ?[(\[](.+)[)\]]")


def read_measurements(
    content: bytes, decimal: DecimalMark | None = None
) -> tuple[list[Measurement], list[str]]:
    """The measurements in a CSV file, and notes on what was skipped or assumed."""
    sheet = read_sheet(content, _KNOWN)
    roles = _roles(sheet)
    series = _series(sheet, roles)
    limits = [roles[role] for role in ("lsl", "usl") if role in roles]
    if limits and len(series) > 1 and "name" not in roles:
        raise ActionFailed(
            f"The limits could belong to any of {', '.join(map(quoted, series))}. "
            "Use the columns measurement, value, lsl and usl, with one value in each row."
        )
    columns = sorted({*limits, *(column for _, columns in series.values() for column in columns)})
    mark = decimal_mark(_numeric_cells(sheet, columns), sheet.separator, decimal, sheet.notes)
    found = {heading: _measurement(heading, *series[heading], sheet, roles, mark) for heading in series}
    # In "bore (left)" and "bore (right)", the brackets are part of the name.
    uses = Counter(each.name.casefold() for each in found.values())
    return [
        replace(each, name=heading, unit="" if each.unit in heading else each.unit)
        if uses[each.name.casefold()] > 1
        else each
        for heading, each in found.items()
    ], sheet.notes


def _roles(sheet: Sheet) -> dict[str, int]:
    headings = [heading.casefold() for heading in sheet.header if heading]
    if twice := next((h for at, h in enumerate(headings) if h in headings[:at]), None):
        raise ActionFailed(f"Two columns are called {quoted(twice)}. Rename one.")
    keys = [column_key(heading) for heading in sheet.header]
    roles = {}
    for role, pattern in _ROLES.items():
        found = [at for at, key in enumerate(keys) if re.fullmatch(pattern, key)]
        if role == "subgroup":
            found = [at for word in _SUBGROUP_ORDER for at in found if keys[at].startswith(word)][:1]
        if role in ("name", "value"):  # A "measurement" may be a number, and a "result" a word.
            found = [at for at in found if _is_numeric(sheet, at) == (role == "value")]
        if len(found) > 1:
            names = " and ".join(quoted(sheet.header[at]) for at in found)
            raise ActionFailed(f"The columns {names} could each be the {role}. Rename or remove one.")
        if found:
            roles[role] = found[0]
    return roles


def _counts_up(sheet: Sheet, column: int) -> bool:
    """Whether a column goes 1, 2, 3 or 1, 1, 2, 2, so that it numbers things, whatever its heading."""
    runs = [cell for cell, _ in groupby(row.cells[column] for row in sheet.rows if row.cells[column])]
    return len(runs) > 1 and runs == [str(number + 1) for number in range(len(runs))]


def _is_numeric(sheet: Sheet, column: int) -> bool:
    """Mostly numbers, so that a typing slip is reported and does not hide the column."""
    cells = [row.cells[column] for row in sheet.rows[:200] if not is_missing(row.cells[column])]
    return bool(cells) and sum(map(is_number, cells)) * 2 >= len(cells)


def _series(sheet: Sheet, roles: dict[str, int]) -> dict[str, tuple[list[Row], list[int]]]:
    """For each measurement, the rows and the columns that hold its values."""
    keys = [column_key(heading) for heading in sheet.header]
    free = [at for at in range(len(keys)) if at not in roles.values() and _is_numeric(sheet, at)]
    readings = [at for at in free if _READING.fullmatch(keys[at])]
    measured = [
        at
        for at in free
        if not _NOT_MEASURED.fullmatch(keys[at]) and not re.fullmatch(_ROLES["subgroup"], keys[at])
    ]
    measured = [at for at in measured if not _counts_up(sheet, at)] or measured
    if "value" in roles:
        layout = {sheet.header[roles["value"]]: [roles["value"]]}
    elif len(readings) > 1:
        layout = {"value": readings}
        sheet.notes.append(f"Each row was read as one subgroup of {len(readings)} values.")
    else:
        layout = {sheet.header[at]: [at] for at in measured}
    if not layout or ("name" in roles and len(layout) > 1):
        raise ActionFailed(
            f"It is not clear which column holds the measurements: {', '.join(map(quoted, sheet.header))}. "
            'Call it "value", and keep only numbers in it.'
        )
    used = {*roles.values(), *(at for columns in layout.values() for at in columns)}
    if unused := [quoted(heading) for at, heading in enumerate(sheet.header) if heading and at not in used]:
        hint = "" if "subgroup" in roles else ' If one marks the subgroups, call it "subgroup".'
        sheet.notes.append(f"Columns not used: {', '.join(unused)}.{hint}")
    if "name" not in roles:
        return {name: (sheet.rows, columns) for name, columns in layout.items()}
    (columns,) = layout.values()
    spellings: dict[str, str] = {}
    rows = defaultdict(list)
    for row, name in zip(sheet.rows, _filled_down(sheet, roles["name"]), strict=True):
        rows[spellings.setdefault(name.casefold(), name)].append(row)
    return {name: (own, columns) for name, own in rows.items()}


def _filled_down(sheet: Sheet, column: int) -> list[str]:
    """A label that is written once, as merged cells are saved, holds until the next."""
    labels = [""]
    for row in sheet.rows:
        labels.append(row.cells[column].removesuffix(".0") or labels[-1])
        if not labels[-1]:
            raise ActionFailed(
                f"Line {row.line} has nothing under {quoted(sheet.header[column])}. Fill it in."
            )
    return labels[1:]


def _numeric_cells(sheet: Sheet, columns: Sequence[int]) -> list[tuple[int, str]]:
    """Each different text once, with its first line."""
    cells: dict[str, int] = {}
    for row in sheet.rows:
        for column in columns:
            cell = row.cells[column]
            if cell in cells or is_missing(cell):
                continue
            if not is_number(cell):
                raise ActionFailed(
                    f"Line {row.line}: {quoted(cell)} under {quoted(sheet.header[column])} is not a number. "
                    "Correct it, or leave the cell empty."
                )
            cells[cell] = row.line
    return [(line, cell) for cell, line in cells.items()]


def _measurement(
    heading: str, rows: list[Row], columns: list[int], sheet: Sheet, roles: dict[str, int], mark: DecimalMark
) -> Measurement:
    def stated(role: str) -> set[str]:
        return {row.cells[roles[role]] for row in rows} if role in roles else set()

    def limit(role: str) -> float | None:
        numbers = {to_number(cell, mark) for cell in stated(role)} - {None}
        if len(numbers) > 1:
            raise ActionFailed(
                f"{quoted(heading)} has more than one {role}. Give each its own measurement name."
            )
        return next(iter(numbers), None)

    match = _NAME_AND_UNIT.fullmatch(heading)
    name, unit = match.groups() if match else (heading, "")
    units = {cell for cell in stated("unit") if not is_missing(cell) and not is_number(cell)}
    units |= {unit_of(row.cells[column]) for row in rows for column in columns} - {""}
    if len({each.casefold() for each in units}) > 1:
        raise ActionFailed(f"{quoted(heading)} mixes the units {quoted(sorted(units))}. Convert them to one.")
    labels = _subgroups(rows, sheet, roles.get("subgroup"))
    values = [(row, to_number(row.cells[column], mark)) for row in rows for column in columns]
    if gaps := sorted({row.line for row, value in values if value is None}):
        sheet.notes.append(f"{quoted(name)} has a value missing on line {first_few(gaps)}.")
    points = [(labels[row.line], value) for row, value in values if value is not None]
    return Measurement(name, points, min(units, default=unit), limit("lsl"), limit("usl"))


def _subgroups(rows: list[Row], sheet: Sheet, column: int | None) -> dict[int, str]:
    """The subgroup of each line."""
    if column is None:
        return {row.line: str(number) for number, row in enumerate(rows, 1)}
    spellings: dict[str, str] = {}
    labels = {
        row.line: spellings.setdefault(label.casefold(), label)
        for row, label in zip(sheet.rows, _filled_down(sheet, column), strict=True)
    }
    runs = [label for label, _ in groupby(labels[row.line] for row in rows)]
    if len(runs) > len(set(runs)) and column_key(sheet.header[column]).startswith("sample"):
        raise ActionFailed(
            f"The labels under {quoted(sheet.header[column])} come round again, so they may number subgroups "
            'or the pieces within one. Call the column "subgroup" or "piece".'
        )
    return labels
