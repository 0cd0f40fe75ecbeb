"""Endpoints for chat front ends: AG-UI, which CopilotKit speaks, and the UI message stream of the AI SDK."""

from typing import TYPE_CHECKING

from argi_actions.errors import needs_extra

with needs_extra("web"):
    from argi_actions._serving.requests import User
    from argi_actions.web._vercel import VercelChat

if TYPE_CHECKING:
    from argi_actions.web._agui import AgUi

__all__ = ["AgUi", "User", "VercelChat"]


def __getattr__(name: str) -> "type[AgUi]":
    """`AgUi` is loaded when it is first used, so that `VercelChat` works without AG-UI's package."""
    if name != "AgUi":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("web"):
        from argi_actions.web._agui import AgUi
    return AgUi
