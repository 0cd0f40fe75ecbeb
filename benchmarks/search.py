"""Tool search on BFCL's pooled tools: what it finds, and its speed beside bm25s.

Run: python -m benchmarks.search BFCL_FOLDER [--no-hybrid]
"""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from itertools import cycle, islice

import bm25s  # type: ignore[import-untyped]
import Stemmer  # type: ignore[import-not-found]

from argi_actions.evals._bfcl import Case, pooled_functions, read_cases
from argi_actions.tools import KeywordSearch, Tool, ToolSearch
from argi_actions.tools._search import tool_texts


def pooled_tools(cases: Sequence[Case]) -> list[Tool]:
    """A registry refuses `send.message` beside `send_message`, so the later gets a "-", which is no word."""
    tools: dict[str, Tool] = {}
    for function in pooled_functions(cases):
        name = function["name"] + "-" * (function["name"].replace(".", "_") in tools)
        tools[name.replace(".", "_")] = Tool.from_schema(
            name, function["description"], function["parameters"], print
        )
    return list(tools.values())


def recall(name: str, search: ToolSearch, cases: Sequence[Case]) -> float:
    """Print how often every needed tool is found, and give the share for the top 10."""
    needs = [{call.name for call in case.calls} for case in cases]
    for limit in (5, 10):
        start = time.process_time()
        found = [
            {tool.name.removesuffix("-") for tool in search.search(case.request, limit)} for case in cases
        ]
        each = (time.process_time() - start) / len(cases) * 1000
        hits = [need <= names for need, names in zip(needs, found, strict=True)]
        several = [hit for hit, need in zip(hits, needs, strict=True) if len(need) > 1]
        print(
            f"{name}, top {limit}: {sum(hits) / len(hits):.1%} of {len(hits)} requests; "
            f"{sum(several)} of the {len(several)} that need several tools; {each:.2f} ms each"
        )
    return sum(hits) / len(hits)


def built(name: str, kind: Callable[[Sequence[Tool]], ToolSearch], tools: Sequence[Tool]) -> ToolSearch:
    start = time.process_time()
    search = kind(tools)
    print(f"{name}: {len(tools):,} tools indexed in {time.process_time() - start:.2f} s")
    return search


def speed(pool: Sequence[Tool], requests: Sequence[str]) -> None:
    tools = [
        tool.renamed(f"app{n // len(pool)}.{tool.name}") for n, tool in enumerate(islice(cycle(pool), 10_000))
    ]
    ours = built("keyword", KeywordSearch, tools)
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    peer = bm25s.BM25()
    peer.index(bm25s.tokenize([" ".join(tool_texts(tool)) for tool in tools], **options), show_progress=False)
    searches: dict[str, Callable[[str], object]] = {
        "bm25s": lambda text: peer.retrieve(bm25s.tokenize(text, **options), k=10, show_progress=False),
        "keyword": lambda text: ours.search(text, 10),
    }
    spent = dict.fromkeys(searches, 0.0)
    for first in range(0, len(requests), 50):
        for name, search in searches.items():
            start = time.process_time()
            for request in requests[first : first + 50]:
                search(request)
            spent[name] += time.process_time() - start
    for name, total in spent.items():
        each, ratio = total / len(requests) * 1000, total / spent["bm25s"]
        print(f"{name} at 10,000 tools: {each:.2f} ms, {ratio:.2f}x bm25s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--no-hybrid", action="store_true")
    arguments = parser.parse_args()
    cases = [case for case in read_cases(arguments.folder) if case.calls]
    tools = pooled_tools(cases)
    met = recall("keyword", built("keyword", KeywordSearch, tools), cases) >= 0.91
    speed(tools, [case.request for case in cases])
    if not arguments.no_hybrid:
        from argi_actions.local import HybridSearch

        met &= recall("hybrid", built("hybrid", HybridSearch, tools), cases) >= 0.94
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
