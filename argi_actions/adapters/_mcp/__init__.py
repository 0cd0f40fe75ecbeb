"""The MCP client and server."""
