"""What the page needs to draw a plan, so that it never reads the forms in an argument itself."""

from collections.abc import Iterable, Mapping
from typing import Any

from argi_actions._serving.requests import User
from argi_actions.conversation import _replies as replies
from argi_actions.language._text import translate
from argi_actions.plans import Plan
from argi_actions.plans._public import public_plan
from argi_actions.plans._render import render_condition
from argi_actions.plans._steps import CallStep, ErrorStep, trees_of
from argi_actions.plans._tree import Ask, Reference, Tree, evaluate, holes, render, steps_used


def plan_view(stored: Mapping[str, Any], user: User) -> dict[str, Any]:
    """A plan's `to_dict()`, in which each step also has `depends_on` and `shown`.

    `wording` is the part of a reply that puts the plan's questions or lists its calls. The page draws those itself.
    """
    plan, data = Plan.from_json(stored), plan_for(user, stored)
    steps = zip(data["steps"], Plan.from_json(data).steps, strict=True)
    wording = "" if plan.errors else translate(replies.questions_or_calls(plan), plan.locale)
    return {**data, "wording": wording, "steps": [step_data | _additions(step) for step_data, step in steps]}


def plan_for(user: User, stored: Mapping[str, Any]) -> dict[str, Any]:
    """A plan's `to_dict()`, less what this user may not see."""
    also = ["program", "lookups"] if user.developer or user.reviewer else []
    also += ["steps"] if user.reviewer else []
    return public_plan(stored) | {key: stored[key] for key in also if key in stored}


def _additions(step: CallStep | ErrorStep) -> dict[str, object]:
    if isinstance(step, ErrorStep):
        return {"depends_on": []}
    trees = trees_of(step)
    shown = {
        "args": {name: _shown(tree, render(tree)) | _known_value(tree) for name, tree in trees.args.items()},
        "for_each": trees.for_each and _shown(trees.for_each, render(trees.for_each)),
        "when": trees.when and _shown(trees.when.sides, render_condition(trees.when)),
    }
    return {"depends_on": step.depends_on, "shown": shown}


def _shown(tree: Tree, pieces: Iterable[str | Ask | Reference]) -> dict[str, object]:
    return {"pieces": [_piece(piece) for piece in pieces if piece], "uses": steps_used(tree)}


def _piece(piece: str | Ask | Reference) -> tuple[str, str]:
    """The kind of a piece, and its text."""
    if isinstance(piece, Reference):
        name = "item" if piece.form == "from_item" else piece.name
        return "reference", f"{name}.{piece.path}" if piece.keys else name
    return ("hole", "?") if isinstance(piece, Ask) else ("text", piece)


def _known_value(tree: Tree) -> dict[str, object]:
    """The plain value that a form starts from. An argument that takes a result has none."""
    return {} if holes(tree) else {"value": evaluate(tree, str)}
