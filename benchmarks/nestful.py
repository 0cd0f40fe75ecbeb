"""NESTFUL's call sequences (IBM Research, Apache-2.0), each run as one plan. It measures the library, not a model.

Run: python -m benchmarks.nestful DATA_FOLDER

Each API is a stand-in that returns distinct values of its declared types. Whether a sequence agrees with its
spec, and what each call should receive, are worked out here, without the library.
"""

import argparse
import itertools
import json
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

from argi_actions.evals._bfcl import json_schema
from benchmarks.replay import Replay, same

REFERENCE = re.compile(r"\$(var\d+)([.\[][^$]*)?\$")
INPUTS = ("query_parameters", "path_parameters", "parameters", "arguments")
AGREES = "agrees with its spec"


class Disagrees(Exception):
    """A sequence breaks its own spec."""


def schema_of(field: Any) -> dict[str, Any]:
    if not isinstance(field, dict):
        field = {"type": field}
    schema: dict[str, Any] = json_schema({"type": str(field.get("type"))})
    if isinstance(allowed := field.get("enum") or field.get("allowed_values"), list) and allowed:
        schema |= {"items": {"enum": allowed}} if schema.get("type") == "array" else {"enum": allowed}
    if field.get("properties"):
        schema["properties"] = {name: schema_of(member) for name, member in field["properties"].items()}
    if "items" in field:
        schema["items"] = schema_of(field["items"])
    return schema


def function_of(api: dict[str, Any]) -> dict[str, Any]:
    inputs = {name: field for key in INPUTS for name, field in (api.get(key) or {}).items()}
    required = [name for name, field in inputs.items() if isinstance(field, dict) and field.get("required")]
    return {
        "name": api["name"],
        "description": api.get("description", ""),
        "parameters": {**schema_of({"type": "object", "properties": inputs}), "required": required},
        "returns": schema_of({"type": "object", "properties": api.get("output_parameters")}),
    }


class Sequence:
    """One row as plan steps, with the results that its calls will give and the calls that should be made."""

    def __init__(self, row: dict[str, Any], functions: dict[str, Any]) -> None:
        self.functions = functions
        self.calls = [call for call in row["output"] if call["name"] != "var_result"]
        self.results: list[Any] = []
        self.expected: list[dict[str, Any]] = []
        self._numbers = itertools.count(1000)
        self._made: dict[str, tuple[dict[str, Any], Any]] = {}
        self.steps, ids = [], dict[str, str]()
        for number, call in enumerate(self.calls, 1):
            self.steps.append({"action": call["name"], "args": as_plan(call["arguments"], ids)})
            ids[call.get("label", "")] = f"s{number}"

    def check(self) -> None:
        """Fill in `results` and `expected`, or raise `Disagrees`."""
        known = [self.functions.get(call["name"], {}).get("returns", {}) for call in self.calls]
        self.results = [self._sample(schema) for schema in known]
        # Twice, since a later call's allowed values may choose what an earlier call returns.
        self._walk(known)
        self.expected = self._walk(known)
        for call in self.expected:
            if not Draft202012Validator(self.functions[call["action"]]["parameters"]).is_valid(call["args"]):
                raise Disagrees("gives a value outside its parameter's type or allowed values")

    def _walk(self, known: list[dict[str, Any]]) -> list[dict[str, Any]]:
        calls, self._made = [], {}
        for call, returns, result in zip(self.calls, known, self.results, strict=True):
            if call["name"] not in self.functions:
                raise Disagrees("calls an API that the spec lacks")
            schema = self.functions[call["name"]]["parameters"]
            if call["arguments"].keys() - schema.get("properties", {}).keys():
                raise Disagrees("gives an argument that the spec lacks")
            if set(schema["required"]) - call["arguments"].keys():
                raise Disagrees("leaves out a required argument")
            calls.append({"action": call["name"], "args": self._value(call["arguments"], schema)})
            self._made[call.get("label", "")] = returns, result
        return calls

    def _sample(self, schema: dict[str, Any]) -> Any:
        match schema.get("type"):
            case "object":
                return {name: self._sample(member) for name, member in schema.get("properties", {}).items()}
            case "array":
                return [self._sample(schema.get("items", {})) for _ in range(3)]
            case "boolean":
                return True
            case "integer":
                return next(self._numbers)
            case "number":
                return next(self._numbers) + 0.5
        return str(next(self._numbers))

    def _value(self, value: Any, wanted: dict[str, Any]) -> Any:
        if isinstance(value, dict):
            return {
                key: self._value(v, wanted.get("properties", {}).get(key, {})) for key, v in value.items()
            }
        if isinstance(value, list):
            return [self._value(member, wanted.get("items", {})) for member in value]
        if not isinstance(value, str):
            return value
        if whole := REFERENCE.fullmatch(value):
            return self._referred(whole, wanted)
        return REFERENCE.sub(lambda part: self._text(self._referred(part, {})), value)

    @staticmethod
    def _text(value: Any) -> str:
        if isinstance(value, dict | list):
            raise Disagrees("puts a list or an object inside text")
        return value if isinstance(value, str) else json.dumps(value)

    def _referred(self, reference: re.Match[str], wanted: dict[str, Any]) -> Any:
        if reference[1] not in self._made:
            raise Disagrees("refers to a result that no earlier call gives")
        schema, value = self._made[reference[1]]
        for key in keys_of(reference):
            holder = value
            if isinstance(key, int) and schema.get("type") == "array" and key < len(value):
                schema = schema.get("items", {})
            elif key in schema.get("properties", {}) and isinstance(value, dict):
                schema = schema["properties"][key]
            else:
                raise Disagrees("refers to a field that the spec's output lacks")
            value = holder[key]
        if "enum" in wanted and isinstance(value, str) and value not in wanted["enum"]:
            value = holder[key] = wanted["enum"][0]
        return value


