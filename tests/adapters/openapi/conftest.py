import pytest

from argi_actions.adapters.openapi import import_tools
from tests.adapters.openapi.mock import mock_api, spec_of


@pytest.fixture
def api():
    with mock_api() as api:
        yield api


@pytest.fixture
def tools_of(api):
    def tools_of(routes, schemas=None, **settings):
        return import_tools(spec_of(routes, **schemas or {}), base_url=api.url, **settings)

    return tools_of
