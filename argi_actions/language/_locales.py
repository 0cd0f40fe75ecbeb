"""Locale names, and the optional data behind them."""

import functools
import re
from typing import TYPE_CHECKING

from argi_actions.errors import UsageError

if TYPE_CHECKING:
    from babel import Locale

_TAG = r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{1,8}){0,6}"


def checked_locale(locale: object) -> str:
    if not isinstance(locale, str) or not re.fullmatch(_TAG, locale):
        raise UsageError(f'A locale is a language tag such as "de" or "pt-BR", not {locale!r}.')
    return locale


def fallbacks(locale: str | None) -> list[str]:
    """The names to look under, most exact first: "pt-br" and "pt" for "pt_BR". No locale means English."""
    parts = (locale or "en").lower().replace("_", "-").split("-")
    return ["-".join(parts[:end]) for end in range(len(parts), 0, -1)]


def language_of(locale: str | None) -> str:
    return fallbacks(locale)[-1]


@functools.lru_cache(maxsize=256)
def locale_data(locale: str | None) -> "Locale | None":
    """Babel's data. None with no locale, with one that Babel does not know, or without the `language` extra."""
    if locale is None:
        return None
    try:
        from babel import Locale, UnknownLocaleError
    except ImportError:
        return None
    for name in fallbacks(locale):
        try:
            return Locale.parse(name, sep="-")
        except (UnknownLocaleError, ValueError):
            continue
    return None
