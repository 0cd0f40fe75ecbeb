"""`import_tools`: one tool for each operation."""

import functools
import hashlib
import inspect
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from argi_actions._options import Duration, as_list, seconds
from argi_actions._text import printable
from argi_actions.adapters._openapi.api import Api, Supplied, checked_base_url
from argi_actions.adapters._openapi.arguments import ApiParameter
from argi_actions.adapters._openapi.document import Document, Source
from argi_actions.adapters._openapi.operation import Operation, Reader, name_of
from argi_actions.adapters._openapi.outline import outline
from argi_actions.adapters._openapi.request import Draft
from argi_actions.adapters._openapi.schemas import Whole
from argi_actions.adapters._openapi.styles import HEADER_NAME, Slot
from argi_actions.adapters._tools.importing import Options, logger, options_for, require_known
from argi_actions.errors import UsageError, needs_extra
from argi_actions.tools import ActionContext, FromContext, Tool, ToolRegistry
from argi_actions.tools._action import OptionArguments
from argi_actions.tools._schema import Schema, check_keywords, object_schema

with needs_extra("openapi"):
    import httpx


class _Listed(NamedTuple):
    """An operation as the document has it, and the parameters that its whole path declares."""

    method: str
    path: str
    declared: Any
    shared: Any


class _Signature(NamedTuple):
    operation: Operation
    shown: Schema
    whole: dict[str, Whole]
    returns: Schema | None


def import_tools(
    spec: Source,
    *,
    base_url: str,
    namespace: str | None = None,
    options: Options | None = None,
    only: Collection[str] | None = None,
    headers: Mapping[str, Supplied] | None = None,
    parameters: Mapping[str, Supplied] | None = None,
    idempotency_header: str | None = None,
    timeout: Duration = 60.0,
    transport: httpx.AsyncBaseTransport | None = None,
) -> ToolRegistry:
    """An API's operations as actions. One that cannot be imported is left out, with a warning in the log.

    Importing sends nothing. A GET is read-only, and every other method is a write.

    An action is named by its `operationId`, or else like `get_orders_id`. Parameters and a body's fixed
    fields become arguments, with names that a program can write: `page-size` is `page_size`. Any other body
    is one argument, `body`. An operation is left out if it refers to another file, needs a file upload, or
    has a body such as XML.

    The model is never offered the spec's API keys, or a header or cookie whose name suggests a sign-in, such
    as `X-Tenant-Id`. That rule goes by names, so check the rest with `argi actions`. If one of the app's
    values is missing or empty, the call fails and is not sent.

    An object has only its listed fields, unless `additionalProperties` allows more. `oneOf` counts as
    `anyOf`, and `not` and `if` are left to the server. A `readOnly` field is never sent. The model is shown
    about 120 fields of each operation, and deeper ones are still checked.

    A value that would not arrive as given is refused. Examples are an empty list in a query, a line break in
    a header, and a slash or ".." in a path value. A step's value is the response's JSON, its text or None.
    Other bytes come as `{"media_type": ..., "base64": ...}`.

    A write fails if the API cannot be reached or answers 4xx. After a 5xx, a timeout, a lost connection or a
    redirect, it is in doubt. A read follows up to five redirects within the same origin. Cookies are never
    kept, and proxy variables are not read. If the API honours `idempotency_header`, also mark the operation
    `idempotent` in `options`.

    Args:
        spec: The path of an OpenAPI 3.0 or 3.1 file in JSON or YAML, or the document as a mapping.
        base_url: What goes before each path. The spec's own `servers` are never used.
        namespace: Names each action `namespace.name`.
        options: Options of `@action` by an operation's name, and under "*" for all.
        only: The names of the operations to import. By default, all.
        headers: Headers for every call, which the model can neither see nor set. Each value is text,
            `FromContext("key")`, or a sync or async function that takes the `ActionContext`.
        parameters: The same for path, query and cookie parameters and for a body's fields, by their names
            in the spec. Each is sent to the operations that declare it.
        idempotency_header: The header in which each write carries its step's idempotency key.
        timeout: How long to wait for each call.
        transport: An `httpx` transport, for a proxy, a client certificate, a pool or an app in this process.
    """
    timeout = seconds("timeout", timeout)
    base_url = checked_base_url(base_url)
    headers, parameters = _checked_sources("headers", headers), _checked_sources("parameters", parameters)
    own_headers = [*headers, *([] if idempotency_header is None else [idempotency_header])]
    if not all(isinstance(name, str) and HEADER_NAME.fullmatch(name) for name in own_headers):
        raise UsageError('A header\'s name is a word such as "X-Tenant-Id", with no space or colon.')
    if transport is not None and not isinstance(transport, httpx.AsyncBaseTransport):
        raise UsageError(f"transport must be an async httpx transport, not {type(transport).__name__}.")

    document = Document(spec)
    reader = Reader(document, own_headers, parameters)
    listed, problems = _list_operations(document)
    wanted = list(listed) if only is None else list(dict.fromkeys(as_list(only)))
    require_known("only", wanted, listed)
    options_for("*", options)
    require_known("options", set(options or ()) - {"*"}, listed)
    signatures = []
    for name in wanted:
        try:
            signatures.append(_signature(reader, name, listed[name]))
        except Exception as error:
            route = f"{listed[name].method} {listed[name].path}"
            problems.append(f"The operation {name!r} ({route}) cannot be imported: {_cause(error)}")
    if not signatures:
        raise UsageError("\n".join(map(printable, problems)) or "There is no operation to import.")
    for problem in problems:
        logger.warning("%s It was left out.", printable(problem))
    _check_supplied([each.operation for each in signatures], parameters)

    routes = [(each.method, each.path) for each in listed.values()]
    api = Api(base_url, headers, parameters, idempotency_header, transport, routes, reader.is_the_apps)
    tools = [
        _tool(each, api, {"timeout": timeout, **options_for(each.operation.name, options)})
        for each in signatures
    ]
    return ToolRegistry(tools, namespace=namespace)


