"""Where and when a dataset is: what the map and the time slider open on."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from pyproj import Transformer

from trajseg_db.core.arrays import Floats
from trajseg_db.db.batches import batches
from trajseg_db.db.points import PIECE_POINTS, read_points
from trajseg_db.db.session import Session
from trajseg_db.db.wire import select_arrays

WEB_MERCATOR, PACIFIC_MERCATOR, ARCTIC, ANTARCTIC = 3857, 3832, 3995, 3031
POINTS_IN_WINDOW = 30_000  # about what QGIS draws in a second
SAMPLE_SIZE = 20_000
WORLD = ((-170.0, 170.0), (-60.0, 75.0))  # what an empty dataset's map shows
STRAY_SHARE = 0.001
WINDOW_M = 0.3  # of a map on a screen
STEP_ON_SCREEN_M = 0.0002
MOST_PLACES = 200  # more would hide the tracks on the first map
MOST_FRAMES = 200
_STEPS = {"s": (1, 10), "min": (1, 10), "h": (1, 6), "d": (1, 7, 30, 365)}
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400}

Box = tuple[float, float, float, float]  # west, south, east, north


@dataclass(frozen=True)
class Framing:
    epsg: int
    window: Box  # in that CRS
    extent: Box  # in degrees
    scales: dict[str, float]  # the views that are drawn only from 1:this inwards
    start: datetime
    end: datetime
    step: tuple[int, str]  # of the time slider, with its unit


def _sample(session: Session, dataset_id: int) -> Floats:
    """Longitudes and latitudes of evenly spread good fixes.

    With the corners of the boxes on each side of the prime meridian, it has their extent wherever the map is cut.
    """
    ids, n_points = select_arrays(
        session, ("id", "n_points"), f"trajseg_data.trajectories WHERE dataset_id = {dataset_id}", order="id"
    )
    stride = n_points.sum() // SAMPLE_SIZE + 1
    parts = []
    for _, ranges in batches(session, dataset_id, ids, n_points, PIECE_POINTS):
        points = read_points(session, dataset_id, ranges)
        is_good = ~points.is_outlier
        parts.append(np.stack([points.lon[is_good][::stride], points.lat[is_good][::stride]]))
        for is_on_side in (is_good & (points.lon < 0), is_good & (points.lon >= 0)):
            if is_on_side.any():
                sides = points.lon[is_on_side], points.lat[is_on_side]
                parts.append(np.array([(degrees.min(), degrees.max()) for degrees in sides]))
    return np.hstack(parts)


def _projection(lon: Floats, lat: Floats) -> int:
    """That of the base map, unless it would cut the data in two or cannot reach it."""
    if np.abs(lat).max() > 85:
        return ARCTIC if lat.max() > -lat.min() else ANTARCTIC
    return PACIFIC_MERCATOR if np.ptp((lon + 30) % 360) < np.ptp(lon) - 1 else WEB_MERCATOR


def _window(xy: Floats) -> Box:
    """Round all of them, unless a few stray so far that the rest would be a speck."""
    low, high = np.quantile(xy, STRAY_SHARE, axis=0), np.quantile(xy, 1 - STRAY_SHARE, axis=0)
    size = (high - low).max()
    near = xy[((xy >= low - size / 4) & (xy <= high + size / 4)).all(axis=1)]
    margin = max(0.05 * size, 100)
    (west, south), (east, north) = near.min(axis=0) - margin, near.max(axis=0) + margin
    return west, south, east, north


def _points_scale(xy: Floats, n_points: int, length_m: float) -> float:
    """The scale at which a window round a typical fix holds POINTS_IN_WINDOW, and fixes begin to part."""
    reach = np.array([np.abs(xy - centre).max(axis=1) for centre in xy[:: len(xy) // 100 + 1]])
    half_width = np.median(np.quantile(reach, POINTS_IN_WINDOW / n_points, axis=1))
    return max(min(float(2 * half_width / WINDOW_M), length_m / n_points / STEP_ON_SCREEN_M), 5000)


def frame(session: Session, dataset: str) -> Framing:
    facts = session.row("SELECT * FROM trajseg.datasets WHERE name = %(dataset)s::text", dataset=dataset)
    sample = _sample(session, facts["id"])
    lon, lat = sample if sample.size else np.array(WORLD)
    epsg = _projection(lon, lat)
    xy = np.column_stack(Transformer.from_crs(4326, epsg, always_xy=True).transform(lon, lat))
    xy = xy[np.isfinite(xy).all(axis=1)]
    window, scales = _window(xy), {}
    # With no segments yet, points are all there is to see.
    length_m = session.value(
        "SELECT sum(length_m) FROM trajseg.segments WHERE dataset = %(name)s", name=dataset
    )
    if length_m is not None and facts["n_points"] > POINTS_IN_WINDOW:
        scales["labelled_points"] = _points_scale(xy, facts["n_points"], length_m)
    n_places = session.value("SELECT count(*) FROM trajseg.places WHERE dataset = %(name)s", name=dataset)
    if n_places > MOST_PLACES:
        scales["places"] = scales["place_areas"] = (window[2] - window[0]) / WINDOW_M / 4

    start = (facts["started_at"] or facts["created_at"]).astimezone(UTC)
    end = (facts["ended_at"] or start).astimezone(UTC)
    steps = [(number, unit) for unit, numbers in _STEPS.items() for number in numbers]
    shortest = (end - start).total_seconds() / MOST_FRAMES
    number, unit = next((step for step in steps if step[0] * _SECONDS[step[1]] >= shortest), steps[-1])
    step = timedelta(seconds=number * _SECONDS[unit])
    start -= (start - datetime.fromtimestamp(0, UTC)) % min(step, timedelta(days=1))
    return Framing(
        epsg,
        window,
        (lon.min(), lat.min(), lon.max(), lat.max()),
        scales,
        start,
        start + ((end - start) // step + 1) * step,
        (number, unit),
    )
