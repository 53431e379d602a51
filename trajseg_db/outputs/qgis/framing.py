"""Where and when a dataset is: what the map and the time slider open on."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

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
MERCATOR_LIMIT_DEG = 85
PACIFIC_CUT_DEG = -30  # the longitude at which PACIFIC_MERCATOR cuts the world
STRAY_SHARE = 0.001  # of the fixes, on each side
MARGIN_SHARE, LEAST_MARGIN_M = 0.05, 100
WINDOW_M = 0.3  # the width of a map on a screen
STEP_ON_SCREEN_M = 0.0002  # at which neighbouring fixes can be told apart
POINTS_ALWAYS_SHOWN = 5000  # from this scale inwards
MOST_PLACES = 200  # more would hide the tracks on the first map
MOST_FRAMES = 200

Box = tuple[float, float, float, float]  # west, south, east, north


class TimeStep(NamedTuple):
    number: int
    unit: str  # as QGIS names it

    @property
    def length(self) -> timedelta:
        return timedelta(seconds=self.number * {"s": 1, "min": 60, "h": 3600, "d": 86400}[self.unit])


_NUMBERS = {"s": (1, 10), "min": (1, 10), "h": (1, 6), "d": (1, 7, 30, 365)}
_STEPS = [TimeStep(number, unit) for unit, numbers in _NUMBERS.items() for number in numbers]


@dataclass(frozen=True)
class Framing:
    epsg: int
    window: Box  # in that CRS
    extent: Box  # in degrees
    scales: dict[str, float]  # the views that are drawn only from 1:this inwards
    start: datetime
    end: datetime
    step: TimeStep  # of the time slider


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
    if np.abs(lat).max() > MERCATOR_LIMIT_DEG:
        return ARCTIC if lat.max() > -lat.min() else ANTARCTIC
    degrees_saved = np.ptp(lon) - np.ptp((lon - PACIFIC_CUT_DEG) % 360)
    return PACIFIC_MERCATOR if degrees_saved > 1 else WEB_MERCATOR


def _window(xy: Floats) -> Box:
    """A box round all the positions, unless a few stray so far that the rest would be a speck."""
    low, high = np.quantile(xy, STRAY_SHARE, axis=0), np.quantile(xy, 1 - STRAY_SHARE, axis=0)
    size = (high - low).max()
    near = xy[((xy >= low - size / 4) & (xy <= high + size / 4)).all(axis=1)]
    margin = max(MARGIN_SHARE * size, LEAST_MARGIN_M)
    (west, south), (east, north) = near.min(axis=0) - margin, near.max(axis=0) + margin
    return west, south, east, north


def _points_scale(xy: Floats, n_points: int, length_m: float) -> float:
    """The scale at which a window round a typical fix holds POINTS_IN_WINDOW, and fixes can be told apart."""
    reach = np.array([np.abs(xy - centre).max(axis=1) for centre in xy[:: len(xy) // 100 + 1]])
    half_width = np.median(np.quantile(reach, POINTS_IN_WINDOW / n_points, axis=1))
    scale = min(float(2 * half_width / WINDOW_M), length_m / n_points / STEP_ON_SCREEN_M)
    return max(scale, POINTS_ALWAYS_SHOWN)


def frame(session: Session, dataset: str) -> Framing:
    facts = session.row(
        """SELECT *, (SELECT sum(length_m) FROM trajseg.segments s WHERE s.dataset = d.name) AS length_m,
            (SELECT count(*) FROM trajseg.places p WHERE p.dataset = d.name) AS n_places
        FROM trajseg.datasets d WHERE name = %(dataset)s::text""",
        dataset=dataset,
    )
    sample = _sample(session, facts["id"])
    lon, lat = sample if sample.size else np.array(WORLD)
    epsg = _projection(lon, lat)
    xy = np.column_stack(Transformer.from_crs(4326, epsg, always_xy=True).transform(lon, lat))
    xy = xy[np.isfinite(xy).all(axis=1)]
    window, scales = _window(xy), {}
    # With no segments yet, points are all there is to see.
    if facts["length_m"] is not None and facts["n_points"] > POINTS_IN_WINDOW:
        scales["labelled_points"] = _points_scale(xy, facts["n_points"], facts["length_m"])
    if facts["n_places"] > MOST_PLACES:  # they appear after zooming in four times
        scales["places"] = scales["place_areas"] = (window[2] - window[0]) / WINDOW_M / 4

    start = (facts["started_at"] or facts["created_at"]).astimezone(UTC)
    end = (facts["ended_at"] or start).astimezone(UTC)
    step = next((step for step in _STEPS if step.length * MOST_FRAMES >= end - start), _STEPS[-1])
    start -= (start - datetime.fromtimestamp(0, UTC)) % min(step.length, timedelta(days=1))
    end = start + ((end - start) // step.length + 1) * step.length
    extent = (lon.min(), lat.min(), lon.max(), lat.max())
    return Framing(epsg=epsg, window=window, extent=extent, scales=scales, start=start, end=end, step=step)
