"""`Report`: an evaluation's result, as data and in each form for people."""

import json
from dataclasses import asdict
from typing import Any

from argi_actions.evals._findings import Findings
from argi_actions.evals._html import page
from argi_actions.evals._scores import Score, Trial, Verdict
from argi_actions.evals._terminal import as_text, drawn
from argi_actions.evals._tiers import THEN

FORMAT = 1


class Report(Findings):
    """An evaluation's figures. Print it, or write it as JSON or as a page.

    Intervals are at 95%: Wilson's for shares, and Student's for means. They count each case once, because its
    repeats are not independent. Tier orders are estimated from the same trials, so confirm one on other
    cases.

    The JSON has `format` 1. Each of its `models` has `exact`, `wrong_ready`, `needless_questions`,
    `attempts`, `tokens`, `cost` and `seconds`, each with `value`, `low` and `high`. It also has `baseline`,
    `seconds_p50`, `seconds_p95`, `verdicts` and `trials`. Each of `tier_orders` has `models` and the same
    figures.
    """

    def to_json(self) -> str:
        """Every figure and every trial."""
        data = {
            "format": FORMAT,
            "app": self.app,
            "cases": len(self.scores[0].by_case),
            "repeats": len(self.scores[0].by_case[0]),
            "notes": list(self.notes),
            "models": [
                {
                    "model": score.model,
                    "baseline": score.is_baseline,
                    **_figures(score),
                    "trials": list(map(_trial, score.trials)),
                }
                for score in self.scores
            ],
            "tier_orders": [{"models": s.model.split(THEN), **_figures(s)} for s in self.tier_orders],
        }
        return json.dumps(data)

    def to_html(self) -> str:
        """One page that needs no other file, and has no script."""
        return page(self)

    def __rich__(self) -> Any:
        return drawn(self)

    def __str__(self) -> str:
        return as_text(self)

    def __repr__(self) -> str:
        return f"Report({', '.join(f'{s.model}: {s.exact.value:.0%} exact' for s in self.scores)})"


def _figures(score: Score) -> dict[str, Any]:
    names = ("exact", "wrong_ready", "needless_questions", "attempts", "tokens", "cost", "seconds")
    return {
        **{name: (estimate := getattr(score, name)) and asdict(estimate) for name in names},
        "seconds_p50": score.seconds_within(0.5),
        "seconds_p95": score.seconds_within(0.95),
        "verdicts": {verdict.value: score.count(verdict) for verdict in Verdict},
    }


def _trial(trial: Trial) -> dict[str, Any]:
    plain = ("repeat", "verdict", "diff", "handed_on", "attempts", "cost", "seconds")
    return {
        "case": trial.case.id,
        "where": trial.case.where,
        "turns": trial.case.turns,
        **{name: getattr(trial, name) for name in plain},
        "usage": asdict(trial.usage),
        "plan": trial.plan.to_dict(),
    }
