"""The library's own words to a model, which are kept as files in `prompts/`."""

import functools
import os

from argi_actions.tools import ActionContext

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@functools.cache
def template(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), "prompts", f"{name}.md"), encoding="utf-8") as file:
        return file.read().strip()


def today_line(context: ActionContext | None = None) -> str:
    """Tells a model the user's date. Recordings leave out a line of this form, so that they last beyond the day."""
    context = ActionContext() if context is None else context
    now = context.now
    line = f"Today is {_WEEKDAYS[now.weekday()]}, {now.date().isoformat()}."
    if context.timezone or context.locale:
        zone = f"{context.timezone}, " if context.timezone else ""
        line += f" The user's time is {now:%H:%M} ({zone}UTC{now.isoformat(timespec='seconds')[19:]})."
    if context.locale:
        line += (
            f" The user's locale is {context.locale}: read their numbers and dates by it, "
            "and write to them in its language."
        )
    return line
