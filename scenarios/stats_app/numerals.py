"""Numbers as spreadsheets write them. One decimal mark holds for a whole file."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

from argi_actions import ActionFailed
from argi_actions._text import quoted

DecimalMark = Literal["point", "comma"]

UNIT = r"%|[nµμumck]?m|[µμmk]?g|m?[lL]|m?s|min|in|°[CF]|[kM]?Pa|bar|psi|k?N|Nm|m?[VA]|k?Hz|ppm"

_MISSING = {"", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "\\n"}
_WITH_UNIT = re.compile(rf"(.*\d) ?({UNIT})")
_LARGEST = 1e100  # Its square is still a float.


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping} '’]\d{{3}})+"
    return re.compile(rf"([-+]?)({whole}|(?=[{decimal}]\d))(?:[{decimal}](\d*))?([eE][-+]?\d+)?")


_PATTERNS: dict[DecimalMark, re.Pattern[str]] = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def is_number(cell: str) -> bool:
    return any(to_number(cell, mark) is not None for mark in _PATTERNS)


def unit_of(cell: str) -> str:
    return match[2] if (match := _WITH_UNIT.fullmatch(cell)) else ""


def to_number(cell: str, mark: DecimalMark) -> float | None:
    text = unicodedata.normalize("NFKC", cell.removesuffix(unit_of(cell))).replace("−", "-").strip(" '")
    match = _PATTERNS[mark].fullmatch(text)
    if not match:
        return None
    sign, whole, fraction, exponent = match.groups("")
    number = float(f"{sign}{''.join(filter(str.isdigit, whole))}.{fraction}0{exponent}")
    return number if math.fabs(number) < _LARGEST else None


def decimal_mark(
    cells: Sequence[tuple[int, str]], separator: str, given: DecimalMark | None, notes: list[str]
) -> DecimalMark:
    """The mark that reads all of the cells, which come with their lines and are all numbers."""
    misfits = {
        mark: next(
            (f"{quoted(cell)} on line {line}" for line, cell in cells if to_number(cell, mark) is None), ""
        )
        for mark in _PATTERNS
    }
    if given:
        if misfits[given]:
            raise ActionFailed(f"{misfits[given]} is not a number with a decimal {given}.")
        return given
    if all(misfits.values()):
        raise ActionFailed(
            f"The file mixes decimal marks: {misfits['comma']}, and {misfits['point']}. Use one of them."
        )
    if any(misfits.values()):
        return "comma" if misfits["point"] else "point"
    line, cell = next(((n, c) for n, c in cells if to_number(c, "point") != to_number(c, "comma")), (0, ""))
    if not cell:
        return "point"
    # All are like 74.030. Spreadsheets separate with semicolons where the comma is the decimal mark.
    written: DecimalMark = "comma" if "," in cell else "point"
    if (written == "comma") != (separator == ";"):
        raise ActionFailed(
            f"{quoted(cell)} on line {line} may be {to_number(cell, 'point'):g} or {to_number(cell, 'comma'):g}. "
            'Load the file again "with decimal point" or "with decimal comma".'
        )
    notes.append(f"{quoted(cell)} on line {line} was read with a decimal {written}.")
    return written