def keys_of(reference: re.Match[str]) -> list[str | int]:
    return [
        int(index) if index else name
        for index, name in re.findall(r"\[(\d+)\]|([^.\[]+)", reference[2] or "")
    ]


def as_plan(value: Any, ids: dict[str, str]) -> Any:
    """`$var1.field$` becomes a reference, and text around one becomes a join."""
    if isinstance(value, dict):
        return {key: as_plan(member, ids) for key, member in value.items()}
    if isinstance(value, list):
        return [as_plan(member, ids) for member in value]
    if not isinstance(value, str) or not REFERENCE.search(value):
        return value
    parts, at = list[Any](), 0
    for found in REFERENCE.finditer(value):
        parts += [
            value[at : found.start()],
            {"from_step": ids.get(found[1], found[1]), "path": keys_of(found)},
        ]
        at = found.end()
    parts = [part for part in (*parts, value[at:]) if part]
    return parts[0] if len(parts) == 1 else {"join": parts}


def judge(row: dict[str, Any], functions: dict[str, Any]) -> tuple[str, str]:
    """How a sequence stands to its spec, and what the library made of it."""
    sequence, cause = Sequence(row, functions), AGREES
    try:
        sequence.check()
    except Disagrees as disagreement:
        cause = str(disagreement)
    used = [functions[name] for name in dict.fromkeys(c["name"] for c in sequence.calls) if name in functions]
    plan, result, calls = Replay(used, sequence.results.__getitem__).run(sequence.steps, row["input"])
    if cause != AGREES:
        return cause, f"{plan.status}, {result.status}" if plan.status == "READY" else plan.status
    if result.status == "SUCCEEDED" and same(calls, sequence.expected):
        return cause, "right"
    print(f"Missed: {row['input']}\n{plan.explain()}\n{result.explain()}")
    return cause, "missed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="NESTFUL's folder, or one that holds it as nestful/")
    folder = parser.parse_args().folder
    files = sorted([*folder.glob("*-data.json"), *folder.glob("nestful/*-data.json")])
    if not files:
        parser.error(f"{folder} holds no *-data.json file")
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    for file in files:
        apis = json.loads(file.with_name(file.name.replace("-data", "-spec")).read_text("utf-8"))
        # Where a spec defines a name twice, the first is kept.
        functions = {api["name"]: function_of(api) for api in reversed(apis)}
        for row in json.loads(file.read_text("utf-8")):
            cause, outcome = judge(row, functions)
            outcomes[cause][outcome] += 1
    for cause, counts in sorted(outcomes.items(), key=lambda entry: -entry[1].total()):
        print(f"{counts.total():4} {cause}: {'; '.join(f'{n} {name}' for name, n in counts.most_common())}")
    return 0 if outcomes[AGREES].keys() == {"right"} else 1


if __name__ == "__main__":
    sys.exit(main())
