"""Moved to `argi_actions._json` and `argi_actions._text`."""

from argi_actions._json import DECODER, canonical, compact, depth_exceeds, fields_of, refuse_constant, to_data
from argi_actions._text import in_words, printable, quoted, result_for_model, shorten

__all__ = [
    "DECODER",
    "canonical",
    "compact",
    "depth_exceeds",
    "fields_of",
    "in_words",
    "printable",
    "quoted",
    "refuse_constant",
    "result_for_model",
    "shorten",
    "to_data",
]
