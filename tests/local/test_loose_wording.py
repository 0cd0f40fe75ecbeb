"""Slips, remarks and repeats: what is forgiven, and what must not be."""

import pytest

from argi_actions import Planner, action
from benchmarks.local_model.labels import calls_of, parse_calls
from tests.local.development.everyday import Stall
from tests.local.development.hurried import Vet


@action(read_only=True)
def find_flights(origin: str, destination: str):
    """Search for flights."""


@pytest.mark.parametrize(
    ("request_", "label"),
    [
        ("chekout", "checkout()"),
        ("remvoe the pears", "remove_item(product='pears')"),
        ("search for chekout signs", "search_products(query='chekout signs')"),
        ("add coke zero", "add_item(product='coke zero')"),
        ("add 2 coke zero", "add_item(product='coke zero', quantity=2)"),
        ("I no longer need the milk", "remove_item(product='milk')"),
        ("I don't want to pay anymore", ""),
        ("I am having a party. Add pears", "add_item(product='pears')"),
        ("I am joking. Add 2 pears", ""),
        ("add pears. I am joking", ""),
        ("I need to wash the car and search for pears", ""),
        ("I need to return my order. Search for pears", ""),
        ("I have to attend a wedding. Find flights to Oslo", "find_flights(destination='Oslo')"),
        ("I have nothing to do today. Find flights", "find_flights()"),
        ("I do not fly at night. Find flights from Rome to Oslo", ""),
        ("My sister lives in Oslo. Find flights", ""),
        ("I need a flight to Oslo, can you find one?", "find_flights(destination='Oslo')"),
        (
            "Find flights to Oslo. Look for flights from Rome",
            "find_flights(origin='Rome', destination='Oslo')",
        ),
        (
            "Find flights to Oslo. Find flights to Rome",
            "find_flights(destination='Oslo'); find_flights(destination='Rome')",
        ),
    ],
)
def test_loose_wording(local, request_, label):
    assert calls_of(Planner(local, [Stall(), find_flights]).plan(request_)) == parse_calls(label)


@pytest.mark.parametrize(
    "request_", ["make an appointment", "get me an appointment", "I need an appointment"]
)
def test_asking_for_one_is_not_asking_for_the_list(local, request_):
    assert Planner(local, [Vet().list_appointments]).plan(request_).no_action


@pytest.mark.parametrize(
    ("request_", "label"),
    [
        ("find a maths tutor in Leeds", "find_tutors(subject='maths', city='Leeds')"),
        ("find a cheap course in York", ""),
        ("find me a course in town", ""),
        ("find a course to take", ""),
    ],
)
def test_a_search_takes_no_stray_words_as_values(local, request_, label):
    def find_tutors(subject: str, city: str):
        """Find tutors for a subject."""

    def find_courses(city: str):
        """Search for courses in a city."""

    assert calls_of(Planner(local, [find_tutors, find_courses]).plan(request_)) == parse_calls(label)


def test_a_denial_is_told_apart_from_words_that_could_not_be_read(local):
    assert "says what not to do" in Planner(local, [Stall()]).plan("don't add milk").message
