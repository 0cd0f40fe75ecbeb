"""A report for a terminal. Every string goes through `_text`, so none is markup or a control code."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from argi_actions._text import printable
from argi_actions.evals import _wording as wording
from argi_actions.evals._findings import Findings
from argi_actions.evals._scores import Score, Verdict
from argi_actions.evals._tiers import THEN

_MOST_FAILURES = 10
_LONGEST_LINE = 500
_MODELS_ACROSS = 4
_MARKS = {">": "", "-": "green", "+": "red", "?": "yellow", " ": "dim"}


def drawn(report: Findings) -> Group:
    return Group(*_parts(report))


def as_text(report: Findings) -> str:
    Console(file=(out := io.StringIO()), width=110, color_system=None).print(drawn(report))
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())


def _text(words: str, style: str = "") -> Text:
    cut = words if len(words) <= _LONGEST_LINE else f"{words[:_LONGEST_LINE]}..."
    return Text(printable(cut), style, overflow="fold")


def _parts(report: Findings) -> Iterator[RenderableType]:
    # Failures come first, so that the figures are what is left on the screen.
    if report.failures:
        yield Text.assemble(
            ("Failures", "bold"), "  ", ("- expected", "green"), "  ", ("+ planned", "red"), "\n"
        )
    for score in report.scores:
        yield from _failures(score)
    yield _text(f"{report.app}: {wording.size(report)}", "bold")
    for at in range(0, len(report.scores), _MODELS_ACROSS):
        columns = {score.model: wording.figures(score) for score in report.scores[at : at + _MODELS_ACROSS]}
        names = next(iter(columns.values()))
        yield _Figures({name: {model: column[name] for model, column in columns.items()} for name in names})
    yield _text(wording.INTERVALS, "dim")
    if orders := report.tier_orders:
        yield from (Text(), _text(wording.advice(report), "bold"))
        yield _Figures(
            {wording.order_name(s): wording.order_figures(s, report) for s in orders}, "Tier order"
        )
        if several := next((score for score in orders if THEN in score.model), None):
            yield _text(wording.ESTIMATED.format(several.model), "dim")
    yield from (_text(note, "yellow") for note in wording.notes(report))


def _failures(score: Score) -> Iterator[RenderableType]:
    failures = wording.failures(score)
    for failure in failures[:_MOST_FAILURES]:
        case, colour = failure.case, "bold red" if failure.verdict is Verdict.WRONG_READY else "bold yellow"
        heading = [_text(wording.VERDICTS[failure.verdict], colour), _text(score.model, "bold")]
        yield Text("  ").join(
            [*heading, *(_text(part, "dim") for part in (failure.times, failure.place) if part)]
        )
        lines = Table.grid(padding=(0, 1))
        lines.add_column(no_wrap=True, min_width=3)
        lines.add_column(overflow="fold")
        for line in [*(f"> {turn}" for turn in case.turns), *failure.diff]:
            lines.add_row(_text(f"  {line[0]}", _MARKS[line[0]]), _text(line[2:], _MARKS[line[0]]))
        yield from (lines, Text())
    if len(failures) > _MOST_FAILURES:
        more = len(failures) - _MOST_FAILURES
        yield from (
            _text(f"... and {more:,} more of {score.model}. --html and --json have them all."),
            Text(),
        )


@dataclass
class _Figures:
    """A table whose intervals go under their figures where they do not fit beside them."""

    rows: Mapping[str, Mapping[str, wording.Figure]]
    corner: str = ""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        wide = self._table(beside=True)
        fits = console.measure(wide, options=options.update_width(1000)).maximum <= options.max_width
        yield from (Text(), wide if fits else self._table(beside=False), Text())

    def _table(self, beside: bool) -> Table:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="bold")
        table.add_column(self.corner, overflow="fold")
        names = next(iter(self.rows.values()))
        widths = {name: max(len(row[name].value) for row in self.rows.values()) for name in names}
        for name in names:
            table.add_column(_text(name), overflow="fold", justify="left" if beside else "right")
        for label, row in self.rows.items():
            cells = [
                Text.assemble(
                    value.rjust(widths[name]),
                    (interval and (f" ({interval})" if beside else f"\n{interval}"), "dim"),
                )
                for name, (value, interval) in row.items()
            ]
            table.add_row(_text(label), *cells)
        return table
