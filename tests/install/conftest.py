import shlex

import pytest

from tests.install.servers import own_extension_folder, sql
from tests.install.work import write_files


@pytest.fixture
def extension_folder(server_url, monkeypatch):
    with own_extension_folder(server_url, monkeypatch) as folder:
        yield folder


@pytest.fixture
def do(cli, tmp_path, monkeypatch):
    """Takes steps, each a command or a statement, in the database at a URL."""
    write_files(tmp_path)
    monkeypatch.chdir(tmp_path)

    def take(url, steps):
        for step in steps:
            if step.startswith("trajseg "):
                cli(*shlex.split(step)[1:], "--db", url)
            else:
                sql(url, step)

    return take
