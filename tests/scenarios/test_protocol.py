import ast
import re
from importlib.resources import files

import nbformat
import pytest
from markdown_it import MarkdownIt

from argi_actions import UsageError
from argi_actions.scenarios.protocol import create_app
from argi_actions.scenarios.protocol.library import SECTIONS
from argi_actions.testing import ScriptedClient
from tests.scenarios.dialogues import carry_out, each_case, embedded_model, mistakes

local = pytest.fixture(embedded_model, scope="module", name="local")


@pytest.fixture
def app(tmp_path):
    return create_app(tmp_path / "out", data=tmp_path)


def look_up(action, **args):
    return {"look_up": [{"action": action, "args": args}]}


def plan_for(protocol, bundle, sections, *notes):
    steps = [{"action": "open_draft", "args": {"protocol": protocol, "bundle": bundle}}]
    steps += [{"action": "add_section", "args": {"section": section}} for section in sections]
    steps += [{"action": "add_note", "args": {"text": note}} for note in notes]
    return {"steps": [*steps, {"action": "finish_draft"}]}


def opened(step):
    """The notebook's code cells, its Markdown cells, and what it printed."""
    assert step.status == "SUCCEEDED", step.error
    notebook = nbformat.read(step.value.path, as_version=4)
    nbformat.validate(notebook)
    code, prose = (
        [cell for cell in notebook.cells if cell.cell_type == kind] for kind in ("code", "markdown")
    )
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    return code, prose, "".join(output.get("text", "") for cell in code for output in cell.outputs)


@each_case("protocol")
def test_the_embedded_model_reads_the_cases(app, local, case):
    assert mistakes(app, local, case) == ""


def test_the_dialogue_on_the_embedded_model(app, local, tmp_path):
    manager = app.manager(local)
    assert [q.name for q in manager.converse("run the batch release", "s").pending_params] == ["bundle"]
    step = carry_out(manager, "bottles")
    code, _, printed = opened(step)
    assert step.value.path == tmp_path / "out/bottles-batch-release/notebook.ipynb"
    assert "Above the upper limit, 505.0: 3 of 120" in printed
    assert "Ppk: 0.732" in printed
    assert sum("image/png" in output.get("data", {}) for cell in code for output in cell.outputs) == 2


def test_a_chat_model_reads_the_protocol_and_is_held_to_it(app, tmp_path):
    sections = ["summary", "trend", "shift", "conformance"]
    model = ScriptedClient(
        [
            look_up("list_protocols"),
            look_up("read_protocol", protocol="drift check"),
            plan_for("drift check", "bottles", ["summary", "conformance"]),
            plan_for("drift check", "bottles", sections),
        ]
    )
    manager = app.manager(model)
    plan = manager.converse("Is bottles creeping up? Did that make scrap?", "s").plan
    seen = ["\n".join(message.content for message in request.messages) for request in model.requests]
    assert ["worn tool" in text for text in seen[:3]] == [False, True, True]
    assert ["has made scrap" in text for text in seen[:3]] == [False, False, True]
    assert "summary, outliers (optional), trend, shift" in seen[3]
    assert list(tmp_path.iterdir()) == []
    _, prose, printed = opened(manager.execute("s", plan.id).steps[-1])
    assert [cell.source.splitlines()[0][3:].lower() for cell in prose[2:]] == sections
    assert "The values drift." in printed
    assert "The level changes after observation 77" in printed


@pytest.mark.parametrize(
    "steps",
    [
        plan_for("drift check", "bottles", ["summary", "shift", "trend"])["steps"],
        plan_for("drift check", "bottles", ["summary", "histogram", "trend", "shift"])["steps"],
        plan_for("drift check", "bottles", ["summary", "trend", "shift"])["steps"][:-1],
        plan_for("drift check", "bottles", ["summary", "trend", "shift"])["steps"][1:],
    ],
    ids=["out of order", "a foreign section", "never finished", "never opened"],
)
def test_a_plan_that_strays_is_refused(app, steps):
    plan = app.planner(ScriptedClient()).bind({"steps": steps}, "bottles")
    assert [error.code for error in plan.errors] == ["rule_broken"]


def test_every_section_runs_and_users_text_stays_text(tmp_path):
    name = "'''+str(1/0)+''' $x^$ <b>a</b> ``` *b*"
    note = '````\n<script>x</script>\n# Big\n$a$ ![p](p.png)\n```python\nprint("ran")'
    (tmp_path / "all.md").write_text("Everything.\n\n" + "\n".join(f"1. `{each}`" for each in SECTIONS))
    (tmp_path / "pins.csv").write_text("\n".join([f"{name},usl", *(f"{v},8" for v in [4, 6] * 6 + [11, 5])]))
    app = create_app(tmp_path / "out", data=tmp_path, protocols=tmp_path)
    app.actions[1].load_csv("pins.csv")
    step = carry_out(
        app.manager(ScriptedClient([plan_for("all", "pins", SECTIONS, note)])), f"pins. Note: {note}"
    )
    code, prose, printed = opened(step)
    shipped = "".join(path.read_text() for path in SECTIONS["summary"].parent.iterdir())
    assert all(cell.source in shipped for cell in code[1:])
    assert ast.literal_eval(code[0].source.removeprefix("data = "))["name"] == name
    for line in (name, "observation 13: 11.0", "No clear drift", "No clear change", "8.0: 1 of 14"):
        assert line in printed
    for cell, text in ((prose[0], name), (prose[-1], note)):
        *own, fenced = MarkdownIt().parse(cell.source)
        assert (len(own), fenced.type) == (3, "fence")
        assert text in fenced.content
    # It was executed in an empty folder, and is the only file to download.
    assert list(step.value.path.parent.iterdir()) == [step.value.path]


@pytest.mark.parametrize(
    "said", ["run the drift check on shafts", "run the drift check on the weight of shafts"]
)
def test_a_measurement_that_is_missing_or_not_the_bundle_s_is_asked_for(app, local, said):
    manager = app.manager(local)
    (question,) = manager.converse(said, "s").pending_params
    assert (question.name, sorted(question.choices)) == ("measurement", ["diameter", "length"])
    plan = manager.converse("length", "s").plan
    assert (plan.status, plan.steps[0].args["measurement"]) == ("READY", "length")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\n" + "1\n2\n" * 5, "needs specification limits"),
        ("a,usl\n1,3\n2,3\n", "10 values or more"),
    ],
)
def test_data_that_does_not_suit_the_protocol(app, tmp_path, content, message):
    (tmp_path / "pins.csv").write_text(content)
    app.actions[1].load_csv("pins.csv")
    model = ScriptedClient(
        [{"steps": [{"action": "run_protocol", "args": {"protocol": "batch release", "bundle": "pins"}}]}]
    )
    assert message in carry_out(app.manager(model), "release pins").error
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["bundles"]


def test_your_own_protocols(tmp_path):
    readme = files("argi_actions.scenarios.protocol").joinpath("README.md").read_text(encoding="utf-8")
    (tmp_path / "incoming-goods.md").write_text(re.search(r"```markdown\n(.*?)```", readme, re.DOTALL)[1])
    listed = create_app(protocols=tmp_path).actions[0].list_protocols()
    assert listed == [{"protocol": "incoming goods", "purpose": "For a delivery from a supplier."}]
    (tmp_path / "bad.md").write_text("1. `anova`: Compare.")
    with pytest.raises(UsageError, match=r"bad\.md .* one of the sections conformance"):
        create_app(protocols=tmp_path)
