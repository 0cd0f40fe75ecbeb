"""One operation of a document: which values it takes, who gives each, and what it returns."""

import keyword
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from argi_actions.adapters._openapi.document import Document, Node
from argi_actions.adapters._openapi.outline import brief, outline
from argi_actions.adapters._openapi.schemas import Schemas
from argi_actions.adapters._openapi.styles import HEADER_NAME, STYLES, Slot
from argi_actions.errors import UsageError
from argi_actions.tools._schema import Schema

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_JSON = re.compile(r"application/(.+\+)?json")
_HTTP_OWN = re.compile(r"accept(-encoding)?|content-(type|length|encoding)|transfer-encoding|connection|host")
# Headers and cookies that say who is calling, or that would send the request elsewhere.
_IDENTITY = re.compile(
    r"auth(?!or$|or-)|(?<!page-)(?<!next-)(?<!continuation-)token|secret|passw|credential|signature|session"
    r"|cookie|tenant|api-?key|access-?key|subscription-?key|impersonat|behalf|csrf|xsrf|idempoten|forwarded"
    r"|method-override|(original|rewrite)-ur|real-ip"
    r"|\b(user(?!-agent)|org|organi[sz]ation|account|workspace|customer|company|client|role|sid|jwt)(id|name|s)?\b"
)


@dataclass(frozen=True, slots=True)
class Argument:
    """A value that the model gives. `node` is its schema in the document."""

    slot: Slot
    node: Any
    required: bool


@dataclass(slots=True)
class Operation:
    """`supplied` are the slots that the app fills, and `unfilled` names required ones that it should."""

    name: str
    method: str
    path: str
    description: str
    tags: list[str]
    arguments: dict[str, Argument] = field(default_factory=dict)
    supplied: list[Slot] = field(default_factory=list)
    unfilled: list[str] = field(default_factory=list)
    #: The body's media type, if there is a body.
    media_type: str | None = None
    #: Whether the body is an object whose fields are given one by one.
    has_fields: bool = False
    #: The slots of a form's fields, by name.
    form: dict[str, Slot] = field(default_factory=dict)

    def add(self, argument: Argument) -> None:
        """Under a name that a program can write, and that no other argument has."""
        name = re.sub(r"\W+", "_", argument.slot.name).strip("_")
        name = name if name.isidentifier() else f"value_{name}"
        name = f"{name}_" if keyword.iskeyword(name) else name
        while name in self.arguments:
            name = f"{'body' if argument.slot.place == 'field' else argument.slot.place}_{name}"
        self.arguments[name] = argument


def name_of(method: str, path: str, declared: Any) -> str:
    """The operation's id, or else its method and path, as an action's name."""
    own = declared.get("operationId") if isinstance(declared, dict) else None
    name = re.sub(r"[^\w.:/-]+", "_", str(own or "")).strip("_.:/-")
    return (name or re.sub(r"\W+", "_", f"{method.lower()} {path}").strip("_"))[:128]


def essence(media_type: str) -> str:
    """A media type without its parameters."""
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return bool(_JSON.fullmatch(essence(media_type)))


