"""The argi command."""

from argi_actions.cli._program import main

__all__ = ["main"]
