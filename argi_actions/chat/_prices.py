"""What a model's tokens cost."""

import math
from dataclasses import dataclass

from argi_actions.chat._messages import Usage
from argi_actions.errors import UsageError


@dataclass(frozen=True)
class Price:
    """The cost of a million tokens, in any one currency. Without `cached`, those cost as other input does."""

    input: float
    output: float
    cached: float | None = None

    def __post_init__(self) -> None:
        for amount in (self.input, self.output, self.cached or 0):
            if not isinstance(amount, int | float) or not 0 <= amount < math.inf:
                raise UsageError(f"A price is a number, 0 or more, not {amount!r}.")

    def of(self, usage: Usage) -> float:
        """What these tokens cost."""
        cached = usage.cached_tokens * (self.input if self.cached is None else self.cached)
        fresh = (usage.input_tokens - usage.cached_tokens) * self.input
        return (fresh + cached + usage.output_tokens * self.output) / 1e6
