"""DBSCAN beside its peers, each from a table of points to a table of clusters, on simulated points."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import dbscan
import numpy as np
import polars as pl
import psutil
import psycopg
from sklearn.cluster import DBSCAN

from benchmarks.inputs import Input
from benchmarks.measuring import Timing, measure, print_head, print_row, ratio, rounded
from benchmarks.peers import METRES_PER_DEGREE, select_arrays

EPS_M, MIN_POINTS = 50.0, 5
CENTRE, UTM_ZONE = (9, 50), 32632
# Beyond these sizes they take minutes or many gigabytes. On dense points they are quadratic.
SLOW_TOOLS, LIMITS = ("ST_ClusterDBSCAN", "scikit-learn"), {"dense": 100_000, "spread out": 1_000_000}


def simulate(shape: str, n: int) -> np.ndarray:
    """Metres east and north: 50 stays of 15 m deviation, or an even scatter with 10 neighbours a point."""
    rng = np.random.default_rng(0)
    if shape == "dense":
        stays = rng.uniform(0, 30_000, (50, 2))
        return stays[rng.integers(len(stays), size=n)] + rng.normal(0, 15, (n, 2))
    return rng.uniform(0, EPS_M * np.sqrt(n * np.pi / 10), (n, 2))


def load(connection: psycopg.Connection, metres: np.ndarray) -> None:
    """Ours reads degrees. The peers read a copy that is already projected to metres."""
    connection.execute("DROP TABLE IF EXISTS bench_peers.points, bench_peers.planar")
    connection.execute(
        """CREATE TABLE bench_peers.points AS SELECT id, ST_Point(lon, lat, 4326) AS geom
           FROM unnest(%b::float8[], %b::float8[]) WITH ORDINALITY AS _ (lon, lat, id)""",
        (metres / METRES_PER_DEGREE / [math.cos(math.radians(CENTRE[1])), 1] + CENTRE).T.tolist(),
    )
    connection.execute(
        f"CREATE TABLE bench_peers.planar AS SELECT id, ST_Transform(geom, {UTM_ZONE}) geom FROM bench_peers.points"
    )
    connection.execute("VACUUM ANALYZE bench_peers.points, bench_peers.planar")


def in_sql(query: str, connection: psycopg.Connection) -> None:
    connection.execute(f"CREATE TEMP TABLE result AS {query}")


def in_python(cluster: Callable[[np.ndarray], np.ndarray], connection: psycopg.Connection) -> None:
    columns = {"id": ">i8", "ST_X(geom)": ">f8", "ST_Y(geom)": ">f8"}
    ids, *xy = select_arrays(connection, columns, "bench_peers.planar")
    result = pl.DataFrame({"id": ids, "cluster": cluster(np.column_stack(xy))})
    connection.execute("CREATE TEMP TABLE result (id bigint, cluster integer)")
    with connection.cursor().copy("COPY result FROM STDIN (FORMAT csv, HEADER, NULL '-1')") as copy:
        copy.write(result.write_csv())


OURS = {
    f"`trajseg.{method}`": partial(
        in_sql, f"SELECT * FROM trajseg.{method}('TABLE bench_peers.points', {EPS_M}, {MIN_POINTS})"
    )
    for method in ("dbscan", "djcluster")
}
PEERS = {
    "ST_ClusterDBSCAN": partial(
        in_sql,
        f"SELECT id, ST_ClusterDBSCAN(geom, {EPS_M}, {MIN_POINTS}) OVER () AS cluster FROM bench_peers.planar",
    ),
    "scikit-learn": partial(
        in_python, lambda xy: DBSCAN(EPS_M, min_samples=MIN_POINTS, n_jobs=-1).fit_predict(xy)
    ),
    "PyPI `dbscan`": partial(in_python, lambda xy: dbscan.DBSCAN(xy, EPS_M, MIN_POINTS)[0]),
}


@contextlib.contextmanager
def watching_memory(pid: int) -> Iterator[list[float]]:
    """Yields a list that fills with the megabytes that a process has to itself."""
    samples: list[float] = []
    done = threading.Event()

    def watch() -> None:
        with contextlib.suppress(psutil.Error):
            while not done.wait(0.01):
                memory = psutil.Process(pid).memory_info()
                samples.append((memory.rss - memory.shared) / 1e6)

    threading.Thread(target=watch).start()
    try:
        yield samples
    finally:
        done.set()


def _print_case(connection: psycopg.Connection, shape: str, n: int, is_smallest: bool) -> None:
    forget = partial(connection.execute, "DROP TABLE IF EXISTS pg_temp.result")
    timings = {name: Timing(name, partial(tool, connection), forget) for name, tool in (OURS | PEERS).items()}
    ours, djcluster = (timings[name] for name in OURS)
    if not is_smallest:
        del timings[djcluster.name]
    if n > LIMITS[shape]:
        timings = {name: timing for name, timing in timings.items() if name not in SLOW_TOOLS}

    load(connection, simulate("dense", 1000))
    for timing in timings.values():  # loads their code
        timing.take()
        timing.seconds.clear()
    load(connection, simulate(shape, n))
    # Only this run is watched, since the watching would slow a peer that runs in this process.
    with watching_memory(connection.info.backend_pid) as megabytes:
        ours.take()
    measure(f"clustering, {n:,} {shape}", *timings.values())
    print_row(
        f"{n:,}, {shape}",
        ours,
        rounded(max(megabytes)) if megabytes else "",
        djcluster if is_smallest else "not run",
        *(
            f"{timings[name]} ({ratio(timings[name], ours)})" if name in timings else "not run"
            for name in PEERS
        ),
    )


def print_clustering(place: Input, sizes: Sequence[int]) -> None:
    dbscan_title, djcluster_title = OURS
    print_head("Clustering points", "Points", dbscan_title, "Server MB", djcluster_title, *PEERS)
    for shape in LIMITS:
        for n in sizes:
            # A new server process has no memory left from other work.
            with psycopg.connect(place.url, autocommit=True) as connection:
                _print_case(connection, shape, n, n == min(sizes))
