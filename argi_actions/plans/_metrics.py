"""What planning cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from argi_actions.chat import Usage


class AttemptOutcome(StrEnum):
    """How one try by one model ended."""

    SUCCESS = "SUCCESS"
    PARSE_FAILED = "PARSE_FAILED"
    VALIDATION_FAILED = "VALIDATION_FAILED"
    MODEL_FAILED = "MODEL_FAILED"
    ABSTAINED = "ABSTAINED"


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try by one model. `tier` counts from 0, `attempt` from 1 within it, and `duration` is in seconds."""

    model: str
    tier: int
    attempt: int
    outcome: AttemptOutcome
    #: What was wrong, unless it succeeded.
    error: str | None = None
    duration: float = 0.0
    #: The tokens that it took.
    usage: Usage = Usage()


@dataclass(frozen=True, slots=True)
class PlanMetrics:
    """`attempts` lists every try, and `prompt_tokens` estimates the size of each part of the prompt."""

    attempts: tuple[Attempt, ...] = ()
    prompt_tokens: Mapping[str, int] = field(default_factory=dict)

    @property
    def total_attempts(self) -> int:
        """The number of tries, over all tiers."""
        return len(self.attempts)

    @property
    def successful_model(self) -> str | None:
        """The model whose plan was accepted, if any."""
        return next((a.model for a in self.attempts if a.outcome is AttemptOutcome.SUCCESS), None)

    @property
    def usage(self) -> Usage:
        """The tokens of all tries together."""
        return sum((attempt.usage for attempt in self.attempts), Usage())
