"""Replays Schema-Guided Dialogue through a manager, with the labels standing in for a model.

It measures the library: what it accumulates, asks for, binds unaided, and accepts as the user's words.
Run: python -m benchmarks.conversation_sgd FOLDER   (schema.json and dialogues_*.json)
"""

import inspect
import json
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from datetime import date, time
from pathlib import Path
from typing import Annotated, Any

from argi_actions import Param, PendingParam, Planner, ToolRegistry
from argi_actions.conversation import ConversationManager, Turn
from argi_actions.conversation._answers import plain_answer
from argi_actions.planning import DraftRequest
from argi_actions.storage import MemoryStore
from benchmarks.recognizers import SGD_NOW

Json = dict[str, Any]
#: The corpus declares every slot as text. These are the types that its canonical values show.
TYPES = {r"\d{4}-\d\d-\d\d": date, r"\d\d:\d\d": time, r"\d+": int, "True|False": bool}


class Labels:
    """A drafter that gives the document that the replay has set for this turn."""

    name = "labels"
    document: Json | None = None

    async def draft(self, request: DraftRequest) -> Json | None:
        return self.document


def as_action(intent: Json, slots: dict[str, Json], grounded: bool, types: Json | None = None) -> Any:
    def parameter(name: str) -> inspect.Parameter:
        listed = [*slots[name]["possible_values"], "dontcare"] if slots[name]["is_categorical"] else None
        kind: Any = (types or {}).get(name) or Annotated[str, Param(choices=listed, grounded=grounded)]
        optional = {} if name in intent["required_slots"] else {"default": None}
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, annotation=kind | None if optional else kind, **optional
        )

    def call(**_: Any) -> None: ...

    parameters = [parameter(name) for name in (*intent["required_slots"], *intent["optional_slots"])]
    call.__name__, call.__signature__ = intent["name"], inspect.Signature(parameters)
    call.__annotations__ = {p.name: p.annotation for p in parameters}
    return call


class Service:
    def __init__(self, schema: Json, grounded: bool) -> None:
        self.intents = {intent["name"]: intent for intent in schema["intents"]}
        slots = {slot["name"]: slot for slot in schema["slots"]}
        self.listed = {
            name: slot["possible_values"] for name, slot in slots.items() if slot["is_categorical"]
        }
        self.labels = Labels()
        tools = ToolRegistry([as_action(intent, slots, grounded) for intent in schema["intents"]])
        self.manager = ConversationManager(Planner(self.labels, tools))

    def trial(self, text: str, session_id: str, document: Json) -> Turn:
        """A turn on a copy of the session."""
        copy = MemoryStore()
        if record := self.manager.store.get("session", session_id):
            copy.put(type(record)(record.kind, record.key, record.data))
        self.labels.document = document
        return ConversationManager(self.manager.planner, copy).converse(text, session_id)


def labelled_turns(dialogue: Json, service: Service) -> Iterator[tuple[str, str, Json, Json, bool]]:
    """Each user turn's text, intent, state, the values that it adds, and whether the intent changed."""
    intent, known = None, {}
    for turn in dialogue["turns"]:
        if turn["speaker"] != "USER":
            continue
        text, state = turn["utterance"], turn["frames"][0]["state"]
        if state["active_intent"] == "NONE":
            yield text, "NONE", {}, {}, False
            continue
        changed, intent = state["active_intent"] != intent, state["active_intent"]
        taken = (*service.intents[intent]["required_slots"], *service.intents[intent]["optional_slots"])
        spellings = {name: values for name, values in state["slot_values"].items() if name in taken}
        added = {
            name: known[name]
            if known.get(name) in values
            else next((v for v in values if typed(v, text)), values[0])
            for name, values in spellings.items()
            if changed or known.get(name) not in values
        }
        known |= added
        yield text, intent, spellings, added, changed


def typed(value: str, text: str) -> bool:
    """Independent of the library's own test: the value stands in the text, and not inside a longer word."""
    return bool(re.search(rf"(?<!\w)(?<!\d[:.,]){re.escape(value)}(?!\w|[:.,]\d)", text, re.IGNORECASE))


