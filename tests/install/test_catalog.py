"""Rules that every public object must meet, whichever file defines it."""

import json
import re

import pytest

from tests.install.servers import sql
from tests.install.work import fill


def test_every_public_object_has_a_comment(db_url):
    comments = sql(
        db_url,
        """SELECT relname, obj_description(oid, 'pg_class') FROM pg_class WHERE relnamespace = 'trajseg'::regnamespace
        UNION ALL
        SELECT proname, obj_description(oid, 'pg_proc') FROM pg_proc WHERE pronamespace = 'trajseg'::regnamespace
        UNION ALL
        SELECT nspname, obj_description(oid, 'pg_namespace') FROM pg_namespace WHERE nspname LIKE 'trajseg%'""",
    )
    assert len(comments) > 10
    assert [name for name, comment in comments if not comment] == []


def test_every_argument_of_a_public_routine_has_a_name(db_url):
    assert (
        sql(
            db_url,
            """SELECT proname FROM pg_proc WHERE pronamespace = 'trajseg'::regnamespace AND pronargs > 0
        AND (proargnames IS NULL OR '' = ANY (proargnames))""",
        )
        == []
    )


@pytest.fixture
def layers(db_url):
    """Each view that has a geometry: its first column, and its geometry columns as QGIS finds them."""
    found = sql(
        db_url,
        """SELECT c.relname, first.attname, first.atttypid::regtype::text, ARRAY(
            SELECT concat_ws(' ', f_geometry_column, srid, type) FROM geometry_columns
            WHERE (f_table_schema, f_table_name) = ('trajseg', c.relname))
        FROM pg_class c JOIN pg_attribute first ON (first.attrelid, first.attnum) = (c.oid, 1)
        WHERE c.relnamespace = 'trajseg'::regnamespace
            AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND atttypid = 'geometry'::regtype)""",
    )
    assert {"points", "segments"} <= {layer[0] for layer in found}
    return found


def test_an_empty_layer_declares_an_integer_key_a_type_and_an_srid(layers):
    for view, key, key_type, geometries in layers:
        assert (key, key_type) in (("id", "integer"), ("id", "bigint")), view
        [(column, srid, kind)] = map(str.split, geometries)
        assert (column, srid) == ("geom", "4326") and kind != "GEOMETRY", view


def test_ids_are_unique_and_a_box_filter_uses_a_spatial_index(db_url, layers):
    fill(db_url)
    crawling = []
    for view, *_ in layers:
        [(n_rows, n_ids)] = sql(db_url, f"SELECT count(*), count(DISTINCT id) FROM trajseg.{view}")
        assert n_rows == n_ids, view
        [(plan,)] = sql(
            db_url,
            "SET enable_seqscan = off",
            f"EXPLAIN (FORMAT JSON) SELECT * FROM trajseg.{view} WHERE geom && ST_MakeEnvelope(0, 0, 1, 1, 4326)",
        )
        if not re.search(r'"Index Cond": "[^"]* && ', json.dumps(plan)):
            crawling.append(view)
    assert crawling == []
