"""A web page and a JSON API for plans, approvals and runs."""

from argi_actions.errors import needs_extra

with needs_extra("studio"):
    from argi_actions._serving.requests import User
    from argi_actions.studio._server import Studio

__all__ = ["Studio", "User"]
