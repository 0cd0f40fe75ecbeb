"""The generated API reference has every public module, and what mkdocstrings cannot find unaided."""

import pkgutil

import griffe
import pytest

import argi_actions
from docs.reference.api.extension import MODULES, PublicApi
from tests.docs import ROOT


@pytest.fixture(scope="module")
def package():
    return griffe.load("argi_actions", search_paths=[ROOT], extensions=griffe.load_extensions(PublicApi()))


def test_each_public_package_has_a_page():
    found = {name for _, name, _ in pkgutil.iter_modules(argi_actions.__path__) if not name.startswith("_")}
    shown = {name.split(".")[1] for name in MODULES if "." in name}
    assert found - shown == {"cli", "programs"}


def test_it_has_the_options_of_action_with_their_types(package):
    assert str(package["action"].parameters["read_only"].annotation) == "bool"


def test_it_has_the_executor_s_methods_and_options(package):
    executor = package["PlanExecutor"]
    assert "approval_id" in executor.all_members["approve"].parameters
    assert "`aapprove`" in executor.all_members["approve"].docstring.value
    assert "approval_ttl" in executor.docstring.value


def test_it_has_the_package_that_lies_outside_the_folder(package):
    assert "session_id" in package["conversation.ConversationManager.converse"].parameters


def test_it_has_the_method_that_a_new_client_must_write(package):
    assert "request" in package["chat.ChatClient.acomplete"].parameters
