"""The ways to ask one server for a plan, from the best to the plainest, and those that it has refused."""

import functools
import re
import time
from collections.abc import Collection, Sequence

from argi_actions.chat import Capabilities, OutputFormat, RequestRejected
from argi_actions.planning._plan_schema import ReplyParts, plan_schema
from argi_actions.tools import Tool

#: The provider's own tool calls. Without them, a model writes its plan and its look-ups as JSON.
TOOL_CALLS = "tool_calls"

# A policy gives each role its own tools, and so its own schema.
_SCHEMAS_KEPT = 64
_SECONDS_REMEMBERED = 600
_NOT_ABOUT_THE_FORMAT = re.compile(
    r"context.(length|window|size)|prompt is too long|credit|billing|api.key|content.(filter|policy|management)"
    r"|max_(completion_|output_)?tokens|(invalid|unknown) model|model.not.found",
    re.IGNORECASE,
)
_ABOUT_THE_ACCOUNT_OR_A_SETTING = re.compile(
    r"credit|billing|api.key|(invalid|unknown) model|model.not.found"
    r"|temperature|top_[pk]|_penalty|reasoning.effort|budget_tokens|(unsupported|unknown) parameter",
    re.IGNORECASE,
)
_ABOUT_THE_OUTPUT = re.compile(r"response.format|output.(format|config)|json.(schema|object)|grammar", re.I)
_ABOUT_TOOLS = re.compile(r"\btools?\b|tool.choice|function.call", re.IGNORECASE)


class Wire:
    """One tier's output formats. `tools_vary` where each request has its own shortlist.

    A provider compiles each schema that it has not seen, and caches no prompt across two of them. So a
    shortlist goes with the outline of a plan, which never changes.
    """

    def __init__(self, capabilities: Capabilities, *, tools_vary: bool) -> None:
        self._capabilities = capabilities
        self._tools_vary = tools_vary
        self._compiled = functools.lru_cache(_SCHEMAS_KEPT)(self._compile)
        self._refused_once: frozenset[str] = frozenset()
        self._refused_until: dict[str, float] = {}

    def formats(self, tools: Sequence[Tool], parts: ReplyParts) -> dict[str, OutputFormat | None]:
        """The formats for a plan document, by name, in the order to try them."""
        return self._compiled(() if self._tools_vary else tuple(tools), parts)

    def _compile(self, tools: tuple[Tool, ...], parts: ReplyParts) -> dict[str, OutputFormat | None]:
        formats: dict[str, OutputFormat | None] = {}
        # Anthropic enforces every schema, and takes no open object. A plan needs those for its references.
        if self._capabilities.json_schema and self._capabilities.schema_dialect != "anthropic":
            # A strict schema must require every key, which makes a model write null for untouched fields.
            formats["schema"] = OutputFormat(plan_schema(tools, parts), "plan", strict=False)
        if self._capabilities.json_mode:
            formats["json"] = OutputFormat()
        return {**formats, "prompt": None}

    @property
    def unusable(self) -> frozenset[str]:
        """What the client cannot send, and what the server has lately refused."""
        now = time.monotonic()
        lately = frozenset(name for name, until in self._refused_until.items() if until > now)
        return lately if self._capabilities.tools else lately | {TOOL_CALLS}

    def note_success(self, refused: Collection[str]) -> None:
        """Note what a request had to give up. One refusal may be chance, so only two in a row are kept."""
        until = time.monotonic() + _SECONDS_REMEMBERED
        self._refused_until = self._refused_until | dict.fromkeys(self._refused_once & set(refused), until)
        self._refused_once = frozenset(refused)


def may_be_about_files(error: RequestRejected, format_name: str, sent_tools: bool) -> bool:
    """Whether a request with files was refused for them. Providers share no code for that, so rule out the rest."""
    text = str(error)
    names_format = format_name != "prompt" and _ABOUT_THE_OUTPUT.search(text)
    names_tools = sent_tools and _ABOUT_TOOLS.search(text)
    return not (names_format or names_tools or _ABOUT_THE_ACCOUNT_OR_A_SETTING.search(text))


def to_give_up(error: RequestRejected, format_name: str, sent_tools: bool) -> str | None:
    """What to leave out of the next request, or None if nothing plainer could help."""
    text = str(error)
    if _NOT_ABOUT_THE_FORMAT.search(text):
        return None
    plainest = format_name == "prompt"
    if sent_tools and (plainest or (_ABOUT_TOOLS.search(text) and not _ABOUT_THE_OUTPUT.search(text))):
        return TOOL_CALLS
    return None if plainest else format_name
