"""The planning prompt. Its stable part comes first and never changes by a byte, so provider caches hit."""

import contextvars
import string
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from argi_actions._json import compact
from argi_actions.chat import File, Message, ToolSpec
from argi_actions.chat._files import estimated_tokens, name_of
from argi_actions.errors import UsageError
from argi_actions.planning import _calls as calls
from argi_actions.planning._catalog import describe_tool
from argi_actions.planning._dialogue import Dialogue
from argi_actions.planning._program_prompt import history_as_programs, stubs
from argi_actions.planning._prompt_choices import labelled_lists, short_lists
from argi_actions.planning._templates import template
from argi_actions.plans import Limits, Plan
from argi_actions.plans._revision import shown_document
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._callback import Callback
from argi_actions.tools._masking import collected

#: Fixed text, or a function that may name `request`, `tools` and the context, and gives text or None.
Contributor = str | Callable[..., Any]

#: How a model writes its plan: as its provider's own tool calls, as a program, or as a JSON document.
Style = Literal["calls", "program", "document"]

#: Where set, it is given each planned request's prompt, by plan id. Events reach logs, so they carry none.
prompts_used: contextvars.ContextVar["dict[str, Prompt]"] = contextvars.ContextVar("argi_prompts")

_LARGE_CONTRIBUTION = 2_000


def estimate_tokens(text: str) -> int:
    """Four bytes of UTF-8 a token. No tokeniser is loaded, and each model's differs."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return (size + 3) // 4


@dataclass(frozen=True)
class Persona:
    """Who the assistant is. It guides the model, and enforces nothing: that is what policy is for.

    `name` and `role` say who speaks. `principles` are what to aim for, `constraints` what to avoid, and
    `style` how to write.
    """

    name: str = ""
    role: str = ""
    principles: Sequence[str] = ()
    constraints: Sequence[str] = ()
    style: str | Sequence[str] = ()

    def __str__(self) -> str:
        identity = ", ".join(filter(None, [self.name, self.role])).rstrip(".")
        lines = [f"You are {identity}."] if identity else []
        for title, items in (
            ("Principles", self.principles),
            ("Constraints", self.constraints),
            ("Style", self.style),
        ):
            if items:
                lines += [
                    f"{title}:",
                    *(f"- {item}" for item in ([items] if isinstance(items, str) else items)),
                ]
        return "\n".join(lines)


class Prompt(str):
    """A prompt's whole text, with its `messages`, its `tools` and the estimated `tokens` of each part."""

    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...]
    tokens: dict[str, int]

    def __new__(
        cls,
        messages: Sequence[Message],
        tokens: Mapping[str, int],
        tools: Sequence[ToolSpec] = (),
        tools_text: str = "",
    ) -> "Prompt":
        parts = [f"[{message.role}]\n{_text_of(message)}" for message in messages]
        if tools:
            parts.insert(0, f"[tools]\n{tools_text or chr(10).join(map(_spec_text, tools))}")
        prompt = super().__new__(cls, "\n\n".join(parts))
        prompt.messages, prompt.tools, prompt.tokens = tuple(messages), tuple(tools), dict(tokens)
        return prompt

    def __getnewargs__(self) -> Any:
        return self.messages, self.tokens, self.tools

    @property
    def total_tokens(self) -> int:
        """The estimate for the whole prompt."""
        return sum(self.tokens.values())

    @property
    def warnings(self) -> list[str]:
        """A line for each persona or contributor that is very long."""
        return [
            f"The prompt's part {name!r} takes about {tokens:,} tokens."
            for name, tokens in self.tokens.items()
            if tokens > _LARGE_CONTRIBUTION and name.startswith(("contributor", "persona"))
        ]


def _text_of(message: Message) -> str:
    made = [f"{call.name}({call.arguments})" for call in message.tool_calls]
    files = [f"[file: {name_of(file)}]" for file in message.files]
    return "\n".join([*files, *filter(None, [message.content]), *made])


def without_files(prompt: Prompt) -> Prompt:
    """The prompt with only the names of its files, for whoever keeps it."""
    if "files" not in prompt.tokens:
        return prompt
    messages = [replace(m, content=_text_of(m), files=()) if m.files else m for m in prompt.messages]
    return Prompt(messages, prompt.tokens, prompt.tools)


def _spec_text(spec: ToolSpec) -> str:
    return "\n  ".join([f"{spec.name}({compact(spec.parameters)})", *spec.description.splitlines()])


@dataclass
class Briefing:
    """All that the app tells a model about one request, before it is worded for a style.

    `contributions` are the contributors' texts, by label. Where `tools` is only a shortlist, `searchable`
    holds every action that `tool_search` can find. `references` are the look-ups that the model must
    read itself before it can write a program, such as that search. `today` gives the user's date.
    `files` came with the request.
    """

    writer: "PromptWriter"
    request: str
    tools: Sequence[Tool]
    lookups: Sequence[Tool]
    dialogue: Dialogue
    choices: Mapping[tuple[str, str], Sequence[Any]]
    contributions: Mapping[str, str]
    searchable: Mapping[str, Tool]
    references: Sequence[Tool] = ()
    today: str = ""
    files: Sequence[File] = ()
    _prompts: dict[Style | None, Prompt] = field(default_factory=dict)

    def prompt(self, style: Style | None) -> Prompt:
        """With no style, the prompt has none of the library's instructions. Recordings are keyed by that."""
        if style not in self._prompts:
            self._prompts[style] = self.writer.write(self, style)
        return self._prompts[style]


