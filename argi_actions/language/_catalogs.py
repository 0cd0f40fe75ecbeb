"""Translations, read from gettext's `.po` files. An entry's `msgctxt` is the code of its message."""

import functools
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from argi_actions.errors import UsageError
from argi_actions.language._locales import checked_locale, fallbacks

FOLDER = os.path.join(os.path.dirname(__file__), "catalogs")
#: A value in a message: `{name}`, or `{name:,}` for a number with its thousands marked.
FIELD = r"\{(\w+)(:,)?\}"


def one_or_many(count: int) -> int:
    return int(count != 1)


class Entry(NamedTuple):
    """A message in one language: its plural forms, and the rule that picks one for a count."""

    forms: Sequence[str]
    plural: Callable[[int], int] = one_or_many


_added: dict[str, dict[str, Entry]] = {}


def add_catalog(locale: str, catalog: str | os.PathLike[str] | Mapping[str, str]) -> None:
    """Add a language, or reword some of the library's sentences. It holds for the whole process.

    Args:
        locale: A language such as "sv", or one region's form of it, such as "pt-PT".
        catalog: The path of a gettext `.po` file, or a mapping from codes to sentences. A message that it
            leaves out keeps the wording that it had.
    """
    name = fallbacks(checked_locale(locale))[0]
    if isinstance(catalog, Mapping):
        entries = {code: Entry([sentence]) for code, sentence in catalog.items()}
    else:
        entries = read_catalog(catalog)
    english = _shipped("en")
    for code, entry in entries.items():
        if code not in english:
            raise UsageError(f"No message has the code {code!r}. The codes are in {_path('en')}.")
        if not all(isinstance(form, str) for form in entry.forms):
            raise UsageError(f"The message {code!r} must be text.")
        known = fields_in(english[code].forms)
        if unknown := fields_in(entry.forms) - known:
            raise UsageError(
                f"The message {code!r} has no value {{{min(unknown)}}}. It has: {', '.join(sorted(known)) or 'none'}."
            )
    _added[name] = _added.get(name, {}) | entries


def fields_in(forms: Sequence[str]) -> set[str]:
    return {name for form in forms for name, _ in re.findall(FIELD, form)}


def translations(code: str, locale: str | None) -> Iterator[Entry]:
    """The entries for a code, best first. The library's own English is declared in its source, and is not here."""
    for name in dict.fromkeys([*fallbacks(locale), "en"]):
        if code in _added.get(name, ()):
            yield _added[name][code]
        if name != "en" and code in _shipped(name):
            yield _shipped(name)[code]


def _path(name: str) -> str:
    return os.path.join(FOLDER, f"{name}.po")


@functools.lru_cache(maxsize=256)
def _shipped(name: str) -> dict[str, Entry]:
    return read_catalog(_path(name)) if f"{name}.po" in os.listdir(FOLDER) else {}


def read_catalog(path: str | os.PathLike[str]) -> dict[str, Entry]:
    """A file's finished entries, by code. As in gettext, an empty or fuzzy entry does not count."""
    from gettext import c2py

    entries: dict[str, Entry] = {}
    plural: Callable[[int], int] = one_or_many
    try:
        with open(path, encoding="utf-8-sig") as file:
            blocks = list(_blocks(file.read()))
        for block in blocks:
            forms = [text for keyword, text in block.items() if keyword.startswith("msgstr")]
            if "msgctxt" in block:
                if forms and all(forms) and "fuzzy" not in block:
                    entries[block["msgctxt"]] = Entry(forms, plural)
            elif block.get("msgid"):
                raise ValueError(f"the entry {block['msgid']!r} has no msgctxt, which holds its code")
            elif rule := re.search(r"\bplural=([^;\n]+)", block.get("msgstr", "")):
                plural = c2py(rule[1])
    except (OSError, ValueError) as error:
        raise UsageError(f"{os.fspath(path)} cannot be read as a UTF-8 .po file: {error}") from None
    return entries


def _blocks(source: str) -> Iterator[dict[str, str]]:
    """Each entry, as its texts by keyword."""
    block: dict[str, str] = {}
    keyword = ""
    for number, line in enumerate(map(str.strip, source.split("\n")), 1):
        if keyword.startswith("msgstr") and line.startswith(("#", "msgctxt", "msgid")):
            yield block
            block, keyword = {}, ""
        if line.startswith("#~"):
            block.pop("fuzzy", None)
        elif line.startswith("#,") and "fuzzy" in line:
            block["fuzzy"] = ""
        elif line and not line.startswith("#"):
            found = re.fullmatch(r'(msgctxt|msgid|msgid_plural|msgstr(?:\[\d\])?)?\s*(".*")', line)
            if not found or not (keyword := found[1] or keyword):
                raise ValueError(f"line {number} is not a keyword followed by quoted text")
            block[keyword] = block.get(keyword, "") + json.loads(found[2], strict=False)
    yield block
