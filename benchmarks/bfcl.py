"""BFCL's accepted answers, replayed through binding and the executor. It measures the library, not a model.

Run: python -m benchmarks.bfcl DATA_FOLDER
"""

import argparse
import copy
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

from argi_actions.evals._bfcl import Call, Case, read_cases
from benchmarks.replay import Replay, same

UNCHANGED = "READY, and reaches the function unchanged"
TARGETS = {UNCHANGED: 0.995}
# For each type, a value that no forgiving reading can turn into it.
WRONG = {
    "string": {"a": [1]},
    "integer": "several",
    "number": True,
    "boolean": 2.5,
    "array": "not a list",
    "object": [1],
}


def schemas_of(case: Case) -> dict[str, Any]:
    return {function["name"]: function["parameters"] for function in case.functions}


def arguments(call: Call) -> dict[str, Any]:
    """The first accepted value of each argument, optional ones too. "" and null are not values."""
    firsts = {name: next((v for v in values if v != ""), None) for name, values in call.accepted.items()}
    return {name: chosen(value) for name, value in firsts.items() if value is not None}


def chosen(value: Any) -> Any:
    if isinstance(value, dict) and all(isinstance(values, list) for values in value.values()):
        return arguments(Call("", value))
    return list(map(chosen, value)) if isinstance(value, list) else value


def is_valid(case: Case) -> bool:
    """Whether the accepted calls pass their own schemas and name only their parameters, by jsonschema alone."""
    schemas = {name: {"additionalProperties": False, **schema} for name, schema in schemas_of(case).items()}
    return all(
        call.name in schemas and Draft202012Validator(schemas[call.name]).is_valid(arguments(call))
        for call in case.calls
    )


def trials(case: Case) -> Iterator[tuple[str, bool, str]]:
    """Each trial's name, whether it passed, and what the library said."""
    replay, schemas = Replay(case.functions), schemas_of(case)
    steps: list[dict[str, Any]] = [{"action": call.name, "args": arguments(call)} for call in case.calls]
    plan, result, calls = replay.run(steps, case.request)
    yield UNCHANGED, result.status == "SUCCEEDED" and same(calls, steps), plan.explain()

    for index, step in enumerate(steps):
        for name in schemas[step["action"]].get("required", ()):
            fewer = copy.deepcopy(steps)
            del fewer[index]["args"][name]
            plan, _, calls = replay.run(fewer, case.request)
            asked = [(question.step_id, question.name) for question in plan.pending_params]
            passed = plan.status == "PENDING" and asked == [(f"s{index + 1}", name)] and not calls
            yield "A required argument removed: PENDING for exactly that one", passed, plan.explain()

    last = steps[-1]
    spoilt = [("A wrong action", {**last, "action": "no_such_action"})]
    for name, schema in schemas[last["action"]].get("properties", {}).items():
        if schema.get("type") in WRONG:
            spoilt.append(("A wrong type", {**last, "args": {**last["args"], name: WRONG[schema["type"]]}}))
    for fault, step in spoilt:
        plan, _, calls = replay.run([*steps[:-1], step], case.request)
        yield f"{fault} in the last step: no step runs", plan.status == "ERROR" and not calls, plan.explain()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="BFCL's folder, or one that holds it as bfcl/")
    folder = parser.parse_args().folder
    answered = [
        case for case in read_cases(folder / "bfcl" if (folder / "bfcl").is_dir() else folder) if case.calls
    ]
    cases = list(filter(is_valid, answered))
    print(f"{len(cases):,} of {len(answered):,} answered cases are valid under their own schemas")
    tried, passed = Counter[str](), Counter[str]()
    for case in cases:
        for name, good, said in trials(case):
            tried[name] += 1
            passed[name] += good
            if not good:
                print(f"Missed in {case.id} ({name}):\n{said}")
    for name, count in tried.items():
        print(f"{name}: {passed[name]:,} of {count:,} ({passed[name] / count:.2%})")
    return 0 if tried and all(passed[name] >= n * TARGETS.get(name, 1) for name, n in tried.items()) else 1


if __name__ == "__main__":
    sys.exit(main())
