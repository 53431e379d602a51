"""Each role can do its whole job, and no more."""

import re

import psycopg
import pytest

from tests.debian import running_cluster
from tests.install.servers import every_row, new_login, sql
from tests.install.work import LABELLER_JOB, OPERATOR_JOB, READER_JOB, fill

OWNER_JOB = [
    "trajseg db upgrade",
    "DROP VIEW trajseg.gaps",
    "TRUNCATE trajseg_data.examples",
    "DELETE FROM trajseg_data.alembic_version",
    "CREATE TABLE trajseg_data.planted ()",
    "CREATE VIEW trajseg.planted AS SELECT",
]
DIRECT_WRITES = [
    "DELETE FROM trajseg_data.points",
    "DELETE FROM trajseg_data.points_1",
    "DELETE FROM trajseg_data.segments",
    "UPDATE trajseg_data.datasets SET name = 'other'",
    "SELECT trajseg_data.new_dataset('other')",
]


def results(url):
    """A refused command may still leave the record of its failure."""
    return {name: rows for name, rows in every_row(url).items() if not re.search("runs|status", name)}


@pytest.mark.parametrize(
    ("role", "allowed", "refused"),
    [
        (None, [], READER_JOB + LABELLER_JOB + OPERATOR_JOB + DIRECT_WRITES + OWNER_JOB),
        ("reader", READER_JOB, LABELLER_JOB + OPERATOR_JOB + DIRECT_WRITES + OWNER_JOB),
        ("labeller", READER_JOB + LABELLER_JOB, OPERATOR_JOB + DIRECT_WRITES + OWNER_JOB),
        ("operator", READER_JOB + LABELLER_JOB + OPERATOR_JOB, OWNER_JOB),
    ],
    ids=["none", "reader", "labeller", "operator"],
)
def test_a_role_does_its_job_and_no_more(role, allowed, refused, db_url, do):
    fill(db_url)
    with new_login(db_url, f"IN ROLE trajseg_{role}" if role else "") as (_, url):
        do(url, allowed)
        before = results(db_url)
        for step in refused:
            reason = (
                r"permission denied|must be owner|no rights to trajseg|There is no (dataset|segmentation)"
            )
            with pytest.raises((AssertionError, psycopg.errors.InsufficientPrivilege), match=reason):
                do(url, [step])
                pytest.fail(f"{role} may run {step}")
        assert results(db_url) == before


def test_a_refused_command_names_the_role_that_it_needs(db_url, cli):
    fill(db_url)
    with new_login(db_url, "IN ROLE trajseg_reader") as (_, url):
        assert "trajseg_operator" in cli("refresh", "boats", "--db", url, status=1).err


def test_nothing_is_granted_to_public(db_url):
    fill(db_url)
    grants = sql(
        db_url,
        """WITH ours AS (SELECT oid, nspname, nspacl FROM pg_namespace WHERE nspname LIKE 'trajseg%')
        SELECT name, (aclexplode(acl)).grantee FROM (
            SELECT nspname, nspacl FROM ours
            UNION ALL SELECT relname, relacl FROM pg_class JOIN ours ON ours.oid = relnamespace
            UNION ALL SELECT proname, coalesce(proacl, acldefault('f', proowner))
            FROM pg_proc JOIN ours ON ours.oid = pronamespace
        ) AS objects (name, acl)""",
    )
    assert {"trajseg", "segments", "dbscan"} <= {name for name, _ in grants}
    assert [name for name, grantee in grants if grantee == 0] == []


def test_routines_with_their_owners_rights_fix_their_search_path(db_url):
    paths = sql(
        db_url,
        """SELECT proname, proconfig::text FROM pg_proc
        WHERE prosecdef AND pronamespace::regnamespace::text LIKE 'trajseg%'""",
    )
    assert paths
    assert [name for name, settings in paths if "search_path=pg_catalog, " not in (settings or "")] == []


def test_a_users_query_runs_with_that_users_rights(db_url):
    fill(db_url)
    sql(
        db_url,
        "CREATE TABLE private (id int, name text, trajectory text, time timestamptz, geom geometry(Point, 4326))",
    )
    with new_login(db_url, "IN ROLE trajseg_operator") as (_, url):
        for call in [
            "dbscan('TABLE private', 1, 1)",
            "djcluster('TABLE private', 1, 1)",
            "add_points('boats', 'TABLE private')",
            "follow('boats', 'private')",
            "name_places('boats', 'TABLE private')",
            "zone_totals('boats', 'TABLE private')",
            "trips('boats', 'TABLE private')",
            "add_context_feature('boats', 'near', 'private')",
        ]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege, match="private"):
                sql(url, f"SELECT trajseg.{call}")


def test_roles_wait_for_an_owner_who_may_create_them(cli):
    with running_cluster() as cluster:
        sql(
            cluster.url(),
            "CREATE EXTENSION postgis; CREATE ROLE me LOGIN; GRANT CREATE ON DATABASE postgres TO me",
        )
        assert "may not create roles" in cli("db", "upgrade", "--db", cluster.url(user="me")).err
        sql(cluster.url(), "ALTER ROLE me CREATEROLE")
        assert cli("db", "upgrade", "--db", cluster.url(user="me")).err == ""
        sql(cluster.url(user="me"), "CREATE ROLE ana LOGIN IN ROLE trajseg_reader")
        assert sql(cluster.url(user="ana"), "TABLE trajseg.segments") == []
