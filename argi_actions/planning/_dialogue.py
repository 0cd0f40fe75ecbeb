"""What a conversation passes to the planner."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from argi_actions.chat import File, Message
from argi_actions.plans import Plan


@dataclass
class Dialogue:
    """What a conversation knows, for planning its next turn.

    - `history`: the earlier messages.
    - `open_plans`: the plans that have not run. The current one comes first.
    - `task_turns`: what the user said for each open plan, by plan id. These words count as the user's only
      if that plan is the one revised.
    - `loose_turns`: the user's earlier words that count for any plan.
    - `results`: the results that `from_result` may name.
    - `notes`: anything else for the model. It goes into the prompt as quoted data.
    - `found_tools`: the names that stay in a shortlist. The planner adds those that a search finds.
    - `untrusted`: the ids of the `results` that outsiders can write.
    - `files`: the files of earlier messages that the model should still see.
    - `was_told`: says whether a reply in the transcript holds these words. None outside a conversation.
    - `overtaken`: by the id of an open plan, the context keys that a later plan has given by running.
    """

    history: Sequence[Message] = ()
    open_plans: Sequence[Plan] = ()
    task_turns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    loose_turns: Sequence[str] = ()
    results: Mapping[str, Any] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    found_tools: list[str] = field(default_factory=list)
    untrusted: Collection[str] = ()
    files: Sequence[File] = ()
    was_told: Callable[[str], bool] | None = None
    overtaken: Mapping[str, Collection[str]] = field(default_factory=dict)
