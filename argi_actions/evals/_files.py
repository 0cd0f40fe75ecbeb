"""A case file's rows, each with its line, from YAML, JSON Lines or JSON as people save them."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from argi_actions._json import DECODER
from argi_actions._text import quoted
from argi_actions.errors import UsageError, needs_extra

if TYPE_CHECKING:
    import yaml

Row = tuple[str, Any]

_MOST_BYTES = 50_000_000
_BETWEEN_ROWS = re.compile(r"(?:[\s\ufeff,\[\]\x1a\x1e]|(?:#|//)[^\n]*)*")
# Cases that a chat model wrote often come in a Markdown fence.
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)
_NO_BREAK_SPACE = re.compile(r"(?:^[ -]*|:)\xa0", re.MULTILINE)
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_TEXT_KEYS = ("id", "request", "dialogue", "owner")
_NUMBER_SIGN = re.compile(r"[ \t]+(#\d\w*)")


def read_rows(path: Path) -> list[Row]:
    """Each case's data, after where it stands, as in "cases.yaml, line 3"."""
    text = _text(path)
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or (
        path.suffix.lower() not in (".yaml", ".yml") and re.match(r'[\s\[]*{\s*"', text)
    )
    try:
        return list(_json_rows(path, text) if is_json else _Yaml(path, text).rows())
    except RecursionError:
        raise UsageError(f"{path} nests too deeply, or refers to itself. Write its values out.") from None


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"The cases at {path} cannot be read: {error.strerror}. Check the path.") from None
    if len(data) > _MOST_BYTES:
        raise UsageError(f"{path} is larger than {_MOST_BYTES // 10**6} MB. Split it.")
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8, in YAML or JSON Lines.")
    return _FENCE.sub("", re.sub(r"\r+\n?", "\n", text))


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    """Objects one after another, whether a line each, spread over lines, or in a list."""
    end, line, counted = 0, 1, 0
    while (gap := _BETWEEN_ROWS.match(text, end)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            row, end = DECODER.raw_decode(text, start)
        except ValueError as error:
            cause = str(error)
            if isinstance(error, json.JSONDecodeError):
                cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
                if text[: error.pos + 1].rstrip("}]").rstrip().endswith(","):
                    cause += ". Is there a comma too many?"
            raise UsageError(f"{path}, line {line}: this case is not JSON ({cause}).") from None
        if isinstance(row, dict) and isinstance(row.get("cases"), list):
            yield from ((f"{path}, case {number}", case) for number, case in enumerate(row["cases"], 1))
        else:
            yield f"{path}, line {line}", row


class _Yaml:
    """Reads no more into unquoted text than can be written back: `no`, `007` and dates stay text."""

    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text = path, text
        # Aliases of aliases can make a small file stand for a huge one.
        self._values_left = 100_000 + 10 * len(text)

    def rows(self) -> Iterator[Row]:
        for document in self._documents():
            listed = self._members(document).get("cases", document) if document.id == "mapping" else document
            for node in listed.value if listed.id == "sequence" else [listed] if listed.value else []:
                if node.id != "mapping":
                    yield self._where(node), self._data(node)
                    continue
                members = self._members(node).items()
                yield self._where(node), {key: self._data(part, key in _TEXT_KEYS) for key, part in members}

    def _documents(self) -> list[Any]:
        with needs_extra("evals"):
            import yaml
        try:
            return list(yaml.compose_all(self._text, yaml.SafeLoader))
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            line = mark.line + 1 if mark else 1
            cause = " ".join(filter(None, [error.context, error.problem]))
            if error.context_mark and error.context_mark.line + 1 != line:
                cause = f"{error.context} that starts at line {error.context_mark.line + 1}, {error.problem}"
        except yaml.reader.ReaderError as error:
            line, cause = self._text.count("\n", 0, error.position) + 1, "it has a control character"
        fix = "Check the indentation, and put quotes around text that has any of : ? # [ ] { }."
        if "'\\t'" in cause:
            fix = "Indent with spaces, and not tabs."
        elif odd := _NO_BREAK_SPACE.search(self._text):
            fix = f"Line {self._text.count(chr(10), 0, odd.start()) + 1} has a no-break space: type a plain one."
        raise UsageError(f"{self._path}, line {line}: this is not YAML ({cause}). {fix}")

    def _where(self, node: "yaml.Node") -> str:
        return f"{self._path}, line {node.start_mark.line + 1}"

    def _members(self, mapping: Any) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, node in mapping.value:
            self._count(key)
            if key.id != "scalar":
                raise UsageError(
                    f"{self._where(key)}: a name is expected here. Put quotes around text with braces."
                )
            if key.value in own:
                raise UsageError(
                    f"{self._where(key)}: {quoted(key.value)} is given twice. Does a new case lack its dash?"
                )
            sources = node.value if node.id == "sequence" else [node]
            if key.value == "<<" and all(source.id == "mapping" for source in sources):
                for source in sources:
                    merged = self._members(source) | merged
            else:
                own[key.value] = node
        return merged | own

    def _count(self, node: Any) -> None:
        self._values_left -= 1
        if self._values_left < 0:
            raise UsageError(f"{self._where(node)}: its aliases stand for too much. Write the values out.")

    def _data(self, node: Any, as_text: bool = False) -> Any:
        self._count(node)
        if node.id == "mapping":
            return {key: self._data(part) for key, part in self._members(node).items()}
        if node.id == "sequence":
            return [self._data(part, as_text) for part in node.value]
        text: str = node.value
        if node.style:
            return text.removesuffix("\n") if as_text else text
        if lost := _NUMBER_SIGN.match(self._text, node.end_mark.index):
            raise UsageError(
                f"{self._where(node)}: YAML takes {lost[1]} for the start of a comment. Put quotes around the text."
            )
        if as_text and text:
            return text
        for kind in (int, float):
            if re.fullmatch(r"-?[\d.]{1,40}", text) and _round_trips(kind, text):
                return kind(text)
        return _WORDS.get(text.lower(), text)


def _round_trips(kind: type, text: str) -> bool:
    try:
        return str(kind(text)) == text
    except ValueError:
        return False