def document_for(intent: str, values: Json, changed: bool, turn: Turn | None, as_new_topic: bool) -> Json:
    if intent == "NONE":
        return {"steps": []}
    steps = [{"action": intent, "args": values}]
    if changed and (as_new_topic or turn is None):
        return {"revises": False, "steps": steps}
    return {
        "revises": True,
        "steps": steps,
        "drop": [s.id for s in turn.plan.calls] if changed and turn else [],
    }


def accumulate(dialogue: Json, service: Service, tally: Counter[str]) -> None:
    questions: set[str] = set()
    for text, intent, state, added, changed in labelled_turns(dialogue, service):
        waiting = questions
        if len(added) == 1 and added.keys() <= waiting and not changed:
            # The corpus answers in sentences, so each single answer is also tried as the value alone.
            bare = service.trial(*added.values(), dialogue["dialogue_id"], {"steps": []}).plan
            if not bare.metrics.attempts:
                tally["bare and unaided"] += 1
                tally["unaided and wrong"] += not added.items() <= bare.steps[0].args.items()
            tally["bare"] += 1
        service.labels.document = document_for(intent, added, changed, None, as_new_topic=True)
        turn = service.manager.converse(text, dialogue["dialogue_id"])
        questions = {question.name for question in turn.pending_params}
        if intent == "NONE":
            tally["turns with no intent"] += 1
            continue
        args = {n: v for step in turn.plan.calls for n, v in step.args.items() if v is not None}
        missing = set(service.intents[intent]["required_slots"]) - state.keys()
        right = (
            args.keys() == state.keys()
            and all(value in state[name] for name, value in args.items())
            and questions == missing
        )
        unaided = not turn.plan.metrics.attempts
        tally.update({"turns": 1, "right": right, "answers": bool(waiting and added and not changed)})
        tally.update({"unaided": unaided, "unaided and wrong": unaided and not right})
        if not right:
            print(f"  differs: {dialogue['dialogue_id']} {text!r}: {args} against {state}")


def acts_of(turn: Json) -> list[Json]:
    return [act for frame in turn["frames"] for act in frame["actions"] if act["canonical_values"]]


def typed_answers(dialogues: list[Json], schemas: Json) -> Counter[str]:
    """The same answers, to actions whose dates, times, counts and flags have types, as an app's would."""
    seen: dict[str, set[str]] = {}
    for act in (act for dialogue in dialogues for turn in dialogue["turns"] for act in acts_of(turn)):
        seen.setdefault(act["slot"], set()).update(set(act["canonical_values"]) - {"dontcare"})
    types = {
        n: kind
        for n, found in seen.items()
        for form, kind in TYPES.items()
        if all(re.fullmatch(form, v) for v in found)
    }
    types |= {name: float for name in types if name.endswith("amount")}
    tally: Counter[str] = Counter()
    for dialogue in dialogues:
        schema = schemas[dialogue["services"][0]]
        service, slots = Service(schema, grounded=False), {slot["name"]: slot for slot in schema["slots"]}
        planner = Planner(Labels(), [as_action(intent, slots, False, types) for intent in schema["intents"]])
        turns = [turn for turn in dialogue["turns"] if turn["speaker"] == "USER"]
        questions: list[PendingParam] = []
        for turn, (text, intent, state, added, changed) in zip(
            turns, labelled_turns(dialogue, service), strict=True
        ):
            said = {
                act["slot"]: act["canonical_values"][0] for act in acts_of(turn) if act["act"] == "INFORM"
            }
            if questions and added and not changed:
                kinds = {name in types or name in service.listed for name in added}
                tally.update({"answers": 1, "one value, not free text": len(added) == 1 and all(kinds)})
            if answer := plain_answer(text, questions, None, SGD_NOW):
                given = {
                    key.partition(".")[2]: re.sub(r"(?<=:\d\d):00$", "", str(v)) for key, v in answer.items()
                }
                tally.update({"unaided": 1, "unaided and wrong": given != said})
                if given != said:
                    print(f"  differs: {text!r}: {given} against {said}")
            empty = {"steps": [] if intent == "NONE" else [{"action": intent, "args": {}}]}
            questions = [q for q in planner.bind(empty).pending_params if q.name not in state]
    return tally


