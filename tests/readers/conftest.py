from contextlib import closing

import pytest

from tests.conftest import new_database
from tests.readers import reading
from trajseg_db.db.connection import connect


@pytest.fixture(scope="session", autouse=True)
def reading_database(server_url, template):
    """`read` leaves nothing behind, so these tests share one database."""
    with new_database(server_url, template) as (_, url), closing(connect(url)) as reading.db:
        yield
