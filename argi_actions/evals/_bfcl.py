"""Reads the Berkeley Function Calling Leaderboard's files (the Gorilla team, Apache-2.0) as published."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from argi_actions.errors import FormatError, UsageError

# The files name Python, Java and JavaScript types. A name that is not here, such as "any", allows anything.
_TYPES = {
    name: json_type
    for json_type, names in {
        "object": "object dict hashmap hashtable",
        "array": "array tuple list set arraylist queue stack",
        "number": "number float double",
        "integer": "integer int long short byte bigint",
        "string": "string str char",
        "boolean": "boolean bool",
        "null": "null",
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Call:
    """A right answer. `accepted` lists each argument's right values; `""` among them makes it optional."""

    name: str
    accepted: Mapping[str, Sequence[Any]]

    @property
    def args(self) -> dict[str, Any]:
        """One right set of arguments: the first accepted value of each."""
        return {name: _first(values[0]) for name, values in self.accepted.items() if _is_given(values)}


@dataclass(frozen=True)
class Case:
    """`functions` have `name`, `description` and JSON Schema `parameters`. With no `calls`, none fits."""

    id: str
    category: str
    request: str
    system: str
    functions: Sequence[Mapping[str, Any]]
    calls: Sequence[Call]


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """The single-turn cases of one `BFCL_*.json` file, or of all such files in a folder."""
    path = Path(path)
    files = [path] if path.is_file() else sorted(path.glob("BFCL_*.json"))
    if not files:
        raise UsageError(f"{path} holds no BFCL_*.json file. Name the leaderboard's data folder.")
    # The format-sensitivity file is only a list of other files' ids.
    return [case for file in files if "format_sensitivity" not in file.name for case in _read_file(file)]


def pooled_functions(cases: Iterable[Case]) -> list[Mapping[str, Any]]:
    """Every function that the cases offer, pooled by name. The first definition is kept."""
    pool: dict[str, Mapping[str, Any]] = {}
    for case in cases:
        for function in case.functions:
            pool.setdefault(function["name"], function)
    return list(pool.values())


def json_schema(schema: Any) -> Any:
    """A BFCL schema with JSON Schema's type names, at every depth."""
    if isinstance(schema, list):
        return [json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    mapped = dict(schema)
    if isinstance(name := mapped.get("type"), str):
        if name.lower() in _TYPES:
            mapped["type"] = _TYPES[name.lower()]
        else:
            del mapped["type"]
    if isinstance(mapped.get("properties"), dict):
        mapped["properties"] = {key: json_schema(value) for key, value in mapped["properties"].items()}
    for key in {"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"} & mapped.keys():
        mapped[key] = json_schema(mapped[key])
    return mapped


def _read_file(file: Path) -> Iterator[Case]:
    answer_file = file.parent / "possible_answer" / file.name
    try:
        answers = (
            {row["id"]: row["ground_truth"] for row in _rows(answer_file)} if answer_file.exists() else {}
        )
        for row in _rows(file):
            if len(row["question"]) != 1 or "function" not in row:
                continue  # Multi-turn and agentic cases need the leaderboard's own simulators.
            (messages,) = row["question"]
            yield Case(
                id=row["id"],
                category=file.stem.split("_", 2)[-1],
                request="\n".join(m["content"] for m in messages if m["role"] == "user"),
                system="\n".join(m["content"] for m in messages if m["role"] == "system"),
                functions=[{**f, "parameters": json_schema(f["parameters"])} for f in row["function"]],
                calls=[Call(*item) for call in answers.get(row["id"], ()) for item in call.items()],
            )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise FormatError(
            f"{file}, or its answer file, is not in BFCL's format ({type(error).__name__}: {error}). "
            "Download it again."
        ) from error


def _rows(file: Path) -> Iterator[Any]:
    with file.open(encoding="utf-8") as lines:
        yield from (json.loads(line) for line in lines if line.strip())


def _is_given(values: Any) -> bool:
    return bool(values) and values[0] != ""


def _first(value: Any) -> Any:
    """Inside an accepted object, each key lists its own accepted values."""
    if isinstance(value, list):
        return [_first(item) for item in value]
    if isinstance(value, dict) and all(isinstance(values, list) for values in value.values()):
        return Call("", value).args
    return value
