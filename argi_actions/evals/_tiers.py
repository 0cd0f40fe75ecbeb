"""Which order of tiers the trials support, worked out from them with no more model calls."""

import dataclasses
import itertools
from collections.abc import Sequence

from argi_actions.chat import Usage
from argi_actions.evals._scores import Score, Trial, Verdict

THEN = "+"
_MOST_TIERS = 3


def tier_orders(scores: Sequence[Score]) -> list[Score]:
    """The best order first, and then each that is cheaper than all the better ones.

    Better is more exact plans, and then fewer wrong yet READY. Without every price, tokens stand for cost.
    """
    alone = [score for score in scores if THEN not in score.model and not score.is_baseline]
    if len(alone) < 2:
        return []
    priced = all_priced(scores)

    def spent(score: Score) -> float:
        return round(sum((t.cost or 0) if priced else t.usage.total_tokens for t in score.trials), 12)

    def rank(score: Score) -> tuple[float, ...]:
        quality = -score.count(Verdict.EXACT), score.count(Verdict.WRONG_READY)
        return *quality, spent(score), score.model.count(THEN), sum(trial.seconds for trial in score.trials)

    orders = (order for size in range(1, _MOST_TIERS + 1) for order in itertools.permutations(alone, size))
    kept: list[Score] = []
    for score in sorted(map(_in_turn, orders), key=rank):
        if score.count(Verdict.EXACT) and (not kept or spent(score) < spent(kept[-1])):
            kept.append(score)
    return kept


def all_priced(scores: Sequence[Score]) -> bool:
    return all(trial.cost is not None for score in scores for trial in score.trials)


def _in_turn(order: Sequence[Score]) -> Score:
    trials = [_escalated(each) for each in zip(*(score.trials for score in order), strict=True)]
    return Score(THEN.join(score.model for score in order), trials)


def _escalated(trials: Sequence[Trial]) -> Trial:
    """A wrong plan that binds is never handed on, so a careless first tier spoils the order."""
    last = next((at for at, trial in enumerate(trials) if not trial.handed_on), len(trials) - 1)
    if last == 0:
        return trials[0]
    used = trials[: last + 1]
    return dataclasses.replace(
        used[-1],
        attempts=sum(trial.attempts for trial in used),
        usage=sum((trial.usage for trial in used), Usage()),
        cost=None if any(trial.cost is None for trial in used) else sum(trial.cost or 0 for trial in used),
        seconds=sum(trial.seconds for trial in used),
    )
