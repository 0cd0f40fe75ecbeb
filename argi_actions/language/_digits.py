"""The value of digits with separators, such as "1.200,50"."""

import re
from fractions import Fraction

from argi_actions.language._locales import language_of, locale_data
from argi_actions.language._pieces import compiled

_FORM = r"-?([$€£¥₹]?)([0-9.,']{1,61})(?:e([+-]?\d\d?))?"
_POINT_STYLE = r"(?:\d+|[1-9]\d{0,2}(?:[,']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?|\.\d+"
_COMMA_STYLE = r"(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[.']\d{3})+)(?:,\d+)?|,\d+"


def digit_readings(digits: str, locale: str | None) -> list[Fraction]:
    """What the digits can mean, apart from their sign. There are two readings only where the locale is needed."""
    if not (found := compiled(_FORM).fullmatch(digits)):
        return []
    currency, written, exponent = found.groups()
    readings = {}
    if compiled(_POINT_STYLE).fullmatch(written):
        readings["."] = Fraction(re.sub("[,']", "", written))
    if compiled(_COMMA_STYLE).fullmatch(written):
        readings[","] = Fraction(re.sub("[.']", "", written).replace(",", "."))
    if len(set(readings.values())) > 1 and (mark := _decimal_mark(written, currency, locale)):
        readings = {mark: readings[mark]}
    return [value * Fraction(10) ** int(exponent or 0) for value in dict.fromkeys(readings.values())]


def _decimal_mark(written: str, currency: str, locale: str | None) -> str | None:
    """The mark that settles "1.200" or "1,200"."""
    if (data := locale_data(locale)) is not None:
        symbols = data.number_symbols["latn"]
        # The Swiss write a decimal point and a decimal comma, and neither for thousands.
        is_clear = symbols["decimal"] == "," or symbols["group"] == "," or "." in written
        return str(symbols["decimal"]) if is_clear else None
    if locale is None:
        # Few write three places after a decimal comma, but many mark thousands with a point.
        return "." if "," in written or currency in ("$", "£") else None
    return "." if language_of(locale) == "en" else None
