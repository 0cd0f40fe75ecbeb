"""What an evaluation found, before it is put in any form."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from argi_actions.evals._scores import Score, Trial, Verdict
from argi_actions.evals._tiers import tier_orders


@dataclass(frozen=True, repr=False)
class Findings:
    """`scores` has one for each model, in the order given. `notes` are shown with the figures."""

    app: str
    scores: Sequence[Score]
    notes: Sequence[str] = ()

    @functools.cached_property
    def tier_orders(self) -> list[Score]:
        """Estimates for the best order of the models as tiers, and then for cheaper ones that do worse."""
        return tier_orders(self.scores)

    @property
    def failures(self) -> list[Trial]:
        """Every trial that was not exact."""
        return [t for score in self.scores for t in score.trials if t.verdict is not Verdict.EXACT]
