"""The same jobs with other tools, from and to the same database, as a competent user would write them.

They read the table NAME_rows, which is typed and stored in order of trajectory and time, by the fastest way we
know. So their reading is the floor, and what they add to it is their own.
"""

import io
from datetime import timedelta

import geopandas
import numpy as np
import pandas as pd
import polars
import psycopg
import shapely
from sqlalchemy import create_engine

from benchmarks.inputs import Input
from trajseg_db.core.sphere import distance_m
from trajseg_db.db.wire import unpack_array

RADIUS_M, STAY_MINUTES = 100, 10
_models = {}


def read_arrays(source: Input, columns: str = "", where: str = "true") -> list[np.ndarray]:
    """The floor: track, time, lon and lat, by array_agg and frombuffer."""
    wanted = ["track", "time", "ST_X(geom)", "ST_Y(geom)", *filter(None, [columns])]
    packed = ", ".join(f"array_send(array_agg({column}))" for column in wanted)
    with psycopg.connect(source.url) as connection:
        connection.execute(
            "SET max_parallel_workers_per_gather = 0; SET synchronize_seqscans = off"
        )  # keeps the order
        row = connection.execute(
            f"SELECT {packed} FROM {source.name}_rows WHERE {where}", binary=True
        ).fetchone()
    return [unpack_array(column) for column in row]


def _speed_and_turn(track, time, lon, lat) -> tuple[np.ndarray, np.ndarray]:
    """The features, and the lengths of the tracks."""
    speed = distance_m(lon[:-1], lat[:-1], lon[1:], lat[1:]) * 1e6 / np.maximum(np.diff(time), 1)
    heading = np.arctan2(np.diff(lon) * np.cos(np.radians(lat[1:])), np.diff(lat))
    turn = np.abs((np.diff(heading) + np.pi) % (2 * np.pi) - np.pi)
    features = np.column_stack((np.log1p(np.pad(speed, (1, 0))), np.pad(turn, 1)))
    first = np.flatnonzero(np.diff(track, prepend=-1))
    features[first] = features[np.minimum(first + 1, len(track) - 1)]
    return features, np.diff(first, append=len(track))


def _write_runs(source: Input, state, track, time, lon, lat) -> None:
    """A row with a line for each run of one state, by COPY, then an index for the map."""
    first = np.flatnonzero((np.diff(state, prepend=-1) != 0) | (np.diff(track, prepend=-1) != 0))
    last = np.append(first[1:], len(state)) - 1
    rows = np.insert(np.arange(len(state)), last + 1, last)  # a line needs two vertices
    lines = shapely.linestrings(lon[rows], lat[rows], indices=np.arange(len(first)).repeat(last - first + 2))
    times = time.view("datetime64[us]")
    columns = (track[first], state[first], times[first], times[last], shapely.to_wkb(lines))
    with psycopg.connect(source.url) as connection:
        connection.execute("DROP TABLE IF EXISTS peer_segments")
        connection.execute(
            "CREATE TABLE peer_segments (track int, state int, first timestamp, last timestamp, geom geometry,"
            " id serial PRIMARY KEY)"
        )
        with connection.cursor().copy(
            "COPY peer_segments (track, state, first, last, geom) FROM STDIN BINARY"
        ) as copy:
            copy.set_types(["int4", "int4", "timestamp", "timestamp", "bytea"])
            for row in zip(*(column.tolist() for column in columns), strict=True):
                copy.write_row(row)
        connection.execute("CREATE INDEX ON peer_segments USING gist (geom)")


def _examples(source: Input) -> list[np.ndarray]:
    *fixes, label = read_arrays(source, "hashtext(label)", "label IS NOT NULL")
    return [*_speed_and_turn(*fixes), np.unique(label, return_inverse=True)[1]]


def hmmlearn_train(source: Input) -> None:
    from hmmlearn.hmm import GaussianHMM

    features, lengths, label = _examples(source)
    _models["hmmlearn", source.name] = GaussianHMM(label.max() + 1, random_state=0).fit(features, lengths)


def hmmlearn_segment(source: Input) -> None:
    fixes = read_arrays(source)
    _write_runs(source, _models["hmmlearn", source.name].predict(*_speed_and_turn(*fixes)), *fixes)


def _windows(features: np.ndarray) -> np.ndarray:
    rolled = [pd.DataFrame(features).rolling(size, center=True, min_periods=1) for size in (3, 7, 21, 61)]
    return np.hstack([features, *(r.mean() for r in rolled), *(r.std() for r in rolled)])


