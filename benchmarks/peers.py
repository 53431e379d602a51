"""The same jobs with other tools, from and to the same database, each set up for speed.

They read the plain table NAME_rows as packed arrays, write by COPY, and index afterwards. Their results go
to the schema bench_peers, which is emptied before the clock starts.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta

import geopandas
import movingpandas
import numpy as np
import pandas as pd
import polars as pl
import psycopg
import shapely
import trackintel
from hmmlearn.hmm import GaussianHMM
from joblib import Parallel, delayed
from psycopg.conninfo import make_conninfo
from ruptures import KernelCPD
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.inputs import Input

RADIUS_M, STAY_MINUTES, GAP_MINUTES = 100, 10, 24 * 60
METRES_PER_DEGREE = 111_195
ARRAY_HEADER_BYTES = 20
POSTGRES_EPOCH = np.datetime64("2000-01-01", "us")
# The three kinds that our points have. Ours has its BRIN index on an id, which the peers need not make.
POINT_INDEXES = (
    "ALTER TABLE bench_peers.fixes ADD PRIMARY KEY (trajectory, time);"
    " CREATE INDEX ON bench_peers.fixes USING gist (geom);"
    " CREATE INDEX ON bench_peers.fixes USING brin (time timestamptz_minmax_multi_ops)"
)
_models = {}


def clear(source: Input) -> None:
    source.sql("DROP SCHEMA IF EXISTS bench_peers CASCADE", "CREATE SCHEMA bench_peers")


def select_arrays(connection: psycopg.Connection, columns: dict[str, str], rows: str) -> list[np.ndarray]:
    """The fastest read that we know. `columns` maps SQL to the big-endian numpy type of its values."""
    packed = ", ".join(f"array_send(array_agg({column}))" for column in columns)
    with connection.transaction():
        # Both settings keep the rows in their stored order, which spares a sort.
        connection.execute(
            "SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL synchronize_seqscans = off"
        )
        arrays = connection.execute(f"SELECT {packed} FROM {rows}", binary=True).fetchone()
    return [
        np.frombuffer(array, [("size", ">i4"), ("value", kind)], offset=ARRAY_HEADER_BYTES)["value"].astype(
            kind[1:]
        )
        for array, kind in zip(arrays, columns.values(), strict=True)
    ]


def read_fixes(source: Input, only_examples: bool = False) -> list[np.ndarray]:
    """Track, time, lon and lat, and for examples a number that stands for the label."""
    columns, rows = {"track": ">i4", "time": ">i8", "lon": ">f8", "lat": ">f8"}, f"{source.name}_rows"
    if only_examples:
        columns["hashtext(label)"] = ">i4"
        rows += " WHERE label IS NOT NULL"
    track, time, *rest = select_arrays(source.peer_db, columns, rows)
    return [track, POSTGRES_EPOCH + time, *rest]


def _store(source: Input, table: str, track, state, first, last, shapes) -> None:
    """With the indexes of our segments: on an id, on the track and time, and on the geometry."""
    times = (np.asarray(time, "datetime64[us]") for time in (first, last))
    columns = (np.arange(len(track)), track, state, *times, shapely.to_wkb(np.asarray(shapes)))
    with source.peer_db.transaction(), source.peer_db.cursor() as cursor:
        cursor.execute(
            f"""CREATE TABLE bench_peers.{table}
            (id int, track int, state int, first timestamp, last timestamp, geom geometry)"""
        )
        with cursor.copy(f"COPY bench_peers.{table} FROM STDIN BINARY") as copy:
            copy.set_types(["int4", "int4", "int4", "timestamp", "timestamp", "bytea"])
            for row in zip(*(column.tolist() for column in columns), strict=True):
                copy.write_row(row)
        for index in ("(id)", "(track, first)", "USING gist (geom)"):
            cursor.execute(f"CREATE INDEX ON bench_peers.{table} {index}")


def _store_runs(source: Input, state, track, time, lon, lat) -> None:
    """A row with a line for each run of one state."""
    first = np.flatnonzero((np.diff(state, prepend=-1) != 0) | (np.diff(track, prepend=-1) != 0))
    last = np.append(first[1:], len(state)) - 1
    rows = np.insert(np.arange(len(state)), last + 1, last)  # a line needs two vertices
    lines = shapely.linestrings(lon[rows], lat[rows], indices=np.arange(len(first)).repeat(last - first + 2))
    _store(source, "segments", track[first], state[first], time[first], time[last], lines)


# Importing and exporting


def ogr2ogr_import(source: Input) -> list[object]:
    """One transaction makes a bare table, fills it by COPY and indexes it, as ours does."""
    table = f"CREATE TABLE bench_peers.fixes ({source.definitions('lon', 'lat')}, geom geometry(Point, 4326))"
    return [
        *("ogr2ogr", "-append", _ogr_database(source), source.csv, "-nln", "bench_peers.fixes"),
        *("-oo", "X_POSSIBLE_NAMES=lon", "-oo", "Y_POSSIBLE_NAMES=lat", "-oo", "KEEP_GEOM_COLUMNS=NO"),
        *("-oo", "EMPTY_STRING_AS_NULL=YES", "-a_srs", "EPSG:4326"),
        *("-gt", "unlimited", "--config", "PG_USE_COPY", "YES"),
        *(
            "-doo",
            f"PRELUDE_STATEMENTS=BEGIN; {table}",
            "-doo",
            f"CLOSING_STATEMENTS={POINT_INDEXES}; COMMIT",
        ),
    ]


def ogr2ogr_export(source: Input) -> list[object]:
    return [
        *(
            "ogr2ogr",
            "out.gpkg",
            _ogr_database(source),
            "-oo",
            f"TABLES=public.{source.name}_layer",
            "-gt",
            "unlimited",
        ),
        *("--config", "OGR_PG_CURSOR_PAGE", "10000", "--config", "OGR_SQLITE_CACHE", "512"),
    ]


def _ogr_database(source: Input) -> str:
    return f"PG:{make_conninfo(source.url)}"


def copy_import(source: Input) -> None:
    """PostgreSQL alone, which checks nothing but the types and the key."""
    point = "geom geometry(Point, 4326) GENERATED ALWAYS AS (ST_Point(lon, lat, 4326)) STORED"
    with source.peer_db.transaction(), source.peer_db.cursor() as cursor, source.csv.open("rb") as file:
        cursor.execute(f"CREATE TABLE bench_peers.fixes ({source.definitions()}, {point})")
        with cursor.copy("COPY bench_peers.fixes FROM STDIN (FORMAT csv, HEADER, FREEZE)") as copy:
            while block := file.read(2**20):
                copy.write(block)
        cursor.execute(POINT_INDEXES)


def check_import(source: Input) -> None:
    """ogr2ogr exits with status 0 even if its closing statements fail."""
    found = source.peer_db.execute(
        "SELECT count(geom), (SELECT count(*) FROM pg_indexes WHERE schemaname = 'bench_peers') FROM bench_peers.fixes"
    ).fetchone()
    if found != (source.n_fixes, 3):
        raise RuntimeError(
            f"The peer left {found[0]} of {source.n_fixes} fixes, and {found[1]} of 3 indexes."
        )


def geopandas_read(source: Input) -> None:
    geopandas.read_postgis(f"SELECT * FROM {source.name}_layer", source.peer_db)


# Learning and change points


def _speed_and_turn(track, time, lon, lat) -> tuple[np.ndarray, np.ndarray]:
    """The features, and the lengths of the tracks."""
    east, north = np.diff(lon) * np.cos(np.radians(lat[1:])), np.diff(lat)
    seconds = np.maximum(np.diff(time) / np.timedelta64(1, "s"), 1e-6)
    speed = np.hypot(east, north) * METRES_PER_DEGREE / seconds
    turn = np.abs((np.diff(np.arctan2(east, north)) + np.pi) % (2 * np.pi) - np.pi)
    features = np.column_stack((np.log1p(np.pad(speed, (1, 0))), np.pad(turn, 1)))
    first = np.flatnonzero(np.diff(track, prepend=-1))
    features[first] = features[np.minimum(first + 1, len(track) - 1)]
    return features, np.diff(first, append=len(track))


def _examples(source: Input) -> list[np.ndarray]:
    *fixes, label = read_fixes(source, only_examples=True)
    return [*_speed_and_turn(*fixes), np.unique(label, return_inverse=True)[1]]


def _share_tracks(work: Callable, features: np.ndarray, lengths: np.ndarray, cores: int) -> np.ndarray:
    """Calls work(features, lengths) on each core, for a share of the tracks."""
    shares = np.array_split(lengths, min(cores, len(lengths)))
    parts = np.split(features, np.cumsum([share.sum() for share in shares])[:-1])
    return np.concatenate(Parallel(len(shares), max_nbytes=None)(map(delayed(work), parts, shares)))


def hmmlearn_train(source: Input) -> None:
    features, lengths, label = _examples(source)
    model = GaussianHMM(label.max() + 1, implementation="scaling", random_state=0)
    _models["hmmlearn", source.name] = model.fit(features, lengths)


def hmmlearn_segment(source: Input, cores: int) -> None:
    fixes = read_fixes(source)
    predict = _models["hmmlearn", source.name].predict
    _store_runs(source, _share_tracks(predict, *_speed_and_turn(*fixes), cores), *fixes)


def _windows(features: np.ndarray, sizes: Sequence[int] = (3, 7, 21, 61)) -> np.ndarray:
    frame = pl.DataFrame(features)
    means = (pl.all().rolling_mean(size, center=True).name.suffix(f" mean {size}") for size in sizes)
    deviations = (pl.all().rolling_std(size, center=True).name.suffix(f" std {size}") for size in sizes)
    return frame.with_columns(*means, *deviations).to_numpy()


def scikit_learn_train(source: Input) -> None:
    """Boosted trees on window statistics: one fit, with no cross-validation. They use every core."""
    features, _, label = _examples(source)
    model = HistGradientBoostingClassifier(class_weight="balanced", random_state=0)
    _models["scikit-learn", source.name] = model.fit(_windows(features), label)


def scikit_learn_segment(source: Input) -> None:
    fixes = read_fixes(source)
    state = _models["scikit-learn", source.name].predict(_windows(_speed_and_turn(*fixes)[0]))
    _store_runs(source, state, *fixes)


def ruptures_segment(source: Input, cores: int) -> None:
    """PELT in ruptures' C code. It gives borders and no labels."""

    def segment_sizes(features: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        tracks = np.split(features, lengths.cumsum()[:-1])
        ends = (
            KernelCPD().fit(track).predict(pen=20) if len(track) > 4 else [len(track)] for track in tracks
        )
        return np.concatenate([np.diff(each, prepend=0) for each in ends])

    fixes = read_fixes(source)
    features, lengths = _speed_and_turn(*fixes)
    sizes = _share_tracks(segment_sizes, (features - features.mean(0)) / features.std(0), lengths, cores)
    _store_runs(source, np.arange(len(sizes)).repeat(sizes), *fixes)


# Stays and places


def _points(track, time, lon, lat) -> geopandas.GeoDataFrame:
    columns = {"user_id": track, "tracked_at": pd.to_datetime(time, utc=True)}
    return geopandas.GeoDataFrame(columns, geometry=geopandas.points_from_xy(lon, lat), crs=4326)


def _store_spans(source: Input, table: str, spans: geopandas.GeoDataFrame) -> None:
    if len(spans):
        place = spans.get("location_id", np.zeros(len(spans), int))
        _store(source, table, spans.user_id, place, spans.started_at, spans.finished_at, spans.geometry)


def _trackintel(source: Input, points, cores: int, with_moves: bool, with_places: bool) -> None:
    fixes, stays = trackintel.Positionfixes(points).generate_staypoints(
        dist_threshold=RADIUS_M,
        time_threshold=STAY_MINUTES,
        gap_threshold=GAP_MINUTES,
        include_last=True,
        exclude_duplicate_pfs=False,  # the table has none, and ours were dropped by the import
        n_jobs=cores,
    )
    if with_moves:
        _, moves = fixes.generate_triplegs(stays if len(stays) else None, gap_threshold=GAP_MINUTES)
        _store_spans(source, "moves", moves)
    if with_places and len(stays):
        stays, places = stays.generate_locations(epsilon=RADIUS_M, num_samples=1, n_jobs=cores)
        no_times = np.full(len(places), None)
        _store(source, "places", places.user_id, places.index, no_times, no_times, places["center"])
    _store_spans(source, "stays", stays)


def trackintel_segment(source: Input, cores: int) -> None:
    _trackintel(source, _points(*read_fixes(source)), cores, with_moves=True, with_places=False)


def trackintel_places(source: Input, cores: int) -> None:
    _trackintel(source, _points(*read_fixes(source)), cores, with_moves=False, with_places=True)


def trackintel_whole_job(source: Input, cores: int) -> None:
    """From the CSV to fixes, stays, moves and places in the database."""
    copy_import(source)
    rows = pl.read_csv(source.csv, try_parse_dates=True).select(
        pl.col("trajectory").rank("dense").cast(pl.Int64), "time", "lon", "lat"
    )
    points = _points(*(column.to_numpy() for column in rows))
    _trackintel(source, points, cores, with_moves=True, with_places=True)


def movingpandas_segment(source: Input) -> None:
    """Only the stops, without the moves. A second process gains little at the size where it is run."""
    tracks = movingpandas.TrajectoryCollection(_points(*read_fixes(source)), "user_id", t="tracked_at")
    detector = movingpandas.TrajectoryStopDetector(tracks)
    stops = detector.get_stop_points(2 * RADIUS_M, timedelta(minutes=STAY_MINUTES))
    names = {"traj_id": "user_id", "start_time": "started_at", "end_time": "finished_at"}
    _store_spans(source, "stays", stops.rename(columns=names))
