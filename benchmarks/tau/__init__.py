"""tau-bench retail (Sierra, MIT), planned as programs and run as a tool loop. See `__main__.py`."""
