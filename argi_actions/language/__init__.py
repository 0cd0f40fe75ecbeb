"""Numbers, dates and the library's own sentences, by locale."""

from argi_actions.language._catalogs import add_catalog
from argi_actions.language._text import Text, translate

__all__ = ["Text", "add_catalog", "translate"]
