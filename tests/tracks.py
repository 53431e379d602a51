"""Small datasets straight into the database, and the invariants that every segmentation must meet."""

import numpy as np
import polars as pl

from trajseg_db.core.arrays import run_bounds
from trajseg_db.core.simulation import LABELS, START_US
from trajseg_db.core.sphere import EARTH_RADIUS_M
from trajseg_db.db.wire import timestamps


def add_fixes(db, dataset, names, time, lon, lat, max_gap=None, is_invalid=None):
    """`names` has the trajectory of each fix. Creates the dataset if need be, and returns its id."""
    with db.transaction():
        db.rows("SELECT trajseg_data.new_dataset(%(name)s)", name=dataset)
        dataset_id = db.value("SELECT trajseg_data.dataset_id(%(name)s)", name=dataset)
        db.rows("SELECT trajseg_data.set_limits(%(id)s, %(gap)s::interval, NULL)", id=dataset_id, gap=max_gap)
        distinct, index = np.unique(np.asarray(names).astype(str), return_inverse=True)
        db.rows("SELECT trajseg_data.begin_loading(%(id)s)", id=dataset_id)
        db.rows(
            "INSERT INTO given_tracks (name, track, file)"
            " SELECT *, 'test' FROM unnest(%(names)s::text[]) WITH ORDINALITY",
            names=distinct.tolist(),
        )
        db.rows(
            """INSERT INTO given_points (track, time, lon_lat, is_invalid, row)
            SELECT track, time, point(lon, lat), is_invalid, row FROM unnest(
                %(tracks)s, %(time)s, %(lon)s, %(lat)s, %(invalid)s
            ) WITH ORDINALITY AS f (track, time, lon, lat, is_invalid, row)""",
            tracks=index + 1,
            time=timestamps(np.asarray(time, np.int64)),
            lon=np.asarray(lon, float),
            lat=np.asarray(lat, float),
            invalid=np.zeros(len(time), bool) if is_invalid is None else np.asarray(is_invalid),
        )
        db.rows("SELECT trajseg_data.store_given_points(%(id)s, 'UTC')", id=dataset_id)
    return dataset_id


def at_minutes(minutes):
    return START_US + (np.asarray(minutes) * 60e6).astype(np.int64)


def add_line(db, dataset, minutes, metres_east, name="a", **options):
    """One trajectory along the equator."""
    lon = np.degrees(np.asarray(metres_east, float) / EARTH_RADIUS_M)
    return add_fixes(db, dataset, [name] * len(lon), at_minutes(list(minutes)), lon, 0 * lon, **options)


def still_tracks():
    """Tracks that stand still, or nearly, where that is awkward. Each is labelled up to its gap."""
    minutes = np.r_[0:100, 200:300]
    positions = {
        "parked": (10, 50),
        "noise of rounding": (20 + minutes % 2 * 1e-12, -50),
        "pole": (0, 90),
        "both names of 180": (np.where(minutes % 2, 180, -180), 10),
        "leaves 180": (np.where(minutes < 50, 180, -179.9999), 20),
    }
    labels = ["rest"] * 60 + ["sleep"] * 40 + [None] * 100
    fixes = pl.DataFrame({"time": at_minutes(minutes), "label": labels})
    return pl.concat(
        fixes.with_columns(
            pl.from_epoch("time", "us"), trajectory=pl.lit(name), lon=lon + 0.0 * minutes, lat=float(lat)
        )
        for name, (lon, lat) in positions.items()
    )


def count_invalid_geometries(db):
    """In each view that has a geometry, or None where all are NULL."""
    views = db.rows("SELECT f_table_name AS name FROM geometry_columns WHERE f_table_schema = 'trajseg'")
    query = "SELECT sum((NOT ST_IsValid(geom, 0))::integer) FROM trajseg."
    return {view["name"]: db.value(query + view["name"]) for view in views}


def add_examples(db, dataset, names, firsts, lasts, labels, origin="user"):
    db.rows(
        """SELECT trajseg_data.put_examples(
            d, ARRAY(SELECT trajseg_data.trajectory_id(%(dataset)s, unnest(%(names)s::text[]))),
            %(firsts)s, %(lasts)s, %(labels)s::text[], %(origin)s)
        FROM trajseg_data.dataset_id(%(dataset)s) AS d""",
        dataset=dataset,
        names=[str(name) for name in names],
        firsts=timestamps(np.asarray(firsts, np.int64)),
        lasts=timestamps(np.asarray(lasts, np.int64)),
        labels=list(labels),
        origin=origin,
    )


def add_simulated(db, dataset, boats, rows=slice(None), labelled=None):
    """Some rows of a simulation. Those where `labelled` is true become examples."""
    add_fixes(db, dataset, boats.track[rows], boats.time[rows], boats.lon[rows], boats.lat[rows])
    if labelled is not None:
        bounds = run_bounds(boats.track, boats.label, labelled)
        first, last = bounds[:-1][labelled[bounds[:-1]]], bounds[1:][labelled[bounds[:-1]]] - 1
        labels = [LABELS[label] for label in boats.label[first]]
        add_examples(db, dataset, boats.track[first], boats.time[first], boats.time[last], labels, "file")


def stored_segments(db, dataset):
    """Everything about the current segments but their ids."""
    return db.rows(
        """SELECT s.trajectory, s.label, s.started_at, s.ended_at, s.duration, s.n_points, s.length_m, s.confidence,
            s.source, md5(s.geom::bytea) AS line, f.features, l.time AS landmark
        FROM trajseg.segments s JOIN trajseg.segment_features f USING (id)
        LEFT JOIN trajseg.segment_landmarks l USING (id)
        WHERE s.dataset = %(dataset)s ORDER BY s.trajectory, s.started_at, s.ended_at""",
        dataset=dataset,
    )


def assert_segments_tile(db, dataset):
    """Each fix is in exactly one segment, and segments and gaps add up to each trajectory."""
    misplaced = db.value(
        """SELECT count(*) FROM (
            SELECT trajectory, time FROM trajseg.points WHERE dataset = %(dataset)s
        ) p FULL JOIN (
            SELECT p.trajectory, p.time, count(*) AS n FROM trajseg.segments s
            JOIN trajseg.points p ON (p.dataset, p.trajectory) = (s.dataset, s.trajectory)
                AND p.time BETWEEN s.started_at AND s.ended_at
            WHERE s.dataset = %(dataset)s AND s.n_points > 0 GROUP BY 1, 2
        ) covered USING (trajectory, time) WHERE n IS DISTINCT FROM 1""",
        dataset=dataset,
    )
    assert misplaced == 0
    unequal = db.rows(
        """SELECT t.name, t.duration, parts.* FROM trajseg.trajectories t LEFT JOIN (
            SELECT trajectory, sum(duration) AS summed, sum(n_points) AS counted FROM (
                SELECT dataset, trajectory, duration, n_points FROM trajseg.segments
                UNION ALL SELECT dataset, trajectory, duration, 0 FROM trajseg.gaps
            ) u WHERE dataset = %(dataset)s GROUP BY 1
        ) parts USING (trajectory)
        WHERE t.dataset = %(dataset)s AND (t.duration, nullif(t.n_points, 0)) IS DISTINCT FROM (summed, counted)""",
        dataset=dataset,
    )
    assert unequal == []
