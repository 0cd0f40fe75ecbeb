"""Parsing, checking and evaluating a planning program. Nothing here does I/O, and nothing here is public."""
