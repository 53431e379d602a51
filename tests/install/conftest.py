import shlex

import pytest

from tests.debian import folder_of
from tests.install.servers import sql
from tests.install.work import write_files


@pytest.fixture
def extension_folder(server_url, monkeypatch):
    """A folder in which the test's connections find extensions, so that the server's own stays untouched."""
    [(shared,)] = sql(server_url, "SELECT setting FROM pg_config WHERE name = 'SHAREDIR'")
    settings = {name for (name,) in sql(server_url, "SELECT name FROM pg_settings")}
    with folder_of("root") as root:
        if "extension_control_path" in settings:
            monkeypatch.setenv("PGOPTIONS", f"-c extension_control_path=$system:{root}")
            folder = root / "extension"
        elif "extension_destdir" in settings:  # Debian's forerunner of it
            monkeypatch.setenv("PGOPTIONS", f"-c extension_destdir={root}")
            folder = root / shared.lstrip("/") / "extension"
        else:
            pytest.skip("this server reads extensions only from its own folder")
        folder.mkdir(parents=True)
        for path in [root, *root.rglob("*")]:
            path.chmod(0o755)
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
