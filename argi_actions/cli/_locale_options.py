"""`--locale` and `--timezone`."""

from typing import Annotated

import typer

from argi_actions.tools import ActionContext

LocaleOption = Annotated[
    str | None, typer.Option("--locale", help="The user's language and region, such as de or pt-BR.")
]
TimezoneOption = Annotated[
    str | None, typer.Option("--timezone", help="The user's time zone, such as Europe/Berlin.")
]


def localised(context: ActionContext, locale: str | None, timezone: str | None) -> ActionContext:
    """An option that is not given leaves the context's own value."""
    return context.replace(locale=locale or context.locale, timezone=timezone or context.timezone)
