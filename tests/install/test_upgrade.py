"""Installing and upgrading, by Alembic and by the extension."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from alembic import command
from alembic.script import ScriptDirectory
from psycopg.conninfo import conninfo_to_dict

from tests.install.servers import definitions, every_row, new_login, sql
from tests.install.work import fill
from trajseg_db.db import extension, schema
from trajseg_db.db.connection import connect
from trajseg_db.db.engine import make_engine
from trajseg_db.errors import DatabaseError

INSTALL = "CREATE EXTENSION trajseg CASCADE; CALL trajseg.install();"

NEXT_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "next", "{head}"

def upgrade():
    op.add_column("datasets", sa.Column("note", sa.Text, server_default="100%"), schema="trajseg_data")
"""
NEXT_SQL = """
CREATE OR REPLACE VIEW trajseg.notes AS SELECT id, note FROM datasets;
CREATE OR REPLACE FUNCTION trajseg.note() RETURNS text LANGUAGE sql STABLE RETURN (SELECT min(note) FROM datasets);
"""
# Everything here depends on the column that LAST_MIGRATION drops.
PRIVATE_SQL = """
CREATE OR REPLACE VIEW trajseg_data.noted AS SELECT id, note FROM datasets;
CREATE OR REPLACE FUNCTION trajseg_data.note_of(id integer) RETURNS text LANGUAGE sql STABLE
RETURN (SELECT n.note FROM noted n WHERE n.id = note_of.id);
CREATE OR REPLACE FUNCTION trajseg_data.longer(a text, b text) RETURNS text LANGUAGE sql RETURN a || note_of(1);
CREATE OR REPLACE AGGREGATE trajseg_data.longest(text) (SFUNC = longer, STYPE = text);
CREATE OR REPLACE VIEW trajseg_data.longest_note AS SELECT longest(note) FROM noted;
CREATE OR REPLACE VIEW trajseg.notes AS SELECT id, note FROM datasets WHERE note_of(id) <> '';
CREATE OR REPLACE FUNCTION trajseg.note() RETURNS text LANGUAGE sql STABLE RETURN (TABLE longest_note);
"""
CHANGED_PRIVATE_SQL = """
CREATE OR REPLACE VIEW trajseg_data.noted AS SELECT name, id FROM datasets;
CREATE OR REPLACE FUNCTION trajseg_data.note_of(dataset_id integer) RETURNS text[] LANGUAGE sql STABLE
RETURN ARRAY(SELECT name FROM noted WHERE id = dataset_id);
CREATE OR REPLACE VIEW trajseg.notes AS SELECT id, name AS note FROM noted;
CREATE OR REPLACE FUNCTION trajseg.note() RETURNS text LANGUAGE sql STABLE RETURN (note_of(1))[1];
"""
LAST_MIGRATION = """
from alembic import op

revision, down_revision = "last", "next"

def upgrade():
    op.drop_column("datasets", "note", schema="trajseg_data")
"""


@pytest.fixture
def next_release(tmp_path):
    """Calling it turns the package into a later one, with a further migration, view and function."""

    def switch():
        migrations = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
        head = ScriptDirectory(str(migrations)).get_current_head()
        (migrations / "versions" / "next.py").write_text(NEXT_MIGRATION.format(head=head))
        topic = shutil.copytree(schema.SQL, tmp_path / "sql") / "99_next"
        topic.mkdir()
        (topic / "notes.sql").write_text(NEXT_SQL)
        patch.setattr(schema, "MIGRATIONS", migrations)
        patch.setattr(schema, "SQL", tmp_path / "sql")
        patch.setattr(schema, "release", lambda: "99.0.0")
        schema.digest.cache_clear()
        return patch

    with pytest.MonkeyPatch.context() as patch:
        yield switch
    schema.digest.cache_clear()


def test_the_extension_gives_the_same_schema_as_alembic(cli, db_url, empty_url, extension_folder):
    cli("db", "extension", extension_folder)
    assert sql(empty_url, INSTALL, "SHOW search_path") == sql(db_url, "SHOW search_path")
    assert definitions(empty_url) == definitions(db_url)
    sql(empty_url, "CALL trajseg.install()")
    cli("db", "upgrade", "--db", empty_url)
    assert definitions(empty_url) == definitions(db_url)


