"""BM25F: an index of documents whose fields differ in weight.

The core has no numpy, and a Python loop over a common word's thousands of documents is slow. So scores are
32-bit whole numbers, and such a word's are laid side by side in one big `int`: one `+` adds them all.
With plain lists, a search of 10,000 tools is several times slower: see `benchmarks/search.py`.
"""

import heapq
import math
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress

_SATURATION = 2.0  # k1
_LENGTH_PENALTY = 0.75  # b
_POINT = 2**17  # A BM25 score of 1.
_MAX_TERMS = 2_000  # Keeps every sum within its 32 bits.
_COMMON_FROM = 64  # Documents. Below this, a loop is quicker.

#: One score for each document.
Scores = Sequence[float]


class _Sums(array):  # type: ignore[type-arg]
    #: No score is above this.
    ceiling: int


class Index:
    def __init__(self, documents: Sequence[Sequence[Sequence[str]]], weights: Sequence[float]) -> None:
        """Each document is a list of fields, and each field a list of terms."""
        self._size = len(documents)
        self._postings: dict[str, tuple[array[int], array[int]]] = {}
        self._highest: dict[str, int] = {}
        for term, counts in _weighted_counts(documents, weights).items():
            rarity = _POINT * math.log(1 + (self._size - len(counts) + 0.5) / (len(counts) + 0.5))
            gains = [math.ceil(rarity * count / (count + _SATURATION)) for count in counts.values()]
            self._postings[term] = array("I", counts), array("I", gains)
            self._highest[term] = max(gains)
        self._packed = lru_cache(maxsize=512)(self._pack)

    def scores(self, terms: Iterable[str]) -> Scores:
        known = [term for term in dict.fromkeys(terms) if term in self._postings][:_MAX_TERMS]
        rare = {term for term in known if len(self._postings[term][0]) < _COMMON_FROM}
        total = sum(self._packed(term) for term in known if term not in rare)
        scores = _Sums("I", total.to_bytes(4 * self._size, sys.byteorder))
        scores.ceiling = sum(self._highest[term] for term in known)
        for term in rare:
            self._add(term, scores)
        return scores

    def _pack(self, term: str) -> int:
        scores = array("I", bytes(4 * self._size))
        self._add(term, scores)
        return int.from_bytes(scores, sys.byteorder)

    def _add(self, term: str, scores: "array[int]") -> None:
        for document, gain in zip(*self._postings[term], strict=True):
            scores[document] += gain


def best(scores: Scores, limit: int) -> list[int]:
    """The documents that score above zero, best first. The earlier one wins a tie."""
    top = heapq.nlargest(limit, _candidates(scores, limit), key=scores.__getitem__)
    return [document for document in top if scores[document] > 0]


def _candidates(scores: Scores, limit: int) -> Sequence[int]:
    """Documents that include the best, found by searching the scores' leading bytes from the highest down."""
    everything = range(len(scores))
    if not isinstance(scores, _Sums) or sys.byteorder != "little":
        return everything
    if not scores.ceiling:
        return []
    raw = scores.tobytes()
    if scores.ceiling >> 24 and raw[3::4] != bytes(len(scores)):
        return everything
    levels = raw[2::4]
    found = []
    for level in range(min(scores.ceiling >> 16, 255), 0, -1):
        document = levels.find(level)
        while document >= 0:
            found.append(document)
            document = levels.find(level, document + 1)
        if len(found) >= limit:
            return found
    return list(compress(everything, scores))


def _weighted_counts(
    documents: Sequence[Sequence[Sequence[str]]], weights: Sequence[float]
) -> dict[str, dict[int, float]]:
    counts: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for field, weight in enumerate(weights):
        filled = {number: document[field] for number, document in enumerate(documents) if document[field]}
        usual_length = sum(map(len, filled.values())) / (len(filled) or 1)
        for number, terms in filled.items():
            share = weight / (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * len(terms) / usual_length)
            for term, count in Counter(terms).items():
                found = counts[term]
                found[number] = found.get(number, 0.0) + count * share
    return counts
