"""The planner reads a written analysis protocol, and its plan builds a Jupyter notebook that follows it."""

from pathlib import Path

from argi_actions import Persona
from argi_actions.conversation import App
from argi_actions.scenarios.protocol.library import PROTOCOLS, Library
from argi_actions.scenarios.stats_app.bundles import Bundles

__all__ = ["create_app"]


def create_app(
    output: str | Path = "argi-output", *, data: str | Path | None = None, protocols: str | Path = PROTOCOLS
) -> App:
    """`protocols` is a folder of Markdown files. `output` and `data` are as in stats_app."""
    from argi_actions.scenarios.protocol.actions import Notebooks  # Needs the "protocol" extra.

    bundles, library = Bundles(output, data), Library(protocols)
    return App(
        [library, bundles, Notebooks(library.protocols, bundles)],
        name="protocol",
        persona=Persona(
            role="an analyst who follows written protocols",
            principles=[
                "Before you plan a notebook, look up the protocols, and read the one that fits the request.",
                "Plan open_draft, an add_section for each step of the protocol that applies, then finish_draft.",
                "Use run_protocol only if you can make no look-up.",
            ],
            constraints=["Ask for a bundle that the user has not named.", "If no protocol fits, say so."],
        ),
        examples=[
            "which protocols are there?",
            "show the batch release protocol",
            "run the drift check on bottles",
        ],
        planner_options={
            "lookups": [library.list_protocols, library.read_protocol],
            "validators": [library.followed, bundles.asks_for_measurement("open_draft", "run_protocol")],
            "max_attempts": 2,
        },
    )
