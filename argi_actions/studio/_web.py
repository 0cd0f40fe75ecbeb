"""Moved to `argi_actions._serving.requests`."""

from argi_actions._serving.requests import (
    Body,
    Call,
    User,
    caller_of,
    context_of,
    failure,
    json_response,
    require_same_origin,
)

__all__ = [
    "Body",
    "Call",
    "User",
    "caller_of",
    "context_of",
    "failure",
    "json_response",
    "require_same_origin",
]
