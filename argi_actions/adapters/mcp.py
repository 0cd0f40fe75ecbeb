"""The Model Context Protocol: a server's tools as actions, and actions as a server."""

from argi_actions.adapters._mcp.client import McpTools, aimport_tools, import_tools
from argi_actions.adapters._mcp.server import export_assistant, export_tools

__all__ = ["McpTools", "aimport_tools", "export_assistant", "export_tools", "import_tools"]
