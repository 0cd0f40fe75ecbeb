"""Numbers, money and dates in the user's form. No digit is ever rounded away."""

import re
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation, localcontext

from argi_actions.language._locales import locale_data

_MOST_DIGITS = 60


def format_number(
    digits: str, locale: str | None, *, grouped: bool = True, currency: str | None = None
) -> str | None:
    """None where the locale's form is not known, or `digits` is no ordinary number."""
    if (data := locale_data(locale)) is None:
        return None
    from babel.numbers import get_currency_precision, parse_pattern

    try:
        number = Decimal(digits)
    except InvalidOperation:
        return None
    _, figures, exponent = number.as_tuple()
    if not isinstance(exponent, int) or len(figures) + abs(exponent) > _MOST_DIGITS:
        return None
    places = max(-exponent, get_currency_precision(currency) if currency else 0)
    shared = data.currency_formats["standard"] if currency else data.decimal_formats[None]
    pattern = parse_pattern(shared.pattern)
    pattern.frac_prec = (places, places)
    with localcontext(prec=2 * _MOST_DIGITS):
        shown = pattern.apply(number, data, currency, currency_digits=False, group_separator=grouped)
    return _plain_spaces(shown)


def format_moment(iso: str, locale: str | None) -> str | None:
    """An ISO date, time, or both. None where the locale's form is not known, or would hide a part."""
    found = re.fullmatch(
        r"(\d{4}-\d\d-\d\d)?(?:(?:^|[T ])(\d\d:\d\d(?::\d\d)?)(Z|[+-]\d\d:\d\d)?)?", iso, re.ASCII
    )
    if not iso or not found or (data := locale_data(locale)) is None:
        return None
    from babel.dates import format_date, format_time

    try:
        parts = [format_date(date.fromisoformat(found[1]), "long", data)] if found[1] else []
        if found[2]:
            clock = datetime.combine(date(2000, 1, 1), time.fromisoformat(found[2]))
            parts.append(format_time(clock, "medium" if clock.second else "short", locale=data))
    except ValueError:
        return None
    if found[3]:
        parts.append("UTC" if found[3] in ("Z", "+00:00") else f"UTC{found[3]}")
    return _plain_spaces(" ".join(parts))


def _plain_spaces(text: str) -> str:
    """Without the narrow spaces and direction marks that `printable` would write out."""
    return re.sub("[\u200e\u200f\u061c]", "", text).replace("\u202f", "\xa0").replace("\u2009", "\xa0")
