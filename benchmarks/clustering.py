"""DBSCAN beside its peers, each from a table of points to a table of clusters, on simulated points.

Memory is the private peak of the server process, so it is only shown for a server on this machine.
ST_ClusterDBSCAN and PyPI's dbscan get points already in metres.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import dbscan
import numpy as np
import psutil
import psycopg
from sklearn.cluster import DBSCAN

from trajseg_db.core.sphere import EARTH_RADIUS_M
from trajseg_db.db.connection import connect

EPS_M, MIN_POINTS = 50.0, 5
METRES_PER_DEGREE = np.radians(EARTH_RADIUS_M)
# Beyond these sizes they take minutes or many gigabytes. On dense points they are quadratic.
SLOW_TOOLS, LIMITS = ("ST_ClusterDBSCAN", "scikit-learn"), {"dense": 100_000, "spread": 1_000_000}

Connection = psycopg.Connection[Any]


def simulate(shape: str, n: int) -> np.ndarray:
    """Metres east and north: 50 stays of 15 m deviation, or an even scatter with 10 neighbours a point."""
    rng = np.random.default_rng(0)
    if shape == "dense":
        stays = rng.uniform(0, 30_000, (50, 2))
        return stays[rng.integers(len(stays), size=n)] + rng.normal(0, 15, (n, 2))
    return rng.uniform(0, EPS_M * np.sqrt(n * np.pi / 10), (n, 2))


def load(connection: Connection, metres: np.ndarray) -> None:
    connection.execute("DROP TABLE IF EXISTS bench_points, bench_planar")
    connection.execute(
        """CREATE TABLE bench_points AS SELECT id, ST_Point(lon, lat, 4326) AS geom
           FROM unnest(%b::float8[], %b::float8[]) WITH ORDINALITY AS _ (lon, lat, id)""",
        (metres / METRES_PER_DEGREE / [np.cos(np.radians(50)), 1] + [9, 50]).T.tolist(),
    )
    connection.execute(
        "CREATE TABLE bench_planar AS SELECT id, ST_Transform(geom, 32632) geom FROM bench_points"
    )
    connection.execute("VACUUM ANALYZE bench_points, bench_planar")


def in_sql(query: str) -> Callable[[Connection], object]:
    return lambda connection: connection.execute(f"CREATE TEMP TABLE result AS {query}")


def in_python(table: str, cluster: Callable[[np.ndarray], np.ndarray]) -> Callable[[Connection], None]:
    def run(connection: Connection) -> None:
        query = f"SELECT array_agg(id), array_agg(ST_X(geom)), array_agg(ST_Y(geom)) FROM {table}"
        ((ids, x, y),) = connection.execute(query, binary=True)
        labels = cluster(np.column_stack([x, y]))
        connection.execute("CREATE TEMP TABLE result (id bigint, cluster integer)")
        with connection.cursor().copy("COPY result FROM STDIN (NULL '-1')") as copy:
            copy.write("".join(map("{}\t{}\n".format, ids, labels.tolist())))

    return run


def haversine_dbscan(lon_lat: np.ndarray) -> np.ndarray:
    model = DBSCAN(EPS_M / EARTH_RADIUS_M, min_samples=MIN_POINTS, metric="haversine")
    return np.asarray(model.fit_predict(np.radians(lon_lat[:, ::-1])))


TOOLS = {
    "trajseg.dbscan": in_sql(f"SELECT * FROM trajseg.dbscan('TABLE bench_points', {EPS_M}, {MIN_POINTS})"),
    "trajseg.djcluster": in_sql(
        f"SELECT * FROM trajseg.djcluster('TABLE bench_points', {EPS_M}, {MIN_POINTS})"
    ),
    "ST_ClusterDBSCAN": in_sql(
        f"SELECT id, ST_ClusterDBSCAN(geom, {EPS_M}, {MIN_POINTS}) OVER () AS cluster FROM bench_planar"
    ),
    "scikit-learn": in_python("bench_points", haversine_dbscan),
    "PyPI dbscan": in_python("bench_planar", lambda xy: dbscan.DBSCAN(xy, EPS_M, MIN_POINTS)[0]),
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
                samples.append((memory.rss - getattr(memory, "shared", 0)) / 1e6)

    threading.Thread(target=watch).start()
    try:
        yield samples
    finally:
        done.set()


def measure(url: str, tool: str) -> tuple[float, str]:
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("SELECT ST_Point(0, 0)")
        with watching_memory(connection.info.backend_pid) as megabytes:
            start = time.perf_counter()
            TOOLS[tool](connection)
            seconds = time.perf_counter() - start
        ((clusters,),) = connection.execute("SELECT count(DISTINCT cluster) FROM result")
    return seconds, f"{max(megabytes, default=np.nan):6.0f} MB in the server {clusters:6} clusters"


def run(url: str, sizes: list[int]) -> None:
    with contextlib.closing(connect(url)) as db:
        for shape, limit in LIMITS.items():
            for n in sizes:
                load(db.driver, simulate(shape, n))
                print(f"\n### Clustering {n:,} {shape} points (seconds, and over trajseg.dbscan's)\n")
                times = []
                for tool in TOOLS:
                    if n <= limit or tool not in SLOW_TOOLS:
                        seconds, facts = measure(url, tool)
                        times.append(seconds)
                        print(
                            f"    {tool:18} {seconds:7.3f} s {seconds / times[0]:6.2f}x {facts}", flush=True
                        )
        db.rows("DROP TABLE bench_points, bench_planar")
