"""What the methods that find stops share."""

import numpy as np

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.search.construction import central_fixes
from trajseg_db.core.segmenter import Segments

STOP, MOVE = 0, 1


def default_stop_s(fixes: Fixes) -> float:
    """The SMoT methods' minimum duration: a minute, or four typical steps."""
    return max(60.0, 4 * fixes.typical_step_s)


def stops_and_moves(fixes: Fixes, xyz: Floats, stops: tuple[Ints, Ints], are_stays: bool) -> Segments:
    """The stops, given as their starts and ends, with what is left of each stretch as moves.

    A stop's landmark is the fix nearest to its mean position, of the unit vectors `xyz`.
    """
    stop_start, stop_end = stops
    is_border = np.zeros(len(fixes) + 1, np.bool_)
    gaps = fixes.bounds
    is_bridged = gaps < np.append(0, stop_end)[np.searchsorted(stop_start, gaps)]
    is_border[gaps[~is_bridged]] = is_border[stop_start] = is_border[stop_end] = True
    borders = np.flatnonzero(is_border)
    start, end = borders[:-1], borders[1:]
    is_stop = np.zeros(len(start), np.bool_)
    is_stop[np.searchsorted(start, stop_start)] = True
    landmark = (start + end - 1) // 2
    landmark[is_stop] = central_fixes(xyz, stop_start, stop_end)
    label = np.where(is_stop, STOP, MOVE)
    return Segments(start, end, label, landmark, np.full(len(start), np.nan), is_stop & are_stays)