def ground(
    dialogue: Json, service: Service, pool: dict[str, list[str]], as_new_topic: bool, tally: Counter[str]
) -> None:
    session_id, last, said = dialogue["dialogue_id"], None, []
    everything, rng = " ".join(turn["utterance"] for turn in dialogue["turns"]), random.Random(session_id)
    typed_for_task: list[str] = []
    for text, intent, _, added, changed in labelled_turns(dialogue, service):
        said.append(text)
        typed_for_task = [text] if changed else [*typed_for_task, text]
        for name in added:
            absent = [
                value for value in service.listed.get(name) or pool[name] if not typed(value, everything)
            ]
            if absent:
                invented = document_for(
                    intent, added | {name: rng.choice(absent)}, changed, last, as_new_topic
                )
                tried = service.trial(text, session_id, invented)
                if not tried.plan.metrics.attempts:
                    continue  # The library read the answer itself, so nothing could be invented.
                asked = name in {q.name for q in tried.pending_params}
                tally.update({"invented": 1, "invented and asked": asked})
                if not asked and not as_new_topic:
                    print(
                        f"  not asked: {session_id} {name}={invented['steps'][0]['args'][name]!r} in {text!r}"
                    )
        service.labels.document = document_for(intent, added, changed, last, as_new_topic)
        turn = service.manager.converse(text, session_id)
        questions = {question.name for question in turn.pending_params}
        for name, value in added.items():
            if any(typed(value, earlier) for earlier in said):
                kind = (
                    "typed" if any(typed(value, t) for t in typed_for_task) else "typed for an earlier intent"
                )
                tally.update({kind: 1, f"{kind}, and asked": name in questions})
                if name in questions and not as_new_topic:
                    print(
                        f"  asked again: {session_id} {name}={value!r} after {[t for t in said if typed(value, t)]}"
                    )
        # The user supplies whatever the labels know and the manager doubted, as they would when asked.
        if doubted := {name: value for name, value in added.items() if name in questions}:
            turn = service.manager.answer(session_id, doubted)
        last = turn if turn.plan.calls else last


def main(folder: Path) -> int:
    schemas = {s["service_name"]: s for s in json.loads((folder / "schema.json").read_text())}
    dialogues = [d for path in sorted(folder.glob("dialogues_*.json")) for d in json.loads(path.read_text())]
    dialogues = [dialogue for dialogue in dialogues if len(dialogue["services"]) == 1]
    seen: dict[str, set[str]] = {}
    for frame in (frame for d in dialogues for turn in d["turns"] for frame in turn["frames"]):
        for name, values in frame.get("state", {}).get("slot_values", {}).items():
            seen.setdefault(name, set()).update(values)
    pool = {name: sorted(values) for name, values in seen.items()}

    tally: Counter[str] = Counter()
    services = {name: Service(schema, grounded=False) for name, schema in schemas.items()}
    for dialogue in dialogues:
        accumulate(dialogue, services[dialogue["services"][0]], tally)
    print(f"{len(dialogues)} dialogues: {dict(tally)}")
    met = tally["right"] >= 0.99 * tally["turns"] and not tally["unaided and wrong"]
    tally = typed_answers(dialogues, schemas)
    print(f"with typed parameters: {dict(tally)}")
    met &= not tally["unaided and wrong"]
    for as_new_topic in (False, True):
        tally = Counter()
        services = {name: Service(schema, grounded=True) for name, schema in schemas.items()}
        for dialogue in dialogues:
            ground(dialogue, services[dialogue["services"][0]], pool, as_new_topic, tally)
        print(f"grounded, a new intent as a {'new topic' if as_new_topic else 'revision'}: {dict(tally)}")
        met &= not tally["typed, and asked"] and tally["invented and asked"] >= 0.99 * tally["invented"]
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
