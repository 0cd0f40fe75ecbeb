"""Skills: folders with a `SKILL.md`, summarised in the prompt and read on demand."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from argi_actions._json import compact
from argi_actions._sync import run_blocking
from argi_actions._text import quoted
from argi_actions.errors import ActionFailed, UsageError, needs_extra
from argi_actions.planning._catalog import describe_tool
from argi_actions.tools import ActionContext, KeywordSearch, Tool, action
from argi_actions.tools._policy import Policy, visible_tools
from argi_actions.tools._registry import as_registry

logger = logging.getLogger("argi_actions")

READ_SKILL = "read_skill"

_MAIN_FILE = "SKILL.md"
_LARGEST_FILE = 1_048_576
_LONGEST_HEADER = 20_000
_LONGEST_SUMMARY = 1_024
_PAGE = 8_000
_MOST_FILES_LISTED = 50
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_PLAIN_VALUE = re.compile(r"^([\w-]+):[ \t]+([^\s\"'|>].*(?:\n[ \t]+\S.*)*)", re.MULTILINE)


class _Unreadable(Exception):
    pass


@dataclass(frozen=True, slots=True)
class _Skill:
    name: str
    description: str
    tools: tuple[str, ...]
    folder: Path
    body: str


class Catalog(dict[str, _Skill]):
    """The skills as they were at one moment."""

    def summary(self) -> str:
        lines = [compact({"name": skill.name, "description": skill.description}) for skill in self.values()]
        heading = (
            f"Skills. When one fits the request, first read it with {READ_SKILL}: it may give more tools."
        )
        return "\n".join([heading, *lines]) if lines else ""

    def tools_of(self, names: Iterable[str]) -> set[str]:
        return {tool for name in names if name in self for tool in self[name].tools}

    def reader(self, tools: Sequence[Tool], read: list[str]) -> Tool:
        """`read_skill`, which notes in `read` each skill that it has given."""

        def read_skill(name: str, path: str = _MAIN_FILE, offset: int = 0) -> dict[str, Any]:
            page = self.page(name, path, offset, tools)
            if name not in read:
                read.append(name)
            return page

        return _as_tool(read_skill)

    def page(self, name: str, path: str, offset: int, tools: Sequence[Tool]) -> dict[str, Any]:
        if (skill := self.get(name)) is None:
            raise ActionFailed(f"There is no skill {quoted(name)}. The skills are: {', '.join(self)}.")
        is_main, offset = path in ("", _MAIN_FILE), max(offset, 0)
        try:
            text = skill.body if is_main else _text_of(skill.folder, path)
        except _Unreadable as problem:
            raise ActionFailed(f"{quoted(path)} {problem}") from None
        page: dict[str, Any] = {"next_offset": offset + _PAGE} if len(text) > offset + _PAGE else {}
        page["text"] = text[offset : offset + _PAGE]
        if is_main and not offset:
            page["files"] = _files_in(skill.folder)
            page["tools"] = [describe_tool(tool) for tool in tools if tool.name in skill.tools]
        return page


class Skills:
    """The skills in some folders: each is one skill, or holds skills. They are read afresh for every turn.

    A skill's `allowed-tools` names actions that stay out of sight until it has been read.

    That keeps prompts small, but it is no permission. Use a policy for that.

    A skill is a folder with a `SKILL.md`, which starts with YAML that has its `name` and `description`. The
    prompt has each description, and the model reads the rest with `read_skill`. That tool also gives the
    folder's other text files, of up to 1 MB. It never leaves the folder, and runs no script.

    Folders are searched three levels deep. A bad skill raises at the start. One that breaks later is logged,
    and keeps its last good form. It needs the `skills` extra.
    """

    def __init__(self, *folders: str | os.PathLike[str]) -> None:
        if not folders or not all(isinstance(folder, str | os.PathLike) for folder in folders):
            raise UsageError('Skills takes the path of each folder, as in Skills("skills", "more/skills").')
        self._folders = [Path(folder).expanduser().absolute() for folder in folders]
        if absent := [folder for folder in self._folders if not folder.is_dir()]:
            raise UsageError(
                f"{absent[0]} is not a folder. Name one that holds SKILL.md, or folders that do."
            )
        self._parsed: dict[Path, tuple[str, _Skill]] = {}
        catalog, self._problems = self._scan()
        if self._problems:
            raise UsageError("\n".join(self._problems))
        if not catalog:
            logger.warning("There is no %s in %s yet.", _MAIN_FILE, ", ".join(map(str, self._folders)))

    def _catalog(self) -> Catalog:
        """A skill that an edit has broken keeps its last good form, so that its tools stay its own."""
        catalog, problems = self._scan()
        for problem in problems:
            if problem not in self._problems:
                logger.warning("%s", problem)
        self._problems = problems
        return catalog

    def _scan(self) -> tuple[Catalog, list[str]]:
        catalog, problems, parsed = Catalog(), [], {}
        for file in dict.fromkeys(file for folder in self._folders for file in _main_files(folder)):
            known = self._parsed.get(file)
            try:
                folder = file.parent.resolve()
                text = _text_of(folder, file.name)
                if known is None or known[0] != text or known[1].folder != folder:
                    known = text, _parse(text, folder)
            except _Unreadable as problem:
                problems.append(f"{file} {problem}")
            if known:
                parsed[file] = known
                if (first := catalog.setdefault(known[1].name, known[1])).folder != known[1].folder:
                    problems.append(
                        f"{file} has the name {first.name!r}, as {first.folder} does. Rename one."
                    )
        self._parsed = parsed
        return catalog, problems

    def for_planner(self, actions: Any, *, policy: Policy | None = None) -> dict[str, Any]:
        """A planner's options for these skills: `Planner(model, actions, **skills.for_planner(actions))`.

        Give the planner's `policy` here, so that a skill shows no tool that the policy hides.
        """
        registry = as_registry(actions)

        def skills() -> str:
            return self._catalog().summary()

        async def read_skill(
            context: ActionContext, name: str, path: str = _MAIN_FILE, offset: int = 0
        ) -> dict[str, Any]:
            tools = await visible_tools(policy, list(registry), context) if policy else list(registry)
            return await run_blocking(lambda: self._catalog().page(name, path, offset, tools))

        options: dict[str, Any] = {
            "contributors": [skills],
            "lookups": [_as_tool(read_skill)],
            "policy": policy,
        }
        catalog = self._catalog()
        if any(name in registry for name in catalog.tools_of(catalog)):
            options["search"] = _OutsideSkills(self, registry)
        return options


class _OutsideSkills:
    """A planner's shortlist: the tools that belong to no skill, the best matches first."""

    def __init__(self, skills: Skills, registry: Iterable[Tool]) -> None:
        self._skills = skills
        self._tools = list(registry)
        self._keywords = KeywordSearch(self._tools)

    def search(self, query: str, limit: int = 5) -> list[Tool]:
        catalog = self._skills._catalog()
        hidden = catalog.tools_of(catalog)
        ranked = dict.fromkeys([*self._keywords.search(query, limit + len(hidden)), *self._tools])
        return [tool for tool in ranked if tool.name not in hidden][:limit]


