"""A report as one page. Text becomes markup only by way of `_tag`, which escapes it."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from importlib.resources import files

from argi_actions._text import printable
from argi_actions.evals import _wording as wording
from argi_actions.evals._findings import Findings
from argi_actions.evals._scores import Score, Trial, Verdict
from argi_actions.evals._tiers import THEN

_MARKS = {"-": "expected", "+": "planned", "?": "why", " ": "same"}
_HEAD = (
    '<!doctype html><html lang="en"><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)


class _Markup(str):
    __slots__ = ()


def _tag(name: str, *children: str, **attributes: str) -> _Markup:
    """`name` may have classes, as in "p.note"."""
    name, *classes = name.split(".")
    attributes |= {"class": " ".join(classes)}
    written = "".join(f' {key}="{escape(printable(value))}"' for key, value in attributes.items() if value)
    inner = "".join(child if isinstance(child, _Markup) else escape(printable(child)) for child in children)
    return _Markup(f"<{name}{written}>{inner}</{name}>")


def page(report: Findings) -> str:
    style = _Markup(files("argi_actions.evals").joinpath("report.css").read_text(encoding="utf-8"))
    title = _tag("title", f"{report.app}: evaluation")
    return f"{_HEAD}{title}{_tag('style', style)}{_tag('main', *_sections(report))}</html>\n"


def _sections(report: Findings) -> Iterator[str]:
    yield _tag(
        "header", _tag("p.kind", "Evaluation"), _tag("h1", report.app), _tag("p.faint", wording.size(report))
    )
    if advice := wording.advice(report):
        yield _tag("p.advice", advice)
    yield from (_tag("p.note", note) for note in wording.notes(report))
    yield _tag("h2", "Models")
    yield _table("Model", report.scores, [wording.figures(score) for score in report.scores])
    seen = [verdict for verdict in reversed(Verdict) if any(s.count(verdict) for s in report.scores)]
    yield _tag("p.legend", *(_tag(f"span.key.{verdict}", wording.VERDICTS[verdict]) for verdict in seen))
    yield _tag("p.faint", wording.INTERVALS)
    if orders := report.tier_orders:
        yield _tag("h2", "Tier orders")
        yield _table(
            "The best, then cheaper ones", orders, [wording.order_figures(s, report) for s in orders]
        )
        if several := next((score for score in orders if THEN in score.model), None):
            yield _tag("p.faint", wording.ESTIMATED.format(several.model))
    yield _tag("h2", "Failures")
    if not report.failures:
        yield _tag("p.faint", "None: every plan is as expected.")
    for score in report.scores:
        if failures := wording.failures(score):
            count = _tag("span.faint", f" {wording.counted(len(failures), 'failure')}")
            cards = map(_failure, failures)
            yield _tag(
                "details", _tag("summary", score.model, count), *cards, open="open" * (len(failures) <= 20)
            )
    yield _tag("h2", "Cases")
    rows = zip(*(score.by_case for score in report.scores), strict=True)
    yield _grid(["Case", *(score.model for score in report.scores)], list(map(_case_row, rows)), "cases")


def _grid(headings: Sequence[str], rows: Sequence[str], kind: str) -> str:
    head = _tag("thead", _tag("tr", *(_tag("th", heading, scope="col") for heading in headings)))
    return _tag("div.scroll", _tag(f"table.{kind}", head, _tag("tbody", *rows)), tabindex="0")


def _table(corner: str, scores: Sequence[Score], figures: Sequence[Mapping[str, wording.Figure]]) -> str:
    rows = [
        _tag(
            "tr",
            _tag("th", wording.order_name(score), _bar(score), scope="row"),
            *(_tag("td", figure.value, _tag("small", figure.interval)) for figure in row.values()),
        )
        for score, row in zip(scores, figures, strict=True)
    ]
    return _grid([corner, *figures[0]], rows, "figures")


def _bar(score: Score) -> str:
    parts = [
        _tag(f"span.{verdict}", style=f"flex:{count}", title=f"{wording.VERDICTS[verdict]}: {count}")
        for verdict in reversed(Verdict)
        if (count := score.count(verdict))
    ]
    return _tag("span.bar", *parts)


def _failure(failure: wording.Failure) -> str:
    badge = _tag(f"span.badge.{failure.verdict}", wording.VERDICTS[failure.verdict])
    lines = [
        _tag(
            f"div.{_MARKS[line[0]]}",
            _tag("span", _MARKS[line[0]] * (line[0] in "+-")),
            _tag("code", line[2:]),
        )
        for line in failure.diff
    ]
    return _tag(
        "article",
        _tag("p.about", badge, _tag("span", failure.times), _tag("span.place", failure.place)),
        _tag("p.said", *(_tag("q", turn) for turn in failure.case.turns)),
        _tag("div.diff", *lines),
    )


def _case_row(by_model: Sequence[Sequence[Trial]]) -> str:
    cells = []
    for trials in by_model:
        verdicts = [trial.verdict for trial in trials]
        badges = [
            _tag(f"span.badge.{v}", wording.VERDICTS[v], f" ×{verdicts.count(v)}" * (len(set(verdicts)) > 1))
            for v in reversed(Verdict)
            if v in verdicts
        ]
        cells.append(_tag("td", *badges))
    return _tag("tr", _tag("th", by_model[0][0].case.id, scope="row"), *cells)