def test_the_extension_goes_where_the_server_has_postgis(db_url):
    assert (extension.server_folder(db_url) / "postgis.control").exists()


@pytest.mark.parametrize("way", ["alembic", "extension"])
def test_an_upgrade_keeps_rows_grants_and_users_views(way, empty_url, extension_folder, next_release):
    def install(statement):
        extension.write_files(extension_folder)
        sql(empty_url, statement) if way == "extension" else schema.upgrade(empty_url)

    install(INSTALL)
    fill(empty_url)
    with new_login(empty_url) as (guest, guest_url), new_login(empty_url, "IN ROLE trajseg_reader") as reader:
        sql(
            empty_url,
            "CREATE VIEW trajseg.mine AS SELECT label, count(*) FROM trajseg.segments GROUP BY 1",
            f"GRANT USAGE ON SCHEMA trajseg TO {guest}; GRANT SELECT ON trajseg.points TO {guest}",
            "GRANT EXECUTE ON FUNCTION trajseg.version TO PUBLIC",
        )
        before = every_row(empty_url)
        next_release()
        with pytest.raises(DatabaseError, match=r"holds trajseg .* this is 99\.0\.0.*trajseg db upgrade"):
            connect(empty_url)

        install("ALTER EXTENSION trajseg UPDATE; CALL trajseg.install();")
        after = every_row(empty_url)
        changed = {name for name in before if before[name] != after[name]}
        assert changed == {"trajseg_data.alembic_version", "trajseg_data.datasets"}
        assert sql(guest_url, "SELECT count(*), trajseg.version() FROM trajseg.points") == [
            (1800, schema.full_version())
        ]
        assert sql(reader[1], "SELECT note, trajseg.note() FROM trajseg.notes") == [("100%", "100%")]
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            sql(reader[1], "TABLE trajseg.mine")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            sql(guest_url, "SELECT trajseg.note()")


@pytest.mark.parametrize("way", ["alembic", "extension"])
def test_private_objects_change_or_go_with_no_word_in_a_migration(
    way, db_url, empty_url, extension_folder, next_release
):
    def install(url):
        extension.write_files(extension_folder)
        by_extension = "DROP EXTENSION IF EXISTS trajseg;" + INSTALL
        sql(url, by_extension) if way == "extension" else schema.upgrade(url)

    next_release()
    notes = schema.SQL / "99_next" / "notes.sql"
    notes.write_text(PRIVATE_SQL)
    install(db_url)
    sql(db_url, "CREATE VIEW mine AS SELECT id, trajseg.note() FROM trajseg.notes")
    notes.write_text(CHANGED_PRIVATE_SQL)
    (schema.MIGRATIONS / "versions" / "last.py").write_text(LAST_MIGRATION)
    schema.digest.cache_clear()
    install(db_url)
    install(empty_url)
    assert sql(db_url, "SELECT trajseg.create_dataset('boats')", "TABLE mine") == [(1, "boats")]
    sql(db_url, "DROP VIEW mine")
    assert definitions(db_url) == definitions(empty_url)


def test_a_public_function_may_grow_under_a_view_that_its_owner_cannot_redefine(empty_url, next_release):
    function = """CREATE OR REPLACE FUNCTION trajseg.sums({}) RETURNS TABLE ({}) LANGUAGE sql STABLE
    BEGIN ATOMIC SELECT {}; END;"""
    next_release()
    notes = schema.SQL / "99_next" / "notes.sql"
    with new_login(empty_url) as (owner, owner_url):
        database = conninfo_to_dict(empty_url)["dbname"]
        sql(empty_url, "CREATE EXTENSION postgis", f"GRANT CREATE ON DATABASE {database} TO {owner}")
        notes.write_text(function.format("a integer DEFAULT 2", "x integer", "a"))
        schema.upgrade(owner_url)
        sql(empty_url, "CREATE VIEW theirs AS SELECT * FROM trajseg.sums()")
        notes.write_text(
            function.format("a integer DEFAULT 2, b integer DEFAULT 5", "x integer, y integer", "a + b, b")
        )
        schema.upgrade(owner_url)
        assert sql(empty_url, "SELECT * FROM theirs, trajseg.sums(1)") == [(7, 6, 5)]


