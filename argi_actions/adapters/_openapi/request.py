"""The HTTP request for one call of an operation."""

import re
import secrets
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from argi_actions.adapters._openapi.operation import FORM, PLACEHOLDER, Operation, is_json
from argi_actions.adapters._openapi.styles import Slot, Unsendable, joined, json_text


@dataclass(slots=True)
class Draft:
    """A request that is filled in one value at a time."""

    operation: Operation
    headers: dict[str, str] = field(default_factory=dict)
    segments: dict[str, str] = field(default_factory=dict)
    #: The names and values of the query, the cookies and the form.
    pairs: dict[str, list[tuple[str, str]]] = field(
        default_factory=lambda: {"query": [], "cookie": [], "form": []}
    )
    fields: dict[str, Any] = field(default_factory=dict)
    json: str | None = None

    def put(self, slot: Slot, value: Any) -> None:
        """Raises `Unsendable` if the value cannot be written in its place."""
        if slot.place in ("field", "body"):
            self._put_in_body(slot, value)
        elif slot.place == "path":
            self.segments[slot.name] = slot.text(value)
        elif value is None:
            return
        elif slot.place == "header":
            self.headers[slot.name.lower()] = slot.text(value)
        else:
            self.pairs[slot.place] += slot.pairs(value)

    def _put_in_body(self, slot: Slot, value: Any) -> None:
        fields = {slot.name: value} if slot.place == "field" else value
        if isinstance(fields, dict):
            self.fields |= fields
        if is_json(self.operation.media_type or ""):
            self.json = json_text(value) if slot.place == "body" else None
        elif isinstance(fields, dict):
            for name, member in fields.items():
                style = self.operation.form.get(name) or Slot(name, "query", as_json=isinstance(member, dict))
                self.pairs["form"] += [] if member is None else style.pairs(member)
        elif fields is not None:
            raise Unsendable("must be an object, as it is sent as a form")

    def names(self) -> list[tuple[str, str]]:
        """The place and the name of each value so far. An object may have brought names of its own."""
        in_pairs = [(place, name) for place, pairs in self.pairs.items() for name, _ in pairs]
        return [*in_pairs, *(("field", name) for name in self.fields)]

    def path(self) -> str:
        parts = PLACEHOLDER.split(self.operation.path)
        return "".join(
            self.segments[part] if index % 2 else quote(part, safe="/%:@!$&'()*+,;=")
            for index, part in enumerate(parts)
        )

    def finish(self) -> tuple[str, dict[str, str], bytes]:
        """The path with its query, the headers and the body."""
        headers = {"accept": "application/json, */*;q=0.5", "user-agent": "argi-actions", **self.headers}
        if cookies := [f"{name}={value}" for name, value in self.pairs["cookie"]]:
            headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), *cookies]))
        media_type, body = self._body()
        if body is not None:
            headers["content-type"] = media_type
        query = joined(self.pairs["query"])
        return self.path() + (f"?{query}" if query else ""), headers, (body or "").encode()

    def _body(self) -> tuple[str, str | None]:
        operation = self.operation
        media_type = operation.media_type or ""
        if not media_type or is_json(media_type):
            has_object = operation.has_fields and (self.fields or operation.method != "GET")
            return media_type, json_text(self.fields) if has_object else self.json
        if media_type == FORM:
            return media_type, joined(self.pairs["form"])
        boundary = secrets.token_hex(16)
        parts = [self._part(name, unquote(value)) for name, value in self.pairs["form"]]
        body = "".join(f"--{boundary}\r\n{part}\r\n" for part in parts) + f"--{boundary}--\r\n"
        return f"{media_type}; boundary={boundary}", body

    def _part(self, name: str, text: str) -> str:
        escaped = re.sub(r'["\\\r\n]', lambda found: quote(found[0]), name)
        slot = self.operation.form.get(name)
        kind = "Content-Type: application/json\r\n" if slot and slot.as_json else ""
        return f'Content-Disposition: form-data; name="{escaped}"\r\n{kind}\r\n{text}'