def _checked_sources(label: str, given: Mapping[str, Supplied] | None) -> dict[str, Supplied]:
    if given is not None and not (
        isinstance(given, Mapping)
        and all(isinstance(each, str | int | FromContext) or callable(each) for each in given.values())
    ):
        raise UsageError(
            f"{label} maps each name to text, to FromContext(key) or to a function of the context: "
            '{"X-Tenant-Id": lambda context: context.tenant}.'
        )
    return dict(given or {})


def _check_supplied(operations: list[Operation], parameters: Collection[str]) -> None:
    # A misspelt name would leave the real parameter, such as the tenant, to the model.
    if unused := set(parameters) - {slot.name for operation in operations for slot in operation.supplied}:
        raise UsageError(
            f"parameters names {min(unused)!r}, which no operation takes. Spell it as the spec does."
        )
    for name in sorted({name for operation in operations for name in operation.unfilled}):
        logger.warning(
            "The API requires %r, which no model may set. Give it in headers= or parameters=.", name
        )


def _list_operations(document: Document) -> tuple[dict[str, _Listed], list[str]]:
    """The operations by name, and what is wrong with those that have no name of their own."""
    listed: dict[str, _Listed] = {}
    problems: list[str] = []
    as_sent: set[str] = set()
    for path in document.paths():
        try:
            for method, declared, shared in document.operations(path):
                name = name_of(method, path, declared)
                # A registry refuses two names that a provider would confuse.
                if (plain := re.sub("[.:/]", "_", name)) in as_sent:
                    problems.append(f"The operation {name!r} ({method} {path}) is named like an earlier one.")
                else:
                    as_sent.add(plain)
                    listed[name] = _Listed(method, path, declared, shared)
        except Exception as error:
            problems.append(f"The path {path} cannot be imported: {_cause(error)}")
    return listed, problems


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "One of its schemas is defined by itself."
    return str(error) if isinstance(error, UsageError) else f"It is not valid OpenAPI ({error!r})."


def _signature(reader: Reader, name: str, listed: _Listed) -> _Signature:
    operation = reader.operation(name, *listed)
    arguments = operation.arguments
    whole = {key: reader.requests.whole(argument.node) for key, argument in arguments.items()}
    outlines = outline(reader.requests, [argument.node for argument in arguments.values()])
    required = [key for key, argument in arguments.items() if argument.required]
    shown = object_schema(dict(zip(arguments, outlines, strict=True)), required)
    try:
        returns = reader.returns(listed.declared)
        check_keywords(returns or {}, "A schema")
    except Exception as error:
        returns = None
        logger.warning("The return type of the operation %r is ignored: %s", name, printable(_cause(error)))
    return _Signature(operation, shown, whole, returns)


def _tool(signature: _Signature, api: Api, options: OptionArguments) -> Tool:
    operation = signature.operation

    merged: OptionArguments = {"read_only": operation.method == "GET", "tags": operation.tags, **options}
    sources = api.sources(operation)
    # No argument's name starts with an underscore.
    keys = {
        f"_value{number}": source.key or slot.name
        for number, (slot, source) in enumerate(sources)
        if isinstance(source, FromContext)
    }

    async def call(_context: ActionContext | None = None, **args: Any) -> Any:
        taken = ActionContext({key: args.pop(name) for name, key in keys.items()})
        return await api.call(operation, tool, args, _context or taken)

    # The executor looks for named keys before the first step. A read that takes the whole context runs alone.
    by_name = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    injected = [by_name(name, default=FromContext(key)) for name, key in keys.items()]
    if any(callable(source) for _, source in sources) or (api.idempotency_header and not merged["read_only"]):
        injected.append(by_name("_context", annotation=ActionContext))
    vars(call)["__signature__"] = inspect.Signature(injected)

    def write(slot: Slot, value: Any) -> None:
        Draft(operation).put(slot, value)

    # The version is part of a tool's fingerprint, so an approval does not carry over to another route.
    places = sorted((key, each.slot.place, each.slot.name) for key, each in operation.arguments.items())
    route = hashlib.sha256(repr((operation.method, operation.path, places)).encode()).hexdigest()[:12]
    merged["version"] = f"{options['version']}+{route}" if "version" in options else route
    tool = Tool.from_schema(
        operation.name, operation.description, signature.shown, call, returns=signature.returns, **merged
    )
    for key, argument in operation.arguments.items():
        tool.params[key] = ApiParameter(
            tool.params[key],
            signature.whole[key],
            functools.partial(write, argument.slot),
        )
    return tool
