"""The rows of trajseg.labelled_points, many times quicker than through the view.

Fixes are read as arrays. Names are read once a trajectory, and labels only where they change.
"""

from collections.abc import Collection
from contextlib import closing
from itertools import count

import polars as pl
from psycopg import sql

from trajseg_db.core.threads import one_ahead
from trajseg_db.db.batches import batches
from trajseg_db.db.connection import Connection
from trajseg_db.db.frames.queries import Batches, select
from trajseg_db.db.points import RANGES, Ranges, read_point_rows, read_points
from trajseg_db.db.wire import unpack_array

BATCH_CELLS = 1_000_000

_VIEW = ("id", "dataset", "subject", "trajectory", "time", "is_outlier", "segment_id", "label", "source")


def select_points(connection: Connection, dataset_id: int, reserved: Collection[str]) -> Batches:
    """With the further columns of their source, in order of trajectory and time."""

    def read(names: str, source: str) -> pl.DataFrame:
        columns = {name: name for name in names.split()}
        return pl.concat(list(select(connection, columns, sql.SQL(source).format(dataset_id))))

    tracks = read(
        "trajectory_id dataset subject trajectory n_points",
        """(SELECT t.id AS trajectory_id, d.name AS dataset, t.subject, t.name AS trajectory, t.n_points
        FROM trajseg_data.trajectories t JOIN trajseg_data.datasets d ON d.id = t.dataset_id WHERE d.id = {}) t
        ORDER BY trajectory""",
    )
    changes = read("trajectory_id time segment_id label source", "trajseg_data.label_changes({})")
    further = _further_columns(connection, dataset_id, reserved)
    ids = tracks["trajectory_id"].cast(pl.Int64).to_numpy()
    size = BATCH_CELLS // (len(_VIEW) + len(further))
    parts = (
        (tracks[positions], _read_fixes(connection, dataset_id, ranges, further))
        for positions, ranges in batches(connection, dataset_id, ids, tracks["n_points"].to_numpy(), size)
    )
    with closing(one_ahead(parts)) as ahead:
        for batch_tracks, (fixes, extras) in ahead:
            batch_changes = changes.join(batch_tracks, on="trajectory_id", how="semi").sort("time")
            labelled = fixes.join_asof(batch_changes, on="time", by="trajectory_id", check_sortedness=False)
            named = labelled.join(batch_tracks, on="trajectory_id", maintain_order="left")
            yield named.select(*_VIEW, *extras, geom=pl.struct("lon", "lat"))


def _further_columns(
    connection: Connection, dataset_id: int, reserved: Collection[str]
) -> dict[str, int | str]:
    """Each one's slot in `measurements` or key in `texts`, under a name that is unique even if case is ignored."""
    found = connection.rows(
        """SELECT name, slot FROM trajseg_data.dataset_columns WHERE dataset_id = %(id)s::integer
        UNION ALL
        SELECT DISTINCT jsonb_object_keys(texts), NULL::integer FROM trajseg_data.points
        WHERE dataset_id = %(id)s::integer AND texts IS NOT NULL ORDER BY slot, name""",
        id=dataset_id,
    )
    used = {*_VIEW, "geom", "geometry", "fid", *reserved}
    columns = {}
    for column in found:
        names = (f"{column['name']}_{n}" if n else column["name"] for n in count())
        name = next(name for name in names if name.lower() not in used)
        used.add(name.lower())
        columns[name] = column["slot"] or column["name"]
    return columns


def _read_fixes(
    connection: Connection, dataset_id: int, ranges: Ranges, further: dict[str, int | str]
) -> tuple[pl.DataFrame, list[pl.Series]]:
    slots = {name: slot for name, slot in further.items() if isinstance(slot, int)}
    keys = {name: key for name, key in further.items() if isinstance(key, str)}
    points = read_points(connection, dataset_id, ranges, list(slots.values()))
    if points.is_estimated.any():  # only the rows have their raw positions
        points = read_point_rows(connection, dataset_id, ranges, list(slots.values()))
    texts = "".join(
        f", coalesce(json_agg(p.texts ->> %(key{i})s), '[]')::text AS c{i}" for i in range(len(keys))
    )
    ids, *cells = connection.row(
        f"""SELECT array_send(array_agg(p.id)){texts} FROM unnest({RANGES}) AS r (id, first, last), LATERAL (
            SELECT * FROM trajseg_data.points p
            WHERE p.dataset_id = {dataset_id} AND p.trajectory_id = r.id AND p.time BETWEEN r.first AND r.last
            ORDER BY p.time) p""",
        **ranges.parameters(),
        **{f"key{i}": key for i, key in enumerate(keys.values())},
    ).values()
    fixes = pl.DataFrame(
        [
            pl.Series("id", unpack_array(ids)),
            pl.Series("trajectory_id", ranges.trajectory_id[points.range], pl.Int32),
            pl.Series("time", points.time).cast(pl.Datetime("us", "UTC")),
            pl.Series("is_outlier", points.is_outlier),
            pl.Series("lon", points.lon),
            pl.Series("lat", points.lat),
        ]
    )
    numbers = (pl.Series(values, nan_to_null=True) for values in points.measurements)
    words = (pl.Series([listed]).str.json_decode(pl.List(pl.String)).item() for listed in cells)
    return fixes, [
        column.alias(name) for name, column in zip((*slots, *keys), (*numbers, *words), strict=True)
    ]