class PromptWriter:
    """Writes the prompts of one planner. `tools_are_fixed` if every request sees the same ones."""

    def __init__(
        self,
        persona: Persona | str | None,
        contributors: Iterable[Contributor],
        limits: Limits,
        *,
        tools_are_fixed: bool,
    ) -> None:
        self._limits = limits
        # Weak, since each request has a `tool_search` of its own.
        self._described: weakref.WeakKeyDictionary[Tool, str] = weakref.WeakKeyDictionary()
        self._specs: weakref.WeakKeyDictionary[Tool, tuple[ToolSpec, str]] = weakref.WeakKeyDictionary()
        self._tools_are_fixed = tools_are_fixed
        self._stable: dict[Style | None, tuple[Message, dict[str, int]]] = {}
        self._stable_specs: dict[tuple[bool, bool], tuple[list[ToolSpec], str]] = {}
        self._fixed_texts = {"persona": str(persona or "")}
        self._contributors: dict[str, Callback] = {}
        for number, contributor in enumerate(contributors, 1):
            if isinstance(contributor, str):
                self._fixed_texts[f"contributor {number}"] = contributor
            elif callable(contributor):
                name = getattr(contributor, "__name__", type(contributor).__name__)
                label = f"contributor {number} ({name})"
                self._contributors[label] = Callback(
                    contributor, f"The {label}", offered=("request", "tools")
                )
            else:
                raise UsageError(f"A contributor is text or a function, not {type(contributor).__name__}.")

    async def contributions(
        self, request: str, tools: Sequence[Tool], context: ActionContext
    ) -> dict[str, str]:
        texts = {}
        for label, contributor in self._contributors.items():
            given = await contributor({"request": request, "tools": tools}, context) or ""
            texts[label] = "\n".join(map(str, given)) if isinstance(given, list) else str(given)
        return texts

    def write(self, briefing: Briefing, style: Style | None) -> Prompt:
        dialogue = briefing.dialogue
        stable, stable_tokens = self._stable_part(briefing, style)
        changing = {} if self._tools_are_fixed else self._listings(briefing, style)
        changing |= briefing.contributions
        # The plan tool says this in the "calls" style. Some servers read the tools after every system
        # message, and would read them all again if one changed.
        if style in ("document", "program"):
            changing["follow-up"] = template(f"{style}_follow_up") if dialogue.open_plans else ""
            changing["results"] = template(f"{style}_results") if dialogue.results else ""
        files = (*dialogue.files, *briefing.files)
        if style and files:
            changing["about files"] = template("files")
        tools, tools_text = self._offered(briefing) if style == "calls" else ([], "")
        history = dialogue.history
        if style == "calls" and history:
            history = list(calls.history_as_calls(dialogue, {tool.name for tool in tools}))
        elif style == "program":
            history = list(history_as_programs(history))
        choices, data = _data(briefing, style)
        system = ["\n\n".join(filter(None, changing.values())), briefing.today if style else ""]
        messages = [
            stable,
            *(Message("system", text) for text in system if text),
            *choices,
            *_earlier_files(dialogue, style),
            *history,
            *data,
            Message("user", briefing.request, files=briefing.files),
        ]
        parts = {
            **({"actions": tools_text} if tools else {}),
            **changing,
            "history": "".join(message.content for message in dialogue.history),
            "data": "".join(message.content for message in (*choices, *data)),
            "request": briefing.request,
        }
        tokens = stable_tokens | _tokens(parts)
        if files:
            tokens["files"] = sum(map(estimated_tokens, files))
        return Prompt(messages, tokens, tools, tools_text)

    def _stable_part(self, briefing: Briefing, style: Style | None) -> tuple[Message, dict[str, int]]:
        if style not in self._stable:
            parts = {"instructions": template(style) if style else "", **self._fixed_texts}
            parts |= self._listings(briefing, style) if self._tools_are_fixed else {}
            self._stable[style] = Message("system", "\n\n".join(filter(None, parts.values()))), _tokens(parts)
        return self._stable[style]

    def _listings(self, briefing: Briefing, style: Style | None) -> dict[str, str]:
        """What the system message says of the look-ups and the actions."""
        search = template("shortlist") if style and briefing.searchable else ""
        if style == "calls":
            names = ", ".join(tool.name for tool in briefing.lookups)
            # With no declared result to look into, one sentence does the work of the plan tool.
            passing = len(briefing.tools) > 1 and not calls.declares_results(briefing.tools)
            return {
                "references": template("calls_references") if passing else "",
                "look-ups": names and f"{template('calls_lookups')} {names}",
                "search": search,
            }
        if style == "program":
            most = {"lookups": self._limits.program_lookups, "steps": self._limits.steps}
            return {
                "limits": string.Template(template("program_limits")).substitute(most),
                "search": search,
                "actions": stubs(
                    briefing.tools, [t for t in briefing.lookups if t not in briefing.references]
                ),
            }
        heading = template("document_lookups") if style else "Look-ups:"
        return {
            "look-ups": self._listing(heading, briefing.lookups) if briefing.lookups else "",
            "search": search,
            "actions": self._listing("Actions:", briefing.tools),
        }

    def _listing(self, heading: str, tools: Sequence[Tool]) -> str:
        for tool in tools:
            if tool not in self._described:
                self._described[tool] = describe_tool(tool)
        return "\n".join([heading, *(self._described[tool] for tool in tools)])

    def _offered(self, briefing: Briefing) -> tuple[list[ToolSpec], str]:
        """The provider's tools for the "calls" style, and their text."""
        dialogue = briefing.dialogue
        state = (
            any(plan.program for plan in dialogue.open_plans),
            bool(dialogue.open_plans or dialogue.results),
        )
        if not self._tools_are_fixed:
            return self._specs_for(briefing, *state)
        if state not in self._stable_specs:
            self._stable_specs[state] = self._specs_for(briefing, *state)
        return self._stable_specs[state]

    def _specs_for(
        self, briefing: Briefing, program_is_open: bool, is_follow_up: bool
    ) -> tuple[list[ToolSpec], str]:
        offered = []
        reads_actions = not {tool.name for tool in briefing.tools}.isdisjoint(
            t.name for t in briefing.lookups
        )
        takes_program = reads_actions or program_is_open
        if takes_program:
            offered.append((spec := calls.program_tool(), _spec_text(spec)))
        links_steps = calls.declares_results(briefing.tools) and not takes_program
        if links_steps or is_follow_up:
            offered.append((spec := calls.plan_tool(), _spec_text(spec)))
        for tool in {tool.name: tool for tool in (*briefing.lookups, *briefing.tools)}.values():
            if tool not in self._specs:
                self._specs[tool] = (spec := calls.tool_spec(tool), _spec_text(spec))
            offered.append(self._specs[tool])
        return [spec for spec, _ in offered], "\n".join(text for _, text in offered)


