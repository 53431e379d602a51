"""What the methods that find stops share."""

import numpy as np

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.compiling import kernel
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.segmenter import Segments

STOP, MOVE = 0, 1


def default_stop_s(fixes: Fixes) -> float:
    """The SMoT methods' minimum duration: a minute, or four typical steps."""
    return max(60.0, 4 * fixes.step_quantile_s(0.5))


@kernel
def _central_fixes(lon: Floats, lat: Floats, start: Ints, end: Ints) -> Ints:
    """In each range, the fix nearest to the mean position, on a plane that touches the range's first fix."""
    central = start.copy()
    for s in range(len(start)):
        first, size = start[s], end[s] - start[s]
        mean_east = mean_lat = 0.0
        for i in range(first, end[s]):
            mean_east += _degrees_east(lon[first], lon[i])
            mean_lat += lat[i]
        mean_east, mean_lat = mean_east / size, mean_lat / size
        shrink, nearest = np.cos(np.radians(mean_lat)), np.inf
        for i in range(first, end[s]):
            squared = (shrink * (_degrees_east(lon[first], lon[i]) - mean_east)) ** 2 + (
                lat[i] - mean_lat
            ) ** 2
            if squared < nearest:
                nearest, central[s] = squared, i
    return central


@kernel
def _degrees_east(origin: float, lon: float) -> float:
    east = lon - origin
    return east - 360 if east > 180 else east + 360 if east < -180 else east


def stops_and_moves(fixes: Fixes, stops: Ints, are_stays: bool) -> Segments:
    """The stops, given as rows of start and end, with what is left of each stretch as moves."""
    stop_start, stop_end = stops.T.copy()
    is_border = np.zeros(len(fixes) + 1, np.bool_)
    gaps = fixes.bounds
    reach = np.append(0, stop_end)[np.searchsorted(stop_start, gaps)]
    is_border[gaps[gaps >= reach]] = is_border[stop_start] = is_border[stop_end] = True
    borders = np.flatnonzero(is_border)
    start, end = borders[:-1], borders[1:]
    is_stop = np.zeros(len(start), np.bool_)
    is_stop[np.searchsorted(start, stop_start)] = True
    landmark = (start + end - 1) // 2
    landmark[is_stop] = _central_fixes(fixes.lon, fixes.lat, stop_start, stop_end)
    label = np.where(is_stop, STOP, MOVE)
    return Segments(start, end, label, landmark, np.full(len(start), np.nan), is_stop & are_stays)