def test_grants_on_private_objects_outlast_an_upgrade_and_do_not_spread(db_url):
    with new_login(db_url) as (guest, _):
        sql(
            db_url,
            f"GRANT EXECUTE ON FUNCTION trajseg_data.hours TO {guest} WITH GRANT OPTION",
            f"GRANT SELECT ON trajseg_data.models_in_force TO {guest}",
            "GRANT EXECUTE ON FUNCTION trajseg_data.has_worker TO PUBLIC",
        )
        before = definitions(db_url)
        schema.upgrade(db_url)
        assert definitions(db_url) == before


def test_an_older_trajseg_does_not_downgrade(empty_url, extension_folder, next_release):
    extension.write_files(extension_folder)
    sql(empty_url, INSTALL)
    patch = next_release()
    schema.upgrade(empty_url)
    patch.undo()
    with pytest.raises(DatabaseError, match=r"holds trajseg 99\.0\.0, which is newer"):
        schema.upgrade(empty_url)
    with pytest.raises(psycopg.Error, match=r"holds trajseg 99\.0\.0, which is newer"):
        sql(empty_url, "CALL trajseg.install()")


def test_a_failed_upgrade_changes_nothing(db_url, next_release):
    sql(db_url, "CREATE TABLE trajseg.notes ()")
    before = definitions(db_url)
    next_release()
    with pytest.raises(DatabaseError, match='nothing was changed: "notes" is not a view'):
        schema.upgrade(db_url)
    assert definitions(db_url) == before


def test_a_plain_user_installs_and_stays_the_owner_whoever_upgrades(cli, empty_url, next_release):
    with new_login(empty_url) as (owner, owner_url):
        assert "CREATE EXTENSION postgis" in cli("db", "upgrade", "--db", owner_url, status=1).err
        sql(empty_url, "CREATE EXTENSION postgis")
        assert "permission denied for database" in cli("db", "upgrade", "--db", owner_url, status=1).err
        sql(empty_url, f"GRANT CREATE ON DATABASE {conninfo_to_dict(empty_url)['dbname']} TO {owner}")
        cli("db", "upgrade", "--db", owner_url)
        fill(owner_url)
        next_release()
        schema.upgrade(empty_url)
        owners = {line.split()[-1] for line in definitions(empty_url) if " OWNER TO " in line}
        assert owners == {f"{owner};"}
        cli("db", "upgrade", "--db", owner_url)


def test_two_first_connections_install_once(empty_url):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda url: connect(url).close(), [empty_url] * 2))
    assert sql(empty_url, "SELECT count(*) FROM trajseg_data.alembic_version") == [(1,)]


def test_migrations_match_the_models_and_can_be_undone(db_url):
    def alembic(action, *arguments):
        with make_engine(db_url).begin() as connection:
            action(schema.alembic_config(connection), *arguments)

    fresh = definitions(db_url)
    fill(db_url)
    alembic(command.check)
    sql(db_url, ";".join(schema.before_migrations()))
    alembic(command.downgrade, "base")
    assert sql(db_url, "SELECT tablename FROM pg_tables WHERE schemaname LIKE 'trajseg%'") == [
        ("alembic_version",)
    ]
    schema.upgrade(db_url)
    alembic(command.check)
    assert definitions(db_url) == fresh
    spatial = "SELECT count(*) FROM pg_indexes WHERE tablename = 'points' AND indexdef LIKE '%gist%'"
    assert sql(db_url, spatial) == [(1,)]


def test_a_postgis_that_the_installer_may_not_use_is_named(empty_url):
    sql(
        empty_url,
        "DROP EXTENSION IF EXISTS postgis",
        "CREATE SCHEMA gis",
        "CREATE EXTENSION postgis SCHEMA gis",
    )
    with (
        new_login(empty_url) as (name, url),
        pytest.raises(DatabaseError, match=f"USAGE ON SCHEMA gis TO {name}"),
    ):
        schema.upgrade(url)
