"""Import sources, see what was stored, and roll it back."""

from datetime import UTC
from types import SimpleNamespace

from trajseg_db.operations.loading.importing import import_tracks
from trajseg_db.readers.options import ReadOptions

db = None  # set by conftest.py


def read(*sources, **options):
    with db.driver.transaction(force_rollback=True):
        imported = import_tracks(db, "read", sources, ReadOptions(**options))
        points = db.rows(
            """SELECT p.trajectory, p.time, ST_X(p.geom) AS lon, ST_Y(p.geom) AS lat, e.label,
                coalesce(jsonb_strip_nulls(p.attributes), '{}') AS cells
            FROM trajseg.points p LEFT JOIN trajseg.examples e
                ON e.trajectory = p.trajectory AND p.time BETWEEN e.started_at AND e.ended_at
            ORDER BY p.trajectory COLLATE "C", p.time"""
        )
        tracks = db.rows('SELECT name, subject FROM trajseg.trajectories ORDER BY name COLLATE "C"')
        rejected = db.rows("SELECT file, row, reason FROM trajseg.rejected_rows")
        angles = db.value("SELECT array_agg(name) FROM trajseg_data.dataset_columns WHERE is_angle")
    fixes = [(p["trajectory"], _written(p["time"]), p["lon"], p["lat"], p["label"]) for p in points]
    return SimpleNamespace(
        fixes=fixes,
        times=[fix[1] for fix in fixes],
        names=[track["name"] for track in tracks],
        subjects=[track["subject"] for track in tracks],
        cells=[point["cells"] for point in points],
        features=imported.features,
        angles=angles,
        rejected=sorted(tuple(row.values()) for row in rejected),
        imported=imported,
    )


def _written(time):
    """With no fraction, or one of three or six digits."""
    text = time.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
    return text.removesuffix("000").removesuffix(".000")


def saved(folder, text, name="tracks.csv", encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
    return path


def gpx(*tracks):
    """Each track is a name and its (minute, lon) pairs."""
    point = '<trkpt lat="50" lon="{1}"><time>2020-03-20T10:{0:02}:00Z</time></trkpt>'
    body = "".join(
        f"<trk><name>{name}</name><trkseg>{''.join(point.format(*fix) for fix in fixes)}</trkseg></trk>"
        for name, fixes in tracks
    )
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1">{body}</gpx>'
