"""One try at a case, and the figures that many tries add up to."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from argi_actions.chat import Usage
from argi_actions.evals._cases import Case
from argi_actions.plans import Plan

_Z = 1.96
_T_FOR_FEW = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78}


class Verdict(StrEnum):
    """From the gravest to the best."""

    WRONG_READY = "wrong_ready"
    NEEDLESS_QUESTION = "needless_question"
    WRONG_PENDING = "wrong_pending"
    DECLINED = "declined"
    INVALID = "invalid"
    MODEL_FAILED = "model_failed"
    EXACT = "exact"


@dataclass(frozen=True)
class Trial:
    """One model on one case, once. The figures cover every turn, and `plan` is the last turn's.

    `handed_on` says that a planner would have gone to its next tier. `cost` is None without a price.
    """

    case: Case
    repeat: int
    plan: Plan
    verdict: Verdict
    diff: Sequence[str]
    handed_on: bool
    attempts: int
    usage: Usage
    cost: float | None
    seconds: float


@dataclass(frozen=True)
class Estimate:
    """A figure, and its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Score:
    """A model's figures: shares of the trials, and means for one case.

    Repeats of a case are not independent, so intervals count each case once.
    """

    model: str
    trials: Sequence[Trial]
    #: Whether these are the figures of plain tool calling.
    is_baseline: bool = False

    @property
    def exact(self) -> Estimate:
        return self.share(Verdict.EXACT)

    @property
    def wrong_ready(self) -> Estimate:
        return self.share(Verdict.WRONG_READY)

    @property
    def needless_questions(self) -> Estimate:
        return self.share(Verdict.NEEDLESS_QUESTION)

    @property
    def attempts(self) -> Estimate:
        return self._mean(lambda trial: trial.attempts)

    @property
    def tokens(self) -> Estimate:
        return self._mean(lambda trial: trial.usage.total_tokens)

    @property
    def cost(self) -> Estimate | None:
        priced = all(trial.cost is not None for trial in self.trials)
        return self._mean(lambda trial: trial.cost or 0) if priced else None

    @property
    def seconds(self) -> Estimate:
        return self._mean(lambda trial: trial.seconds)

    @property
    def by_case(self) -> list[Sequence[Trial]]:
        repeats = max(trial.repeat for trial in self.trials)
        return [self.trials[at : at + repeats] for at in range(0, len(self.trials), repeats)]

    def seconds_within(self, share: float) -> float:
        """The time within which this share of the trials ended."""
        return sorted(trial.seconds for trial in self.trials)[math.ceil(share * len(self.trials)) - 1]

    def count(self, verdict: Verdict) -> int:
        return sum(trial.verdict is verdict for trial in self.trials)

    def share(self, verdict: Verdict) -> Estimate:
        """With Wilson's interval, which stays honest at 0% and 100%."""
        share, cases = self.count(verdict) / len(self.trials), len(self.by_case)
        centre = share + _Z**2 / (2 * cases)
        reach = _Z * math.sqrt(share * (1 - share) / cases + _Z**2 / (4 * cases**2))
        scale = 1 + _Z**2 / cases
        low, high = (centre - reach) / scale, (centre + reach) / scale
        return Estimate(share, min(max(low, 0.0), share), max(min(high, 1.0), share))

    def _mean(self, of: Callable[[Trial], float]) -> Estimate:
        """With Student's interval. One case has no spread to tell it from."""
        values = [statistics.fmean(map(of, trials)) for trials in self.by_case]
        mean, freedom = statistics.fmean(values), len(values) - 1
        if not freedom:
            return Estimate(mean, mean, mean)
        t = _T_FOR_FEW.get(freedom, _Z + 2.37 / freedom + 3.3 / freedom**2)
        reach = t * statistics.stdev(values) / math.sqrt(len(values))
        return Estimate(mean, max(mean - reach, 0.0), mean + reach)
