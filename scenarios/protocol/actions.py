"""The steps that build a notebook. Each takes the draft from the context, and puts a new one there."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from argi_actions import ActionFailed, FromContext, Param, action
from argi_actions.scenarios.protocol.library import SECTIONS, Protocol, ProtocolName
from argi_actions.scenarios.protocol.notebook import Draft, executed
from argi_actions.scenarios.stats_app.bundles import BundleName, Bundles, MeasurementName

_FEWEST_VALUES = 10
_NEED_LIMITS = {"conformance", "performance"}

Current = Annotated[Draft, FromContext("notebook")]
NoteText = Annotated[str, Field(max_length=5000), Param("In the user's own words.", grounded=True)]


@dataclass(frozen=True)
class Saved:
    path: Path
    sections: list[str]


class Notebooks:
    def __init__(self, protocols: dict[str, Protocol], bundles: Bundles) -> None:
        self.protocols = protocols
        self.bundles = bundles

    @action(idempotent=True, context_key="notebook", show_result=False)
    def open_draft(
        self, protocol: ProtocolName, bundle: BundleName, measurement: MeasurementName = None
    ) -> Draft:
        """Begin an empty draft. Its sections and finish_draft must follow in the same plan."""
        return Draft(protocol=protocol, bundle=bundle, measurement=self.bundles.one(bundle, measurement).name)

    @action(idempotent=True, context_key="notebook", show_result=False)
    def add_section(self, section: Annotated[str, Param(choices=list(SECTIONS))], draft: Current) -> Draft:
        """Append the section that a step of the protocol names."""
        return draft.model_copy(update={"parts": [*draft.parts, ("section", section)]})

    @action(idempotent=True, context_key="notebook", show_result=False)
    def add_note(self, text: NoteText, draft: Current) -> Draft:
        """Append a remark that the user wants in the draft."""
        return draft.model_copy(update={"parts": [*draft.parts, ("note", text)]})

    @action(repeatable=True)
    def finish_draft(self, draft: Current) -> Saved:
        """Execute the draft, and save it with its outputs."""
        if objection := self.protocols[draft.protocol].objection(draft.sections):
            raise ActionFailed(objection)
        found = self.bundles.one(draft.bundle, draft.measurement)
        if len(found.values) < _FEWEST_VALUES or len(set(found.values)) == 1:
            raise ActionFailed(f"A protocol needs {_FEWEST_VALUES} values or more, and not all the same.")
        if found.lsl is None and found.usl is None and _NEED_LIMITS.intersection(draft.sections):
            raise ActionFailed(
                f"This analysis needs specification limits. Set the lower or upper limit of {draft.bundle}."
            )
        data = {key: getattr(found, key) for key in ("name", "unit", "lsl", "usl", "values")}
        notebook = executed(draft, {"bundle": draft.bundle, **data})
        path = self.bundles.new_path(f"{draft.bundle} {draft.protocol}") / "notebook.ipynb"
        path.write_text(notebook, encoding="utf-8")
        return Saved(path, draft.sections)

    @action(
        examples={
            "run the drift check on bottles": {"protocol": "drift check", "bundle": "bottles"},
            "make an overview notebook for coating": {"protocol": "overview", "bundle": "coating"},
            "do a batch release for bottles": {"protocol": "batch release", "bundle": "bottles"},
            "drift check for coating": {"protocol": "drift check", "bundle": "coating"},
            "build a notebook for bottles": {"bundle": "bottles"},
            "create a notebook for shafts": {"bundle": "shafts"},
            "analyse the length of shafts with the batch release protocol": {
                "protocol": "batch release",
                "bundle": "shafts",
                "measurement": "length",
            },
        }
    )
    def run_protocol(
        self, protocol: ProtocolName, bundle: BundleName, measurement: MeasurementName = None
    ) -> Saved:
        """Run a protocol on a bundle, to create a notebook. It has the required sections only."""
        draft = self.open_draft(protocol, bundle, measurement)
        for section in self.protocols[protocol].required:
            draft = self.add_section(section, draft)
        return self.finish_draft(draft)
