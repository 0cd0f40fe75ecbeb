"""The written protocols, and the look-ups through which a planner reads them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from argi_actions import ActionFailed, Param, Plan, UsageError, action
from argi_actions._text import quoted

PROTOCOLS = Path(__file__).parent / "protocols"
SECTIONS = {path.stem: path for path in sorted((Path(__file__).parent / "sections").glob("*.md"))}
SETUP = SECTIONS.pop("_setup")

_STEP = re.compile(r"^\d+\.\s+`([^`]+)`(\s+\(optional\))?", re.MULTILINE)


def _protocol_names(self: Any) -> list[str]:
    return list(self.protocols)


# For the actions of any object that has `protocols`.
ProtocolName = Annotated[str, Param(ask="Which protocol?", choices=_protocol_names)]


@dataclass(frozen=True)
class Protocol:
    """`sections` are all that its numbered steps name, in order; `required` are those not marked optional."""

    name: str
    purpose: str
    text: str
    sections: list[str]
    required: list[str]

    @classmethod
    def read(cls, path: Path) -> "Protocol":
        text = path.read_text(encoding="utf-8-sig")
        steps = _STEP.findall(text)
        sections = [section for section, _ in steps]
        if not sections or not set(sections) <= SECTIONS.keys():
            raise UsageError(
                f"{path.name} needs numbered steps such as: 1. `summary`: Start here. "
                f"Each names one of the sections {', '.join(SECTIONS)}."
            )
        prose = (line for line in text.splitlines() if line.strip() and not line.startswith("#"))
        required = [section for section, optional in steps if not optional]
        return cls(re.sub(r"[-_]", " ", path.stem), next(prose), text, sections, required)

    def objection(self, sections: list[str]) -> str | None:
        """Why a notebook with these sections would not follow the protocol."""
        if sections == [each for each in self.sections if each in sections or each in self.required]:
            return None
        order = ", ".join(each if each in self.required else f"{each} (optional)" for each in self.sections)
        return f"The protocol {quoted(self.name)} takes these sections, once each and in this order: {order}."


class Library:
    def __init__(self, folder: str | Path) -> None:
        self.protocols = {each.name: each for each in map(Protocol.read, sorted(Path(folder).glob("*.md")))}
        if not self.protocols:
            raise UsageError(f"There is no protocol in {folder}. Write each as a .md file.")

    @action(read_only=True, examples={"which protocols are there?": {}})
    def list_protocols(self) -> list[dict[str, str]]:
        """List the analysis protocols, and what each is for."""
        return [{"protocol": each.name, "purpose": each.purpose} for each in self.protocols.values()]

    @action(read_only=True, examples={"show the drift check protocol": {"protocol": "drift check"}})
    def read_protocol(self, protocol: ProtocolName) -> str:
        """Read the text of one protocol."""
        if protocol not in self.protocols:
            raise ActionFailed(f"The protocols are: {', '.join(self.protocols)}.")
        return self.protocols[protocol].text

    def followed(self, plan: Plan) -> str | None:
        """A validator: a plan that strays from its protocol is corrected before any of it runs."""
        protocol: Any = None
        sections: list[Any] = []
        for step in plan.calls:
            if step.action not in ("open_draft", "add_section", "add_note", "finish_draft"):
                continue
            if step.when or step.for_each or (step.action == "open_draft") != (protocol is None):
                return "Plan open_draft, its sections, then finish_draft; with no when or for_each."
            if step.action == "open_draft":
                protocol, sections = self.protocols.get(str(step.args["protocol"])), []
                if protocol is None:
                    return "Write out the protocol's name."
            elif step.action == "add_section":
                sections.append(step.args["section"])
            elif step.action == "finish_draft":
                if objection := protocol.objection(sections):
                    return str(objection)
                protocol = None
        return "End the notebook with finish_draft." if protocol else None
