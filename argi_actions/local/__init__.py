"""The embedded model, and the tool search that shares its encoder."""

from argi_actions.local._hybrid import HybridSearch
from argi_actions.local._model import LocalModel

__all__ = ["HybridSearch", "LocalModel"]
