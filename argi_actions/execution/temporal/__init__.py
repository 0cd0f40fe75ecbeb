"""Runs on Temporal workers. It needs the extra `temporal`."""

from argi_actions.errors import needs_extra

with needs_extra("temporal"):
    from argi_actions.execution.temporal._executor import TemporalExecutor

__all__ = ["TemporalExecutor"]
