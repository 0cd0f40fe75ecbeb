"""Helpers for an app's tests."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from argi_actions.testing._scripted import ScriptedClient

if TYPE_CHECKING:
    from argi_actions.testing._conformance import ChatConformance
    from argi_actions.testing._expectations import assert_plan
    from argi_actions.testing._formats import Reply
    from argi_actions.testing._recording import RecordedClient
    from argi_actions.testing._server import ProviderServer
    from argi_actions.testing._store_suite import StoreSuite

__all__ = [
    "ChatConformance",
    "ProviderServer",
    "RecordedClient",
    "Reply",
    "ScriptedClient",
    "StoreSuite",
    "assert_plan",
]

_LAZY = {
    "ChatConformance": "_conformance",
    "ProviderServer": "_server",
    "RecordedClient": "_recording",
    "Reply": "_formats",
    "StoreSuite": "_store_suite",
    "assert_plan": "_expectations",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
