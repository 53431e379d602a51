"""Plain pg_dump and pg_restore, and DROP EXTENSION, lose nothing."""

import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.conftest import new_database
from tests.debian import running_cluster
from tests.install.servers import definitions, every_row, own_extension_folder, run_program, sql
from tests.install.work import EVERY_JOB, READER_JOB, fill
from trajseg_db.db import extension, schema


def empty_the_search_path(url):
    sql(url, f"ALTER DATABASE {conninfo_to_dict(url)['dbname']} SET search_path = ''")


@pytest.mark.parametrize(("postgis_schema", "with_extension"), [('"Geo Stuff"', True), ("public", False)])
def test_a_restored_dump_has_every_row_and_goes_on_working(
    postgis_schema, with_extension, server_url, empty_url, extension_folder, tmp_path, do
):
    sql(
        empty_url,
        f"CREATE SCHEMA IF NOT EXISTS {postgis_schema}; CREATE EXTENSION postgis SCHEMA {postgis_schema}",
    )
    empty_the_search_path(empty_url)
    if with_extension:
        extension.write_files(extension_folder)
        sql(empty_url, "CREATE EXTENSION trajseg", "CALL trajseg.install()")
    fill(empty_url)
    rows = every_row(empty_url)
    run_program(empty_url, "pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}")

    with new_database(server_url) as (_, restored):
        run_program(restored, "pg_restore", tmp_path / "dump")
        empty_the_search_path(restored)
        assert every_row(restored) == rows
        if with_extension:
            before = definitions(restored)
            sql(restored, "DROP EXTENSION trajseg CASCADE")
            assert (every_row(restored), definitions(restored)) == (rows, before)
        do(restored, READER_JOB if postgis_schema == "public" else EVERY_JOB)


def test_an_upgrade_puts_back_the_grants_that_a_restore_left_out(db_url, empty_url, tmp_path):
    run_program(db_url, "pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}")
    run_program(empty_url, "pg_restore", "--no-owner", "--no-privileges", tmp_path / "dump")
    schema.upgrade(empty_url)
    assert sorted(definitions(empty_url)) == sorted(definitions(db_url))


@pytest.mark.database
def test_a_dump_restores_with_its_grants_on_a_server_that_never_had_the_roles(monkeypatch, tmp_path):
    with (
        running_cluster() as old,
        running_cluster() as new,
        own_extension_folder(old.url(), monkeypatch) as folder,
    ):
        extension.write_files(folder)
        sql(old.url(), "CREATE EXTENSION trajseg CASCADE", "CALL trajseg.install()")
        run_program(old.url(), "pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}")
        run_program(new.url(), "pg_restore", tmp_path / "dump")
        assert definitions(new.url()) == definitions(old.url())