def _as_tool(read_skill: Callable[..., Any]) -> Tool:
    description = "Read a skill's instructions, or with `path` one of its files. `offset` reads further on."
    return Tool.from_function(action(name=READ_SKILL, description=description, read_only=True)(read_skill))


def _main_files(folder: Path, depth: int = 3) -> list[Path]:
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        if own := [entry for entry in entries if entry.name.lower() == _MAIN_FILE.lower()]:
            return own[:1]
        return [f for entry in entries if depth and entry.is_dir() for f in _main_files(entry, depth - 1)]
    except OSError:
        return []


def _files_in(folder: Path) -> list[str]:
    found: list[str] = []
    for root, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (
            (Path(root) / name).relative_to(folder).as_posix() for name in sorted(files) if name[0] != "."
        )
        found += [path for path in paths if path.lower() != _MAIN_FILE.lower()]
        if len(found) >= _MOST_FILES_LISTED:
            break
    return found[:_MOST_FILES_LISTED]


def _text_of(folder: Path, path: str) -> str:
    """A file's text. Links are followed first, so none leads out of the folder, or to a hidden file."""
    try:
        file = (folder / path).resolve()
        inside = file.is_relative_to(folder) and not any(p[0] == "." for p in file.relative_to(folder).parts)
        if not inside or not file.is_file():
            raise _Unreadable("is not a file in the skill's folder.")
        with file.open("rb") as stream:
            data = stream.read(_LARGEST_FILE + 1)
    except (OSError, ValueError, RuntimeError):
        raise _Unreadable("cannot be read.") from None
    if len(data) > _LARGEST_FILE:
        raise _Unreadable(f"is larger than the limit of {_LARGEST_FILE:,} bytes.")
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise _Unreadable("is not text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse(text: str, folder: Path) -> _Skill:
    if not (header := _HEADER.match(text[:_LONGEST_HEADER])):
        raise _Unreadable(
            "must start with a short header between two --- lines, which gives its description."
        )
    fields = _fields((header[1] or "").replace("\xa0", " "))  # Text pasted from a page has no-break spaces.
    name, description = fields.get("name") or folder.name, fields.get("description")
    tools = fields.get("allowed-tools") or fields.get("allowed_tools") or []
    if isinstance(tools, str):
        tools = re.findall(r"[^\s,\[\]\"']+", re.sub(r"\([^()]*\)", "", tools))
    if not isinstance(description, str) or not description.strip():
        raise _Unreadable("needs a `description:` in its header, which says in words when to use the skill.")
    if not isinstance(name, str) or not (name := name.strip()).isprintable() or not 0 < len(name) <= 64:
        raise _Unreadable("needs a `name:` of one line, and of at most 64 characters.")
    if not isinstance(tools, list) or not all(isinstance(tool, str) for tool in tools):
        raise _Unreadable("must give `allowed-tools:` as a list of names.")
    summary = " ".join(description.split())[:_LONGEST_SUMMARY]
    return _Skill(name, summary, tuple(tools), folder, text[header.end() :].strip())


def _fields(header: str) -> dict[str, Any]:
    with needs_extra("skills"):
        import yaml

    # People write "description: Use when: ...", which is not YAML, so a second try quotes such values.
    lenient = _PLAIN_VALUE.sub(lambda line: f"{line[1]}: {compact(' '.join(line[2].split()))}", header)
    problem = "it must hold `key: value` lines"
    for text in (header, lenient):
        try:
            # Every value stays text, so "name: 2024" and "name: no" are names.
            fields = yaml.load(text, yaml.BaseLoader) or {}
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            problem = f"see line {mark.line + 2}" if mark and text is header else problem
        else:
            if isinstance(fields, dict):
                return {key.lower(): value for key, value in fields.items()}
    raise _Unreadable(f"has a header that is not valid YAML: {problem}.")
