"""Versioned records with compare-and-set."""

from argi_actions.storage._memory import MemoryStore
from argi_actions.storage._store import Record, Store
from argi_actions.storage._urls import open_store

__all__ = ["MemoryStore", "Record", "Store", "open_store"]
