import pytest


@pytest.fixture
def pgbouncer_url(postgres_server, postgres_url):
    with postgres_server.pooler(postgres_url) as url:
        yield url