def scikit_learn_train(source: Input) -> None:
    """Boosted trees on window statistics: one fit, with no validation."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    features, _, label = _examples(source)
    model = HistGradientBoostingClassifier(class_weight="balanced", random_state=0)
    _models["scikit-learn", source.name] = model.fit(_windows(features), label)


def scikit_learn_segment(source: Input) -> None:
    fixes = read_arrays(source)
    _write_runs(
        source, _models["scikit-learn", source.name].predict(_windows(_speed_and_turn(*fixes)[0])), *fixes
    )


def ruptures_segment(source: Input) -> None:
    """PELT in ruptures' C code. It gives borders and no labels."""
    from ruptures import KernelCPD

    fixes = read_arrays(source)
    features, lengths = _speed_and_turn(*fixes)
    sizes = []
    for part in np.split((features - features.mean(0)) / features.std(0), lengths.cumsum()[:-1]):
        sizes += np.diff(
            KernelCPD().fit(part).predict(pen=20) if len(part) > 4 else [len(part)], prepend=0
        ).tolist()
    _write_runs(source, np.arange(len(sizes)).repeat(sizes), *fixes)


def _engine(source: Input):
    return create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(source.url))


def _points(track, time, lon, lat) -> geopandas.GeoDataFrame:
    columns = {"user_id": track, "tracked_at": pd.to_datetime(time, unit="us", utc=True)}
    return geopandas.GeoDataFrame(columns, geometry=geopandas.points_from_xy(lon, lat), crs=4326)


def _trackintel(source: Input, points, with_moves: bool, with_places: bool) -> None:
    import trackintel

    fixes, stays = trackintel.Positionfixes(points).generate_staypoints(
        dist_threshold=RADIUS_M, time_threshold=STAY_MINUTES, gap_threshold=24 * 60, include_last=True
    )
    results = {"stays": stays}
    if with_moves:
        results["moves"] = fixes.generate_triplegs(stays if len(stays) else None, gap_threshold=24 * 60)[1]
    if with_places and len(stays):
        results["stays"], results["places"] = stays.generate_locations(epsilon=RADIUS_M, num_samples=1)
    for name, frame in results.items():
        if len(frame):
            plain = geopandas.GeoDataFrame(frame.drop(columns="extent", errors="ignore"))
            plain.to_postgis(f"peer_{name}", _engine(source), if_exists="replace")


def trackintel_segment(source: Input) -> None:
    _trackintel(source, _points(*read_arrays(source)), with_moves=True, with_places=False)


def trackintel_places(source: Input) -> None:
    _trackintel(source, _points(*read_arrays(source)), with_moves=False, with_places=True)


def trackintel_whole_job(source: Input) -> None:
    """From the CSV to fixes, stays, moves and places in the database. The fixes go by COPY, then get an index."""
    rows = pd.read_csv(source.csv, engine="pyarrow")
    time = rows["time"].to_numpy("datetime64[us]").view(np.int64)
    points = _points(rows["trajectory"].factorize()[0], time, rows["lon"], rows["lat"])
    text = io.BytesIO()
    polars.from_pandas(pd.DataFrame(points.to_wkb(hex=True))).write_csv(text)
    with psycopg.connect(source.url) as connection:
        connection.execute("DROP TABLE IF EXISTS peer_fixes")
        connection.execute("CREATE TABLE peer_fixes (user_id int, tracked_at timestamptz, geom geometry)")
        with connection.cursor().copy("COPY peer_fixes FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(text.getvalue())
        connection.execute("CREATE INDEX ON peer_fixes USING gist (geom)")
    _trackintel(source, points, with_moves=True, with_places=True)


def movingpandas_segment(source: Input) -> None:
    """Only the stops, without the moves between them."""
    import movingpandas

    tracks = movingpandas.TrajectoryCollection(_points(*read_arrays(source)), "user_id", t="tracked_at")
    stops = movingpandas.TrajectoryStopDetector(tracks).get_stop_points(
        2 * RADIUS_M, timedelta(minutes=STAY_MINUTES)
    )
    if len(stops):
        stops.set_crs(4326, allow_override=True).to_postgis(
            "peer_stays", _engine(source), if_exists="replace"
        )


def geopandas_read(source: Input) -> None:
    query = f"SELECT * FROM trajseg.labelled_points WHERE dataset = '{source.name}'"
    geopandas.read_postgis(query, _engine(source))
