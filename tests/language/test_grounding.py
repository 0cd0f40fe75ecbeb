"""Which numbers, days and times count as the user's own, by locale."""

import random
from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AwareDatetime
from unicode_rbnf import RbnfEngine

from argi_actions import ActionContext, Param, Planner
from argi_actions.plans._words import Words
from argi_actions.testing import ScriptedClient

WEDNESDAY = datetime(2026, 3, 4, 10, 0)


def grounded(kind, values, said, locale, timezone="Europe/Berlin", now=WEDNESDAY):
    def take(value): ...

    take.__annotations__ = {"value": Annotated[kind, Param(grounded=True)]}
    planner, context = (
        Planner(ScriptedClient([]), [take]),
        ActionContext(locale=locale, timezone=timezone, now=now),
    )
    documents = {
        value: {"steps": [{"action": "take", "args": {"value": value}}]} for value in values if value
    }
    return [
        v for v, d in documents.items() if planner.bind(d, request=said, context=context).status == "READY"
    ]


@pytest.mark.parametrize(
    ("locale", "said", "right", "wrong"),
    [
        ("de", "erstatte 19,90 €", "19.90", "19 90 1990"),
        ("de", "1.200 Euro", "1200", "1.2 1.200 200"),
        ("de", "1,200 kg", "1.2", "1200"),
        ("en-US", "1,200 and no more", "1200", "1.2"),
        ("en-US", "1.200 kg", "1.2", "1200"),
        ("es-MX", "1,200 pesos", "1200", "1.2"),
        ("de-CH", "1,200", None, "1200 1.2"),
        (None, "1.200", None, "1200 1.2"),
        ("de", "neunzehn Euro neunzig", "19.9", "19 90"),
        ("de", "zweitausendvierhundertdreiundzwanzig", "2423", "2000 23 3"),
        ("de", "zweieinhalb Millionen", "2500000", "2 2.5 1000000"),
        ("de", "zwischen zwei und zwanzig", "20", "22"),
        ("fr", "quatre-vingt-dix-sept", "97", "4 80 17 7"),
        ("fr", "au moins cinq", "5", "-5"),
        ("fr", "1 200,50 €", "1200.5", "200.5 1"),
        ("es", "menos treinta y dos", "-32", "32 30 2"),
        ("pt", "dois quartos", "2", "0.5"),
        ("it", "trecentottanta", "380", "300 80"),
        ("nl", "tweeënveertig", "42", "2 40"),
        ("ru", "две тысячи триста", "2300", "2000 300"),
        ("ja", "三万五千円を返金", "35000", "3 30000 5000"),
        ("ja", "1万2千円", "12000", "1 10000 2000"),
        ("ja", "千葉へ一緒に", None, "1000 1"),
        ("zh", "退三万五", "35000", "30005 5"),
        ("zh", "一百零五点三元", "105.3", "105 100 3"),
        ("zh", "十多万", None, "10 100000"),
        ("ar", "ادفع ٢٥٠", "250", "25"),
        ("en", "refund half", None, "0.5"),
    ],
)
def test_a_number_is_read_whole_in_the_users_form(locale, said, right, wrong):
    assert grounded(Decimal, [right, *wrong.split()], said, locale) == ([right] if right else [])


