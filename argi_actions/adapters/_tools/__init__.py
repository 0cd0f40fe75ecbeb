"""Actions as other frameworks' tools, and their tools as actions."""
