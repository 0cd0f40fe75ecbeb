"""How often the planner's own shortlist holds every tool that a BFCL request needs. No model is asked.

Run: python -m benchmarks.shortlist BFCL_FOLDER
"""

import sys

from argi_actions.evals._bfcl import read_cases
from argi_actions.planning import DraftRequest, Planner
from benchmarks.search import pooled_tools


class Recorder:
    """Finds that nothing fits, so that the planner shows its wider list too."""

    name = "recorder"

    def __init__(self) -> None:
        self.shown: list[set[str]] = []

    async def draft(self, request: DraftRequest) -> dict[str, list[str]]:
        self.shown.append({tool.name.removesuffix("-") for tool in request.tools})
        return {"steps": []}


def main(folder: str) -> None:
    cases = [case for case in read_cases(folder) if case.calls]
    recorder = Recorder()
    planner = Planner(recorder, pooled_tools(cases))
    lists = []
    for case in cases:
        recorder.shown.clear()
        planner.plan(case.request)
        lists.append(({call.name for call in case.calls}, recorder.shown[0], recorder.shown[-1]))
    print(f"{len(cases):,} requests over {len(planner.registry):,} tools")
    for name, at in (("first", 1), ("widened", 2)):
        held = sum(entry[0] <= entry[at] for entry in lists) / len(lists)
        several = [entry[0] <= entry[at] for entry in lists if len(entry[0]) > 1]
        print(f"{name}: {held:.1%}; {sum(several)} of the {len(several)} that need several tools")


if __name__ == "__main__":
    main(sys.argv[1])
