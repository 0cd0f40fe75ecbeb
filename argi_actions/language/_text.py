"""What the library says to an end user: a code and its values, which can be worded in any language.

A module declares its sentences in English, as `Phrase` constants. `python -m tests.language.catalogs`
collects them into the catalogs.
"""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, Self

from argi_actions.errors import UsageError
from argi_actions.language._catalogs import FIELD, Entry, fields_in, translations
from argi_actions.language._formats import format_moment, format_number
from argi_actions.language._locales import checked_locale, fallbacks, language_of

_english: dict[str, Entry] = {}
_UNSPACED_SEPARATORS = {"ja": {" ": "", ", ": "、", "; ": "；"}, "zh": {" ": "", ", ": "、", "; ": "；"}}


class Text(str):
    """A sentence from the library. It is an ordinary string, which `translate` can word in another language."""

    #: Names the message in the catalogs.
    code: str
    #: What fills the message's fields.
    values: Mapping[str, Any]
    #: The locale that `translate` worded it for. It is not stored.
    locale: str | None = None

    def __new__(cls, wording: str, code: str = "", values: Mapping[str, Any] | None = None) -> Self:
        text = super().__new__(cls, wording)
        text.code, text.values = code, values or {}
        return text


class Phrase:
    """One message in English. With a `plural`, the value named `count` picks the form."""

    def __init__(self, code: str, english: str, plural: str | None = None) -> None:
        self.code = code
        self._entry = _english[code] = Entry([english] if plural is None else [english, plural])

    def __call__(self, **values: object) -> Text:
        kept = {name: _storable(value) for name, value in values.items()}
        return Text(_fill(self._entry, kept, None), self.code, kept)


def _storable(value: object) -> object:
    if isinstance(value, float | Decimal):
        return number_text(value)
    return value if isinstance(value, str | int) else str(value)


def translate(text: str, locale: str | None) -> str:
    """`text` in the language of `locale`, or in English if there is no catalog for it.

    Only a `Text` changes. Any other string, such as a model's or an app's own words, is given back as it is.
    """
    if not isinstance(text, Text):
        return text
    if (wording := _word(text, locale)) is None:
        return text
    translated = Text(wording, text.code, text.values)
    translated.locale = locale
    return translated


def _word(text: Text, locale: str | None) -> str | None:
    values = text.values
    match text.code:
        case "join":
            return _join(values["parts"], values["separator"], locale)
        case "variants":
            return next(values[name] for name in [*fallbacks(locale), "en", *values] if name in values)  # type: ignore[no-any-return]
        case "number":
            shown = format_number(values["digits"], locale, currency=values.get("currency"))
            return shown or str(values["plain"])
        case "moment":
            return format_moment(values["iso"], locale) or str(values["plain"])
    entries = [*translations(text.code, locale), *filter(None, [_english.get(text.code)])]
    # A stored message may be from a release in which it had other values.
    usable = (entry for entry in entries if fields_in(entry.forms) <= values.keys())
    return next((_fill(entry, values, locale) for entry in usable), None)


def _fill(entry: Entry, values: Mapping[str, Any], locale: str | None) -> str:
    def shown(field: re.Match[str]) -> str:
        value = values[field[1]]
        if field[2] and isinstance(value, int):
            return format_number(str(value), locale) or f"{value:,}"
        return translate(value, locale) if isinstance(value, str) else str(value)

    count = values.get("count")
    form = entry.plural(count) if isinstance(count, int) else len(entry.forms)
    return re.sub(FIELD, shown, entry.forms[min(form, len(entry.forms) - 1)])


def _join(parts: Iterable[str], separator: str, locale: str | None) -> str:
    if isinstance(separator, Text):
        separator = translate(separator, locale)
    worded = [translate(part, locale) for part in parts]
    between = _UNSPACED_SEPARATORS.get(language_of(locale), {}).get(separator, separator)
    if between or not separator:
        return between.join(worded)
    # Chinese and Japanese put no space after their own full stops.
    return "".join(part if part.endswith(tuple("。？！：）")) else f"{part} " for part in worded).rstrip(" ")


def join(parts: Iterable[str | None], separator: str = " ") -> Text:
    """The parts that are not empty, as one text that can still be translated. `separator` may be a `Text` too."""
    kept = [part for part in parts if part]
    return Text(separator.join(kept), "join", {"parts": kept, "separator": separator})


def variants(wordings: str | Mapping[str, str]) -> str:
    """An app's own words, which may be given by locale. English, or else the first, serves any other locale."""
    if isinstance(wordings, str):
        return wordings
    if (
        not isinstance(wordings, Mapping)
        or not wordings
        or not all(isinstance(w, str) for w in wordings.values())
    ):
        raise UsageError(
            f'Give text, or text by locale such as {{"en": "...", "de": "..."}}, not {wordings!r}.'
        )
    values = {fallbacks(checked_locale(locale))[0]: wording for locale, wording in wordings.items()}
    return translate(Text("", "variants", values), None)


def number_text(
    number: float | Decimal | str, plain: str | None = None, *, currency: str | None = None
) -> Text:
    """A quantity, or an amount of a currency such as "EUR". `plain` is how it is shown with no locale."""
    plain = plain or (f"{number} {currency}" if currency else str(number))
    return Text(plain, "number", {"digits": str(number), "plain": plain, "currency": currency})


def moment_text(iso: str, plain: str | None = None) -> Text:
    """An ISO date, time, or both. `plain` is how it is shown with no locale."""
    return Text(plain or iso, "moment", {"iso": iso, "plain": plain or iso})


def text_to_data(text: object) -> Any:
    """JSON that keeps the code and values of a `Text`. Any other string stays a string."""
    if isinstance(text, Text):
        values = {name: text_to_data(value) for name, value in text.values.items()}
        return {"text": str(text), "code": text.code, "values": values}
    return list(map(text_to_data, text)) if isinstance(text, list) else text


def text_from_data(data: object) -> Any:
    """Read what `text_to_data` gave."""
    if isinstance(data, Mapping):
        values = {name: text_from_data(value) for name, value in data["values"].items()}
        return Text(data["text"], data["code"], values)
    return list(map(text_from_data, data)) if isinstance(data, list) else data
