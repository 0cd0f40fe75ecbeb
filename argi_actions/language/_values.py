"""An argument's value, as its user would write it."""

import re

from argi_actions.language._text import Phrase, Text, moment_text, number_text

_YES = Phrase("value.true", "true")
_NO = Phrase("value.false", "false")
_NOTHING = Phrase("value.null", "null")


def value_text(value: object, plain: str, *, decimal: bool = False) -> str | Text:
    """A single JSON value. `plain` is how it is shown with no locale, and `decimal` marks the value of a `Decimal`.

    Any other whole number stays as it is, because it may be an id or a year.
    """
    if value is None or isinstance(value, bool):
        return _NOTHING() if value is None else _YES() if value else _NO()
    if isinstance(value, float):
        return number_text(int(value) if value.is_integer() else value, plain)
    if isinstance(value, str | int) and decimal:
        return number_text(value, plain)
    if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d$", value):
        return moment_text(value, plain)
    return plain
