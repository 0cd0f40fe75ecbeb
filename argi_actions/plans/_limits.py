"""How much the library takes. Past a limit it refuses at once, as data."""

from dataclasses import dataclass, fields

from argi_actions._options import require_count


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Give the same limits to a planner and its executor."""

    #: The length of a request.
    request_chars: int = 100_000
    #: The size of a model's reply.
    reply_bytes: int = 1_048_576
    #: The steps of one plan.
    steps: int = 200
    #: The levels of a plan's JSON, the document's own included.
    nesting: int = 32
    #: The items of one `for_each`.
    items: int = 1_000
    #: The look-ups of one planning attempt.
    lookups: int = 8
    #: The look-ups of one program.
    program_lookups: int = 500
    #: The look-ups of a program that run at the same time.
    parallel_lookups: int = 8
    #: The steps of evaluating one program.
    program_steps: int = 200_000
    #: The characters and items of one value in a program.
    value_size: int = 1_000_000
    #: The picks of one program.
    picks: int = 50
    #: The estimated size of a prompt. None sets no limit.
    prompt_tokens: int | None = None
    #: The size of one step's stored result.
    result_bytes: int = 8_388_608

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None or field.name != "prompt_tokens":
                require_count(f"The limit {field.name}", value)
