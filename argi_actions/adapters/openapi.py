"""A REST API's operations as actions, from its OpenAPI 3.0 or 3.1 description."""

from argi_actions.adapters._openapi.importing import import_tools

__all__ = ["import_tools"]
