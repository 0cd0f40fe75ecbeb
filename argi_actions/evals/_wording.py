"""What the terminal and the HTML report both say."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from argi_actions.evals._cases import Case
from argi_actions.evals._findings import Findings
from argi_actions.evals._scores import Estimate, Score, Verdict
from argi_actions.evals._tiers import THEN, all_priced

VERDICTS = {
    Verdict.WRONG_READY: "wrong yet READY",
    Verdict.NEEDLESS_QUESTION: "needless question",
    Verdict.WRONG_PENDING: "wrong and PENDING",
    Verdict.DECLINED: "declined",
    Verdict.INVALID: "invalid plan",
    Verdict.MODEL_FAILED: "no reply",
    Verdict.EXACT: "exact",
}
INTERVALS = "Ranges are 95% confidence intervals. Attempts, tokens and latency are means for one case."
ESTIMATED = "Worked out from the trials above, with no more calls. To measure an order, run: --model {}"


class Figure(NamedTuple):
    value: str
    interval: str = ""


class Failure(NamedTuple):
    """The trials of one case and one model that went wrong in the same way."""

    case: Case
    verdict: Verdict
    diff: Sequence[str]
    times: str

    @property
    def place(self) -> str:
        named = self.case.id != " / ".join(self.case.turns)
        return ", ".join(filter(None, [self.case.id * named, os.path.basename(self.case.where)]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def size(report: Findings) -> str:
    cases = report.scores[0].by_case
    repeats = f", {len(cases[0])} times each" if len(cases[0]) > 1 else ""
    return f"{counted(len(cases), 'case')}{repeats}, on {counted(len(report.scores), 'model')}"


def percent(share: float) -> str:
    """Never 0% or 100% unless it is."""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}".replace(".0%", "%")


def figures(score: Score) -> dict[str, Figure]:
    others = len(score.trials) - sum(
        map(score.count, (Verdict.EXACT, Verdict.WRONG_READY, Verdict.NEEDLESS_QUESTION))
    )
    return {
        "Exact plans": _share(score.exact),
        "Wrong yet READY": _share(score.wrong_ready),
        "Needless questions": _share(score.needless_questions),
        "Other failures": Figure(percent(others / len(score.trials))),
        "Attempts": _figure(score.attempts, 2),
        "Tokens": _figure(score.tokens, 0),
        "Cost of 1,000 cases": _thousand(score.cost) if score.cost else Figure("no price"),
        "Latency, s": _figure(score.seconds, 2),
        "Latency p95, s": Figure(f"{score.seconds_within(0.95):.2f}"),
    }


def order_figures(score: Score, report: Findings) -> dict[str, Figure]:
    spent = "Cost of 1,000 cases" if all_priced(report.scores) else "Tokens"
    shown = ("Exact plans", "Wrong yet READY", spent, "Latency, s")
    return {name: figure for name, figure in figures(score).items() if name in shown}


def order_name(score: Score) -> str:
    return score.model.replace(THEN, ", then ")


def advice(report: Findings) -> str:
    """The answer to "which should I use?", if several models were compared."""
    if not report.tier_orders:
        return ""
    best, *cheaper = report.tier_orders
    measure = "cheapest" if all_priced(report.scores) else "lightest in tokens"
    close = [score for score in cheaper if score.exact.high >= best.exact.low]
    doubt = f" Its lead over {order_name(close[-1])} may be chance: more cases would tell." if close else ""
    return (
        f"The figures support {order_name(best)}{' alone' * (THEN not in best.model)}: the {measure} "
        f"of the orders that plan the most cases exactly ({percent(best.exact.value)}).{doubt}"
    )


def notes(report: Findings) -> list[str]:
    outages = [
        f"{score.model} gave no reply in {lost:,} of {counted(len(score.trials), 'trial')}, which count as failures."
        for score in report.scores
        if (lost := score.count(Verdict.MODEL_FAILED))
    ]
    return [*outages, *report.notes]


def failures(score: Score) -> list[Failure]:
    """The gravest first. An outage is told once, however many cases it hit."""
    found, outages = [], set()
    for trials in score.by_case:
        alike = Counter((t.verdict, tuple(t.diff)) for t in trials if t.verdict is not Verdict.EXACT)
        for (verdict, diff), times in alike.items():
            if diff not in outages:
                often = f"{times} of {len(trials)}" if len(trials) > 1 else ""
                found.append(Failure(trials[0].case, verdict, diff, often))
            if verdict is Verdict.MODEL_FAILED:
                outages.add(diff)
    return sorted(found, key=lambda failure: list(Verdict).index(failure.verdict))


def _share(estimate: Estimate) -> Figure:
    digits = 0 if estimate.high - estimate.low > 0.1 else 1
    return Figure(percent(estimate.value), f"{100 * estimate.low:.{digits}f}-{estimate.high:.{digits}%}")


def _figure(estimate: Estimate, digits: int) -> Figure:
    value, low, high = (f"{number:,.{digits}f}" for number in (estimate.value, estimate.low, estimate.high))
    return Figure(value, f"{low}-{high}" if low != high else "")


def _thousand(cost: Estimate) -> Figure:
    scaled = Estimate(1000 * cost.value, 1000 * cost.low, 1000 * cost.high)
    return _figure(scaled, 4 if 0 < scaled.value < 0.01 else 2)
