"""Imports each OpenAPI file in a folder, and calls every operation on a loopback mock.

Usage: python -m benchmarks.openapi FOLDER

The hosts that the files name are never called. Times are CPU time, and tokens are the planner's estimate.
"""

import argparse
import json
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from argi_actions import PlanExecutor, Planner, Tool, ToolRegistry
from argi_actions.adapters._openapi.document import Document
from argi_actions.adapters._openapi.schemas import Schemas
from argi_actions.adapters.openapi import import_tools
from argi_actions.planning._catalog import describe_tool
from argi_actions.planning._prompt import estimate_tokens
from argi_actions.tools._schema import map_children
from benchmarks.timing import medians

TEXTS = ("ABC", "2026-01-15", "10.00", "US", "1", "ann@shop.test", "2026-01-15T10:00:00Z")


@contextmanager
def mock(seen: list[tuple[str, str]]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            self.rfile.read(int(self.headers.get("content-length", 0)))
            seen.append((self.command, self.path.partition("?")[0]))
            self.send_response(204)
            self.end_headers()

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def sample(schema: dict[str, Any]) -> Any:
    """A small value that fits the schema."""
    if "enum" in schema or "anyOf" in schema:
        return schema["enum"][0] if "enum" in schema else sample(schema["anyOf"][0])
    match schema.get("type"):
        case "object":
            return {name: sample(schema["properties"][name]) for name in schema.get("required", ())}
        case "array":
            return [sample(schema.get("items", {}))]
        case "integer" | "number":
            return schema.get("minimum", 1)
        case "boolean":
            return True
    sized = [text for text in TEXTS if schema.get("minLength", 0) <= len(text) <= schema.get("maxLength", 99)]
    return next((text for text in sized if re.search(schema.get("pattern", ""), text)), TEXTS[0])


def repeated(document: Document, spec: dict[str, Any], count: int) -> dict[str, Any]:
    """The spec, with its operations copied under new paths until there are `count`."""
    found = [(path, *each) for path in document.paths() for each in document.operations(path)]
    paths = {}
    for number in range(count):
        path, method, operation, shared = found[number % len(found)]
        copy = {**operation, "operationId": f"operation{number}"}
        paths[f"/{number}{path}"] = {method.lower(): json.loads(json.dumps(copy)), "parameters": shared}
    return {**spec, "paths": paths}


def written_out(schemas: Schemas, node: Any, inside: tuple[int, ...] = ()) -> dict[str, Any]:
    """A schema with all its fields and descriptions, as a prompt would show it without an outline."""
    shape = schemas.shape(node)
    if id(shape) in inside:
        return {}
    return map_children(shape, lambda child: written_out(schemas, child, (*inside, id(shape))))


def tokens_in_full(document: Document, operation: dict[str, Any]) -> int:
    def of(part: Any, hidden: str) -> dict[str, Any]:
        media = document.follow(part or {}).get("content", {}).get("application/json", {})
        return written_out(Schemas(document, hidden), media.get("schema", {}))

    success = next((each for code, each in operation["responses"].items() if str(code)[0] == "2"), None)
    body = {"properties": {"body": of(operation.get("requestBody"), "readOnly")}}
    return estimate_tokens(
        describe_tool(Tool.from_schema("x", "", body, print, returns=of(success, "writeOnly")))
    )


def count_arrivals(tools: ToolRegistry, routes: list[tuple[str, str]], seen: list[tuple[str, str]]) -> int:
    planner, executor, arrived = Planner(actions=tools), PlanExecutor(tools), 0
    for tool in tools:
        seen.clear()
        plan = planner.bind({"steps": [{"action": tool.name, "args": sample(tool.parameters)}]})
        succeeded = plan.status.name == "READY" and executor.execute(plan).status.name == "SUCCEEDED"
        patterns = [f"{method} {re.sub(r'{.*?}', '[^/]+', path)}" for method, path in routes]
        if succeeded and len(seen) == 1 and any(re.fullmatch(each, " ".join(seen[0])) for each in patterns):
            arrived += 1
        else:
            print(f"  {tool.name} did not arrive: {plan}")
    return arrived


def measure(file: Path, url: str, seen: list[tuple[str, str]]) -> None:
    document, tools = Document(file), import_tools(file, base_url=url)
    found = [
        (method, path, each) for path in document.paths() for method, each, _ in document.operations(path)
    ]
    arrived = count_arrivals(tools, [(method, path) for method, path, _ in found], seen)
    hundred = repeated(document, document._root, 100)
    took = medians({"import": lambda: import_tools(hundred, base_url=url)}, 3, time.process_time)["import"]
    shown = [estimate_tokens(describe_tool(tool)) for tool in tools]
    full = [tokens_in_full(document, each) for _, _, each in found]
    print(f"{file.name}: {len(tools)} of {len(found)} operations imported, {arrived} arrived at the mock")
    print(f"  100 operations import in {took:.0f} ms")
    print(f"  tokens: {sum(shown):,} (largest {max(shown):,}); in full {sum(full):,} (largest {max(full):,})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not (files := sorted(each for each in folder.glob("*") if each.suffix in (".json", ".yaml", ".yml"))):
        parser.error(f"{folder} has no JSON or YAML file.")
    seen: list[tuple[str, str]] = []
    with mock(seen) as url:
        for file in files:
            measure(file, url, seen)


if __name__ == "__main__":
    main()