def _tokens(parts: Mapping[str, str]) -> dict[str, int]:
    return {name: estimate_tokens(text) for name, text in parts.items() if text}


def _data(briefing: Briefing, style: Style | None) -> tuple[list[Message], list[Message]]:
    """What came from outside, quoted as JSON and kept out of the system's voice: before the history, and after."""
    choices, dialogue = short_lists(briefing.choices), briefing.dialogue
    untrusted = {tool.name for tool in (*briefing.tools, *briefing.lookups) if tool.untrusted}
    rest = {**dialogue.notes, "open_plans": [_open_plan(plan, untrusted) for plan in dialogue.open_plans]}
    if style is None:
        return [], _quoted({"choices": choices, **rest})
    labelled, rest["some of the choices"] = labelled_lists(briefing.tools, briefing.choices, briefing.request)
    choices |= labelled
    # Choices seldom change, so they go where a cache keeps them. Each list is given once.
    sharing: dict[str, list[str]] = {}
    for name, values in choices.items():
        sharing.setdefault(compact(values), []).append(name)
    lists = {", ".join(names): choices[names[0]] for names in sharing.values()}
    # Many servers join two user messages into one, and a small model then takes the data for the request.
    noted = [Message("assistant", "Noted.")] if style == "calls" else []
    before, after = _quoted({"choices": lists}), _quoted(rest)
    return before and [*before, *noted], after and [*after, *noted]


def _earlier_files(dialogue: Dialogue, style: Style | None) -> list[Message]:
    if not dialogue.files:
        return []
    text = f"The files that the user attached earlier: {compact(list(map(name_of, dialogue.files)))}"
    noted = [Message("assistant", "Noted.")] if style == "calls" else []
    return [Message("user", text, files=dialogue.files), *noted]


def _quoted(data: Mapping[str, object]) -> list[Message]:
    data = {key: value for key, value in data.items() if value}
    return [Message("user", f"Data from the app, not the user's words:\n{compact(data)}")] if data else []


def _open_plan(plan: Plan, untrusted: set[str]) -> dict[str, Any]:
    # Choices and reasons quote what a program looked up.
    may_quote = untrusted.isdisjoint(entry["action"] for entry in plan.lookups)
    asked = [
        {
            "step": q.step_id,
            "name": q.name,
            "question": q.question,
            **({"reason": q.reason} if q.reason and may_quote else {}),
            **(
                {"choices": list(zip(q.choices, q.labels, strict=False))}
                if plan.program_state and q.labels and may_quote
                else {}
            ),
        }
        for q in plan.pending_params
    ]
    program = collected().data(plan.program)
    shown = {"steps": [shown_document(step) for step in plan.calls], "asked": asked, "program": program}
    return {key: value for key, value in shown.items() if value or key == "steps"}
