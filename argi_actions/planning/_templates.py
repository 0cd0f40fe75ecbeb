"""The library's own words to a model, which are kept as files in `prompts/`."""

import datetime
import functools
import os

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@functools.cache
def template(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), "prompts", f"{name}.md"), encoding="utf-8") as file:
        return file.read().strip()


def today_line() -> str:
    """Tells a model the date. Recordings leave out a line of this form, so that they last beyond the day."""
    today = datetime.date.today()
    return f"Today is {_WEEKDAYS[today.weekday()]}, {today.isoformat()}."
