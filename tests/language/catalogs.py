"""Collects the source's `Phrase` declarations into `en.po`, and keeps the other catalogs in step with it.

Run: python -m tests.language.catalogs
A new or reworded message is left empty in each translation, and the tests then name it.
"""

import ast
import json
import re
from pathlib import Path

from argi_actions.language._catalogs import FOLDER, _blocks

ROOT = Path(__file__).parents[2]
ONE_OR_MANY = "nplurals=2; plural=(n != 1);"
PLURAL_RULES = dict.fromkeys(["en", "de", "es", "it", "nl", "pt"], ONE_OR_MANY) | {
    "fr": "nplurals=2; plural=(n > 1);",
    "ja": "nplurals=1; plural=0;",
    "zh": "nplurals=1; plural=0;",
}


def declared():
    """Each message's English forms, by code."""
    messages = {}
    for path in sorted([*(ROOT / "argi_actions").rglob("*.py"), *(ROOT / "conversation").rglob("*.py")]):
        source = path.read_text(encoding="utf-8")
        for node in ast.walk(ast.parse(source)) if re.search(r"\bPhrase\(", source) else ():
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Phrase":
                code, *forms = map(ast.literal_eval, [*node.args, *(k.value for k in node.keywords)])
                assert messages.setdefault(code, forms) == forms, f"Two messages have the code {code}."
    return dict(sorted(messages.items()))


def translated(language):
    """A catalog's forms, by code and the English that they translate."""
    path = Path(FOLDER, f"{language}.po")
    blocks = _blocks(path.read_text(encoding="utf-8")) if path.exists() else ()
    return {
        (block["msgctxt"], block["msgid"]): [text for key, text in block.items() if key.startswith("msgstr")]
        for block in blocks
        if "msgctxt" in block
    }


def as_po(language, messages, translations):
    def line(keyword, text):
        return f"{keyword} {json.dumps(text, ensure_ascii=False)}"

    note = (
        "Made from the source. Copy it to start a new language." if language == "en" else "Model-translated."
    )
    header = [
        f"Language: {language}",
        "Content-Type: text/plain; charset=UTF-8",
        f"Plural-Forms: {PLURAL_RULES[language]}",
    ]
    entries = [[f"# {note}", 'msgid ""', 'msgstr ""', *(json.dumps(f"{field}\n") for field in header)]]
    for code, english in messages.items():
        blank = [""] * (1 if "nplurals=1" in PLURAL_RULES[language] else len(english))
        forms = english if language == "en" else translations.get((code, english[0]), blank)
        entry = [line("msgctxt", code), *map(line, ["msgid", "msgid_plural"], english)]
        keywords = ["msgstr"] if len(english) == 1 else ["msgstr[0]", "msgstr[1]"]
        entries.append([*entry, *map(line, keywords, forms)])
    return "\n\n".join(map("\n".join, entries)) + "\n"


if __name__ == "__main__":
    english = declared()
    for name in PLURAL_RULES:
        Path(FOLDER, f"{name}.po").write_text(as_po(name, english, translated(name)), encoding="utf-8")
