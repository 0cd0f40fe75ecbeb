"""Versioned records with compare-and-set."""

from argi_actions.storage._memory import MemoryStore
from argi_actions.storage._store import Query, Record, Store
from argi_actions.storage._urls import open_store

__all__ = ["MemoryStore", "Query", "Record", "Store", "open_store"]
