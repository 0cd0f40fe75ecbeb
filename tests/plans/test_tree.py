"""The syntax tree of an argument."""

import copy
import dataclasses
import pickle

import pytest

from argi_actions.plans import ActionStep, ErrorStep, Source
from argi_actions.plans._steps import call_key, trees_of
from argi_actions.plans._tree import evaluate, leaves, parse, unparse
from tests.plans.support import ref

MIXED = {"to": [{"join": ["#", ref("s1", "0.id")]}, {"from_item": "a"}], "raw": {"literal": {"ask": "no"}}}


@pytest.mark.parametrize("value", [None, [], [1, {"a": {"literal": ref("s1")}}], {"ask": "Why?"}, MIXED])
def test_a_tree_is_written_as_it_was_read(value):
    assert unparse(parse(value)) == value


def test_each_node_knows_its_origin_and_gives_its_value():
    tree = parse(MIXED, Source.USER)
    assert [leaf.origin for _, leaf in leaves(tree)] == ["user", "result", "user", "user"]
    assert evaluate(tree, {"s1": [{"id": 7}]}.get, {"a": 2}) == {"to": ["#7", 2], "raw": {"ask": "no"}}


def test_a_step_is_parsed_once_and_a_copy_is_parsed_anew():
    step = ActionStep("s3", "send", {"all": MIXED, "one": {"from_item": ""}}, ref("s2"))
    assert trees_of(step) is trees_of(step)
    assert (step.depends_on, trees_of(step).steps_behind("one")) == (["s1", "s2"], ["s2"])
    assert dataclasses.replace(step, args={}).depends_on == ["s2"]
    assert pickle.loads(pickle.dumps(step)) == copy.deepcopy(step) == step


def test_a_default_does_not_make_another_call():
    one, other = (ActionStep("s1", "pay", {"key": key}, sources={"key": Source.DEFAULT}) for key in "ab")
    assert call_key(one) == call_key(other)
    assert call_key(one, exact=True) != call_key(other, exact=True)


def test_an_error_step_has_no_arguments():
    assert ErrorStep("bad_step", "no").args == {}