class Reader:
    """Reads operations. The app fills the `headers` and `parameters` that are named here."""

    def __init__(self, document: Document, headers: Collection[str], parameters: Collection[str]) -> None:
        self._document = document
        self._headers = {name.lower() for name in headers}
        self._parameters = parameters
        self.api_keys = document.api_keys()
        self.requests = Schemas(document, "readOnly")
        self._responses = Schemas(document, "writeOnly")

    def operation(self, name: str, method: str, path: str, declared: Node, shared: Any) -> Operation:
        if not path.startswith("/") or re.search(r"[?#\\\s]|/\.\.?(/|$)", path):
            raise UsageError("Its path must start with a slash, and be nothing but a path.")
        summary, more = brief(declared.get("summary"), 150), brief(declared.get("description"), 300)
        description = more if more.startswith(summary) else f"{summary.rstrip('.')}. {more}".strip()
        tags = [str(tag) for tag in declared.get("tags") or ()]
        operation = Operation(name, method, path, description or f"{method} {path}", tags)
        listed = map(self._document.follow, [*(shared or ()), *(declared.get("parameters") or ())])
        parameters = {_identity(each["in"], each["name"]): each for each in listed}
        in_path = PLACEHOLDER.findall(path)
        for key in in_path:
            parameters.setdefault(("path", key), {"name": key, "in": "path", "schema": {"type": "string"}})
        for parameter in sorted(parameters.values(), key=lambda each: each["in"] != "path"):
            if parameter["in"] != "path" or parameter["name"] in in_path:
                self._add_parameter(operation, parameter)
        keys = [
            Slot(key, place) for place, key in self.api_keys if place != "header" and key in self._parameters
        ]
        operation.supplied += [slot for slot in keys if (slot.place, slot.name) not in parameters]
        if declared.get("requestBody"):
            self._add_body(operation, self._document.follow(declared["requestBody"]))
        return operation

    def is_the_apps(self, place: str, name: str) -> bool:
        """Whether a name is kept from the model, even if the app gives no value for it."""
        if name in self._parameters or _identity(place, name) in (_identity(*key) for key in self.api_keys):
            return True
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", "-", name).lower()
        return place in ("header", "cookie") and bool(_IDENTITY.search(words))

    def returns(self, declared: Node) -> Schema | None:
        """The outline of what the operation's 2xx responses hold, if each of them says."""
        responses = {str(code): response for code, response in (declared.get("responses") or {}).items()}
        nodes: list[Any] = []
        for code in (code for code in responses if code.startswith("2")):
            content = self._document.follow(responses[code]).get("content") or {}
            media = next((media for kind, media in content.items() if is_json(kind) or kind == "*/*"), None)
            node = {"type": "null"} if code == "204" else (media or {}).get("schema")
            if not node:
                return None
            nodes += [] if node in nodes else [node]
        if not nodes:
            return None
        return outline(self._responses, [nodes[0] if len(nodes) == 1 else {"anyOf": nodes}], is_result=True)[
            0
        ]

    def _add_parameter(self, operation: Operation, parameter: Node) -> None:
        name, place = str(parameter["name"]), parameter["in"]
        if place not in STYLES or (place in ("header", "cookie") and not HEADER_NAME.fullmatch(name)):
            raise UsageError(f"Its parameter {name!r} cannot be in {place!r}.")
        if place == "header" and (name.lower() in self._headers or _HTTP_OWN.fullmatch(name.lower())):
            return
        media_type, media = next(iter((parameter.get("content") or {"": parameter}).items()))
        slot = _slot(name, place, parameter, as_json=is_json(media_type))
        required = place == "path" or parameter.get("required") is True
        if name in self._parameters:
            operation.supplied.append(slot)
        elif self.is_the_apps(place, name):
            operation.unfilled += [name] if required else []
        else:
            node = media.get("schema", {})
            if parameter.get("description"):
                node = {"allOf": [node], "description": parameter["description"]}
            operation.add(Argument(slot, node, required))

    def _add_body(self, operation: Operation, body: Node) -> None:
        content = body["content"]
        usable = [kind for kind in content if is_json(kind) or kind == "*/*"]
        usable += [kind for form in (FORM, MULTIPART) for kind in content if essence(kind) == form]
        if not usable:
            raise UsageError(f"Its body is {', '.join(content) or 'empty'}, and not JSON or a form.")
        media = content[usable[0]] or {}
        operation.media_type = "application/json" if "*" in usable[0] else essence(usable[0])
        node = media.get("schema", {})
        shape = self.requests.shape(node)
        fields, is_form = shape.get("properties", {}), not is_json(operation.media_type)
        for name in fields if is_form else ():
            encoding = (media.get("encoding") or {}).get(name, {})
            as_json = {"style", "explode"}.isdisjoint(encoding) and (
                is_json(encoding.get("contentType", "")) or "object" in self._types(fields[name])
            )
            operation.form[name] = _slot(name, "query", encoding, as_json=as_json)
        operation.has_fields = "properties" in shape and shape["additionalProperties"] is False
        if not operation.has_fields:
            operation.add(Argument(Slot("body", "body"), node, body.get("required") is True))
            return
        for name, member in fields.items():
            if name in self._parameters:
                operation.supplied.append(Slot(name, "field"))
            elif not (is_form and "file" in self._types(member)):
                operation.add(Argument(Slot(name, "field"), member, name in shape["required"]))
            elif name in shape["required"]:
                raise UsageError(f"Its field {name!r} is a file, which a plan cannot hold.")

    def _types(self, node: Any) -> set[str]:
        """The types of a form's field and of its items, with "file" for an upload."""
        shape = self.requests.shape(node)
        if shape.get("format") == "binary":
            return {"file"}
        inner = [*shape.get("anyOf", ()), *([shape["items"]] if "items" in shape else [])]
        own = shape.get("type", [])
        return {*([own] if isinstance(own, str) else own)}.union(*map(self._types, inner))


def _identity(place: str, name: str) -> tuple[str, str]:
    return place, name.lower() if place == "header" else name


def _slot(name: str, place: str, declared: Node, *, as_json: bool) -> Slot:
    style = declared.get("style", STYLES[place][0])
    if style not in STYLES[place]:
        raise UsageError(f"Its parameter {name!r} has the style {style!r}, which a {place} cannot have.")
    explode = declared.get("explode", style == "form") is True
    return Slot(name, place, style, explode, as_json, allows_slash=declared.get("allowReserved") is True)
