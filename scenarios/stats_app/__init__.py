"""Process control on bundles of measurements: control charts, capability, readiness and Excel."""

from pathlib import Path

from argi_actions import Persona
from argi_actions.conversation import App
from argi_actions.scenarios.stats_app.bundles import Bundles

__all__ = ["create_app"]


def create_app(output: str | Path = "argi-output", *, data: str | Path | None = None) -> App:
    """Files are written under `output`. With a `data` folder, users can load no CSV file outside it."""
    from argi_actions.scenarios.stats_app.actions import Analyses  # Needs the "stats" extra.

    bundles = Bundles(output, data)
    return App(
        [bundles, Analyses(bundles)],
        name="stats_app",
        persona=Persona(
            role="an assistant to quality engineers",
            constraints=[
                "Never choose a bundle or a limit for the user: ask.",
                "Decline an analysis that no action offers, such as ANOVA or a forecast. Run no other in its place.",
                'To use a file in the plan that loads it, refer to the "bundle" of the load_csv step.',
            ],
        ),
        examples=[
            "list the bundles",
            "show a control chart for bottles",
            "what is the capability of shafts?",
            "is bottles ready for production?",
            "export shafts to Excel",
        ],
        planner_options={"validators": [bundles.asks_for_measurement("set_lower_limit", "set_upper_limit")]},
    )