@pytest.mark.parametrize("language", ["en", "de", "es", "fr", "it", "nl", "pt", "ja", "zh"])
def test_a_spelled_number_grounds_itself_and_no_piece(language):
    engine, chance = RbnfEngine.for_language(language), random.Random(1)
    for number in (chance.randrange(10 ** chance.randrange(2, 9)) for _ in range(60)):
        spelled = engine.format_number(number, ruleset_names=["spellout-numbering"]).text
        pieces = {number, number + 1, number % 10, number % 100, number % 1000, number // 1000}
        assert list(filter(Words([spelled], language).has, pieces)) == [number], spelled


def test_a_code_keeps_its_leading_zero():
    assert grounded(str, ["01234", "1234"], "postcode 1234", None) == ["1234"]


@pytest.mark.parametrize(
    ("locale", "said", "right", "wrong"),
    [
        (None, "tomorrow", "2026-03-05", "2026-03-04"),
        (None, "the day after tomorrow", "2026-03-06", "2026-03-05"),
        (None, "two weeks from Friday", "2026-03-20", "2026-03-06 2026-03-18"),
        (None, "for 3 days from the 10th", "2026-03-10", "2026-03-13"),
        (None, "on Monday", "2026-03-09", "2026-03-02 2026-03-16"),
        (None, "I paid on Monday", "2026-03-02", "2026-02-23"),
        (None, "Monday 6 March 2026", None, "2026-03-06 2026-03-09"),
        (None, "03/04/2026", None, "2026-03-04 2026-04-03"),
        (None, "13/04/2026", "2026-04-13", ""),
        (None, "ticket A-12-05-2026", None, "2026-05-12 2026-12-05"),
        ("en-US", "03/04/2026", "2026-03-04", "2026-04-03"),
        ("en-GB", "03/04/2026", "2026-04-03", "2026-03-04"),
        ("de", "am 3.4.", "2026-04-03", "2026-03-04 2027-04-03"),
        ("de", "Guten Morgen, übermorgen bitte", "2026-03-06", "2026-03-05"),
        ("de", "Freitag Morgen", "2026-03-06", "2026-03-05"),
        ("de", "morgen in einer Woche", "2026-03-12", "2026-03-05 2026-03-11"),
        ("de", "heute vor zwei Wochen", "2026-02-18", "2026-03-04"),
        ("de", "heute in zwei Stunden", "2026-03-04", "2026-03-06"),
        ("de", "hin morgen, in einer Woche zurück", "2026-03-05", "2026-03-12"),
        ("fr", "vendredi en huit", "2026-03-13", "2026-03-06"),
        ("fr", "demain en quinze", "2026-03-19", "2026-03-05"),
        ("de", "vor drei Tagen", "2026-03-01", "2026-03-07"),
        ("de", "am zweiten Mai", "2026-05-02", "2025-05-02"),
        ("fr", "le 1er avril", "2026-04-01", ""),
        ("fr", "après-demain", "2026-03-06", "2026-03-05"),
        ("es", "el viernes por la mañana", "2026-03-06", "2026-03-05"),
        ("pt", "daqui a duas semanas", "2026-03-18", ""),
        ("it", "tre giorni fa", "2026-03-01", "2026-03-07"),
        ("nl", "volgende week vrijdag", "2026-03-13", "2026-03-06"),
        ("sv", "den 5 maj 2026", "2026-05-05", ""),
        ("ja", "来週の金曜日", "2026-03-13", "2026-03-06"),
        ("ja", "3日後", "2026-03-07", "2026-04-03"),
        ("zh", "下周三", "2026-03-11", "2026-03-04"),
        ("zh", "二〇二七年五月十二日", "2027-05-12", "2026-05-12"),
    ],
)
def test_a_day_is_counted_from_the_users_today(locale, said, right, wrong):
    assert grounded(date, [right, *wrong.split()], said, locale) == ([right] if right else [])


@pytest.mark.parametrize(
    ("locale", "said", "right", "wrong"),
    [
        (None, "half past three in the afternoon", "15:30", "03:30 15:00"),
        (None, "at 3 pm UTC", None, "15:00"),
        (None, "for 2h", None, "02:00"),
        ("de", "um halb acht abends", "19:30", "20:30 20:00 07:30"),
        ("de", "14 Uhr 30", "14:30", "14:00"),
        ("fr", "à 18h45", "18:45", "18:00"),
        ("es", "a las dos y media de la tarde", "14:30", "02:00 14:00"),
        ("it", "alle sette meno un quarto di sera", "18:45", "19:00"),
        ("ja", "午後3時半に", "15:30", "03:30 15:00"),
        ("ja", "3時間", None, "03:00"),
        ("zh", "晚上八点十五分", "20:15", "08:15 20:00"),
    ],
)
def test_a_time_of_day(locale, said, right, wrong):
    assert grounded(time, [right, *wrong.split()], said, locale) == ([right] if right else [])


def test_no_number_or_date_spans_two_turns():
    words = Words(["twenty", "two", "May I ask"], None, WEDNESDAY)
    assert list(filter(words.has, [20, 2, 22, "2026-05-02"])) == [20, 2]


def test_yesterday_is_the_users_and_not_the_servers():
    now = datetime.fromisoformat("2026-03-04T23:30:00+00:00")
    days = ["2026-03-03", "2026-03-04"]
    assert grounded(date, days, "yesterday", None, "Asia/Tokyo", now) == ["2026-03-04"]
    assert grounded(date, days, "yesterday", None, "America/Lima", now) == ["2026-03-03"]


@pytest.mark.parametrize(
    ("said", "right", "wrong"),
    [
        ("morgen um 15 Uhr", ["2026-03-05T15:00:00+01:00", "2026-03-05T14:00:00Z"], ["2026-03-05T15:00:00Z"]),
        ("in zwei Stunden", ["2026-03-04T12:00:00+01:00"], ["2026-03-04T12:00:00Z"]),
        ("am 25.10. um 2:30", [], ["2026-10-25T02:30:00+01:00", "2026-10-25T02:30:00+02:00"]),
    ],
)
def test_an_instant_is_on_the_users_clock(said, right, wrong):
    assert grounded(AwareDatetime, [*right, *wrong], said, "de") == right


def test_any_mix_of_number_and_date_words_is_read_without_an_error():
    parts = "1 0 31 2026 1,5 3.4. 1/2 - , in vor a and point half hundred k the next day May Friday from 十 万 点 零 分の 日 月 後 時 und halb".split()  # noqa: SIM905, E501
    chance = random.Random(2)
    for _ in range(400):
        text = chance.choice([" ", ""]).join(chance.choices(parts, k=chance.randrange(1, 9)))
        words = Words([text], chance.choice([None, "de", "ja", "zh"]), WEDNESDAY)
        assert not any(map(words.has, [987.654, "1871-01-18", "1871-01-18T04:44:44", "04:44:44", "zzz"])), (
            text
        )
