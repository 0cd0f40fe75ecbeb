import json

import pytest

from argi_actions.errors import FormatError, UsageError
from argi_actions.evals._bfcl import json_schema, pooled_functions, read_cases


def write(path, *rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(json.dumps, rows)))


def row(name, description):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Paint it"}]
    function = {"name": "paint", "description": description, "parameters": {"type": "dict"}}
    return {"id": name, "question": [messages], "function": [function]}


def test_cases_come_with_their_answers(tmp_path):
    accepted = {"coats": [2, 3], "note": ["", "x"], "walls": [[{"side": ["north", "N"], "tint": [""]}]]}
    write(tmp_path / "BFCL_v4_irrelevance.json", row("a", "first"))
    write(tmp_path / "BFCL_v4_live_simple.json", row("b", "second"))
    write(tmp_path / "BFCL_v4_multi_turn_base.json", {"id": "c", "question": [[], []]})
    write(
        tmp_path / "possible_answer/BFCL_v4_live_simple.json",
        {"id": "b", "ground_truth": [{"paint": accepted}]},
    )
    nothing_fits, case = read_cases(tmp_path)
    assert nothing_fits.calls == []
    assert (case.category, case.request, case.system) == ("live_simple", "Paint it", "Be brief.")
    assert case.calls[0].args == {"coats": 2, "walls": [{"side": "north"}]}
    assert pooled_functions([nothing_fits, case]) == [
        {"name": "paint", "description": "first", "parameters": {"type": "object"}}
    ]


def test_types_are_mapped_at_every_depth_and_data_is_left_alone():
    def schema(mapping, sequence, number, anything):
        inner = {"type": mapping, "properties": {"type": {"type": number}, "x": anything}}
        return {"type": sequence, "items": inner, "default": [{"type": "dict"}]}

    assert json_schema(schema("dict", "tuple", "float", {"type": "any"})) == schema(
        "object", "array", "number", {}
    )


def test_a_wrong_folder_or_file_is_named(tmp_path):
    with pytest.raises(UsageError, match="no BFCL"):
        read_cases(tmp_path)
    write(tmp_path / "BFCL_v4_simple.json", {"id": "a"})
    with pytest.raises(FormatError, match="BFCL_v4_simple"):
        read_cases(tmp_path)
