"""Clustering by the definitions, and awkward inputs to compare it on."""

import json
from contextlib import contextmanager

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from trajseg_db.core.sphere import EARTH_RADIUS_M

NOISE = 0
CENTRES = [(10, 50), (0, 0), (180, 0), (-180, -65), (0, 90), (77, -90), (180, 89.99), (-120, -33)]


def unit_vectors(lon, lat):
    lon, lat = np.radians(lon), np.radians(lat)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def around(centre, east_m, north_m):
    """Longitudes and latitudes of offsets in the plane that touches the Earth at `centre`."""
    lon, lat = centre
    up, east, north = unit_vectors(lon, lat), unit_vectors(lon + 90, 0), unit_vectors(lon, lat + 90)
    x, y, z = (EARTH_RADIUS_M * up + np.outer(east_m, east) + np.outer(north_m, north)).T
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def random_case(seed):
    """Scatter, blobs, streaks and repeats, some dense and some not, around an awkward centre."""
    rng = np.random.default_rng(seed)
    eps_m = rng.choice([0.5, 20, 50, 300, 20_000, 1_500_000])
    width = rng.choice([3, 6, 12])
    parts = [rng.uniform(-width, width, (rng.integers(1, 500), 2))]
    for _ in range(rng.integers(0, 6)):
        spread = rng.choice([0, 0.02, 0.1, 0.4], 2)[:, None] * rng.normal(size=(2, 2))
        parts.append(rng.uniform(-2, 2, 2) + rng.normal(size=(rng.choice([5, 60, 400]), 2)) @ spread)
    east, north = rng.permutation(np.concatenate(parts)).T * eps_m
    lon, lat = around(CENTRES[seed % len(CENTRES)], east, north)
    return lon, lat, float(eps_m), int(rng.choice([1, 2, 4, 5, 9, 30, 100]))


def brute_force(lon, lat, eps_m, min_points, method):
    """Each point's cluster, numbered by lowest core point, and whether it is core."""
    vectors = unit_vectors(lon, lat)
    metres = 2 * EARTH_RADIUS_M * np.arcsin(np.minimum(cdist(vectors, vectors) / 2, 1))
    near = metres <= eps_m
    core = near.sum(axis=1) >= min_points
    links = near & (np.logical_or if method == "djcluster" else np.logical_and).outer(core, core)
    component = connected_components(csr_array(links), directed=False)[1]
    number = {found: k for k, found in enumerate(dict.fromkeys(component[core]), 1)}
    nearest = np.where(near & core, metres.round(6), np.inf).argmin(axis=1)
    reached = (near & core).any(axis=1)
    return np.array(
        [number[component[j]] if ok else NOISE for j, ok in zip(nearest, reached, strict=True)]
    ), core


def cluster_in_database(connection, method, lon, lat, eps_m, min_points):
    connection.execute("DROP TABLE IF EXISTS given")
    connection.execute(
        """CREATE TABLE given AS SELECT id, ST_Point(lon, lat, 4326) AS geom
           FROM unnest(%s::float8[], %s::float8[]) WITH ORDINALITY AS _ (lon, lat, id)""",
        [list(map(float, lon)), list(map(float, lat))],
    )
    rows = connection.execute(
        f"SELECT id, coalesce(cluster, {NOISE}), is_core FROM trajseg.{method}('TABLE given', %s, %s) ORDER BY id",
        [eps_m, min_points],
    ).fetchall()
    ids, clusters, core = map(np.array, zip(*rows, strict=True))
    assert ids.tolist() == list(range(1, len(lon) + 1))
    return clusters, core


@contextmanager
def index_probes(connection, index):
    """Yields a list that gets, for each plan that is run, how often ST_DWithin probed the index."""
    probes = []

    def count(node):
        is_probe = node.get("Index Name") == index and "&& st_expand" in node.get("Index Cond", "")
        own = node["Actual Loops"] if is_probe and "st_dwithin" in node["Filter"] else 0
        return own + sum(map(count, node.get("Plans", ())))

    def read(notice):
        if plan := notice.message_primary.partition("plan:")[2]:
            probes.append(count(json.loads(plan)["Plan"]))

    connection.add_notice_handler(read)
    connection.execute("LOAD 'auto_explain'")
    for setting in ("min_duration=0", "nested_statements=on", "analyze=on", "format=json", "level=notice"):
        connection.execute(f"SET auto_explain.log_{setting}")
    yield probes
    connection.execute("RESET auto_explain.log_min_duration")
