"""Tool search by keywords and by meaning together."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from argi_actions.errors import needs_extra
from argi_actions.local._encoder import Encoder
from argi_actions.local._vector_cache import cached_vectors
from argi_actions.tools._bm25 import Scores
from argi_actions.tools._search import ScoredSearch, keyword_index, tool_texts
from argi_actions.tools._search_text import spaced, terms

with needs_extra("local"):
    import numpy as np

# What the best keyword match adds to a cosine similarity.
_KEYWORD_WEIGHT = 0.5


class HybridSearch(ScoredSearch):
    """`KeywordSearch` plus the embedded encoder, which finds tools that share no word with the request.

    Tools' vectors are kept in the folder `cache`, by default `argi-actions` in the user's cache folder.
    """

    _PART_SHARE = 0.4

    def __init__(self, registry: Any, *, cache: str | os.PathLike[str] | None = None) -> None:
        super().__init__(registry)
        self._index = keyword_index(self._tools)
        self._encoder = Encoder.load()
        texts = [f"{spaced(name)}. {' '.join(rest)}" for name, *rest in map(tool_texts, self._tools)]
        self._vectors = cached_vectors(self._encoder, texts, cache)

    def _scores(self, query: str, clauses: Sequence[str]) -> Iterator[Scores]:
        texts = [query, *clauses]
        keywords = np.array([self._index.scores(terms(text)) for text in texts], dtype=np.float32)
        keywords *= _KEYWORD_WEIGHT / (keywords[0].max() or 1)
        # Not `@`, whose threads would spin against the app's own for so small a product.
        similarity = np.einsum("qd,td->qt", self._encoder.encode(texts), self._vectors)
        yield from (similarity + keywords).tolist()
