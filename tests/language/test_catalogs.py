"""The library's sentences: every catalog is whole, and an app can add or override one."""

import json
import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from babel.messages.pofile import read_po

from argi_actions import Plan, Planner, UsageError
from argi_actions.language import _catalogs, add_catalog, translate
from argi_actions.language._text import join, moment_text, number_text, text_from_data, text_to_data
from argi_actions.testing import ScriptedClient
from tests.language.catalogs import PLURAL_RULES, as_po, declared

MESSAGES = declared()


@pytest.fixture(autouse=True)
def no_added_catalogs(monkeypatch):
    monkeypatch.setattr(_catalogs, "_added", {})


def question():
    def pay(amount: int): ...

    plan = Planner(ScriptedClient([]), [pay]).bind({"steps": [{"action": "pay", "args": {}}]})
    return Plan.from_json(plan.to_json()).pending_params[0].question


def test_the_english_catalog_is_that_of_the_source():
    shipped = Path(_catalogs.FOLDER, "en.po").read_text(encoding="utf-8")
    assert shipped == as_po("en", MESSAGES, {}), "Run: python -m tests.language.catalogs"


@pytest.mark.parametrize("language", PLURAL_RULES)
def test_every_catalog_has_every_message_with_its_values(language):
    path = Path(_catalogs.FOLDER, f"{language}.po")
    with path.open("rb") as file:
        catalog = read_po(file, abort_invalid=True)
    english = {m.context: list(m.id) if m.pluralizable else [m.id] for m in catalog if m.id}
    assert english == MESSAGES
    entries = _catalogs.read_catalog(path)
    assert MESSAGES.keys() - entries.keys() == set()
    for code, forms in MESSAGES.items():
        assert len(entries[code].forms) == min(len(forms), catalog.num_plurals), code
        for form in entries[code].forms:
            assert _catalogs.fields_in([form]) == _catalogs.fields_in(forms), code
            assert language == "en" or form not in forms or len(form) < 20, code


def test_a_stored_plan_carries_the_code_of_its_question():
    asked = question()
    assert (asked, asked.code) == ("What should I use for amount?", "question.default")
    assert translate(asked, "de-AT") == "Was soll ich für amount verwenden?"
    assert translate(translate(asked, "ja"), None) == translate(asked, "sv") == asked
    assert translate("What should I use for amount?", "de") == "What should I use for amount?"


def test_an_app_rewords_one_sentence_for_one_region():
    add_catalog("de-CH", {"question.default": "Was darf es für {name} sein?"})
    assert translate(question(), "de_CH") == "Was darf es für amount sein?"
    assert translate(question(), "de") == "Was soll ich für amount verwenden?"


def test_an_app_adds_a_language_with_its_own_plural_rule(tmp_path):
    (tmp_path / "pl.po").write_text(
        'msgid ""\nmsgstr ""\n"Plural-Forms: nplurals=3; plural=(n==1 ? 0 : n%10>=2 && n%10<=4 ? 1 : 2);\\n"\n\n'
        'msgctxt "reply.more_choices"\nmsgid "a"\nmsgid_plural "b"\n'
        'msgstr[0] "{count} opcja"\nmsgstr[1] "{count} "\n"opcje"\nmsgstr[2] "{count:,} opcji"\n\n'
        '#, fuzzy\nmsgctxt "question.default"\nmsgid "c"\nmsgstr "Nie wiem"\n',
        encoding="utf-8",
    )
    add_catalog("pl", tmp_path / "pl.po")
    more = [{"text": "", "code": "reply.more_choices", "values": {"count": n}} for n in (1, 3, 15000)]
    assert [translate(text_from_data(text), "pl") for text in more] == [
        "1 opcja",
        "3 opcje",
        "15\xa0000 opcji",
    ]
    assert translate(question(), "pl") == "What should I use for amount?"


@pytest.mark.parametrize(
    ("locale", "catalog", "complaint"),
    [
        ("../de", {}, "language tag"),
        ("de", {"question.dflt": "?"}, "No message has the code 'question.dflt'"),
        ("de", {"question.default": "{nam}?"}, r"no value \{nam\}. It has: name"),
        ("de", "missing.po", "cannot be read"),
        ("de", __file__, "line 1 is not"),
    ],
)
def test_a_faulty_catalog_is_refused_with_the_cause(locale, catalog, complaint):
    with pytest.raises(UsageError, match=complaint):
        add_catalog(locale, catalog)


@pytest.mark.parametrize(
    ("locale", "shown"),
    [
        (None, "1219.905 EUR, 2026-03-05"),
        ("de", "1.219,905\xa0€, 5. März 2026"),
        ("en-US", "€1,219.905, March 5, 2026"),
        ("ja", "€1,219.905、2026年3月5日"),
    ],
)
def test_money_and_dates_are_in_the_users_form_and_never_rounded(locale, shown):
    text = join([number_text(Decimal("1219.905"), currency="EUR"), moment_text("2026-03-05")], ", ")
    stored = text_from_data(json.loads(json.dumps(text_to_data(text))))
    assert translate(stored, locale) == translate(pickle.loads(pickle.dumps(text)), locale) == shown


def test_without_the_extra_sentences_are_translated_and_unclear_numbers_are_not_grounded():
    script = """
import sys
import argi_actions
assert not {"babel", "unicode_rbnf"} & sys.modules.keys()
sys.modules["babel"] = sys.modules["unicode_rbnf"] = None
from argi_actions.language import translate
from argi_actions.plans._words import Words
words = Words(["1.200 oder 2,500 oder 19,90"], "de")
assert [n for n in (1200, 1.2, 2500, 2.5, 19.9) if words.has(n)] == [19.9]
assert translate(words.doubt(1200), "de").startswith("1.200 l")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
