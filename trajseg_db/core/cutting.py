"""From a method's ranges to segments as users see them: with examples laid over, outliers, and steps."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Bools, Floats, Ints, owners, run_bounds
from trajseg_db.core.features import motion, point_features, segment_features, unit_vectors
from trajseg_db.core.fixes import MOTION_FEATURES, NO_LABEL, Fixes
from trajseg_db.core.lines import Lines, make_lines
from trajseg_db.core.segmenter import Segmenter, Segments
from trajseg_db.core.sphere import distance_m
from trajseg_db.core.travel import stay_radius_m, travelled_m

MOVE = "move"


class Cut(NamedTuple):
    """Segments in order, one element each. Times are microseconds.

    The step between two segments goes to the later one, or to the move where one side is a stay. Between two
    stays it is a move with no fix.
    """

    track: Ints
    start: Ints  # half-open ranges of the fixes, outliers included
    end: Ints
    started_at: Ints
    ended_at: Ints
    span_from: Ints  # the same with the steps that the segment owns
    span_until: Ints
    landmark_at: Ints
    label: Ints  # an index into the segmenter's labels, or beyond them a label that only examples have
    confidence: Floats
    is_stay: Bools
    is_example: Bools
    is_anchor: Bools  # the method itself cut at its start
    length_m: Floats
    centre_lon: Floats
    centre_lat: Floats
    radius_m: Floats  # that of a stay here, by default
    features: Floats  # a row a segment, in the order of `feature_names`
    line_start: Ints  # half-open ranges of the fixes without outliers
    line_end: Ints

    def take(self, rows: Ints | Bools) -> "Cut":
        return Cut._make(column[rows] for column in self)

    def lines(self, fixes: Fixes) -> Lines:
        good = ~fixes.is_outlier
        return make_lines(fixes.lon[good], fixes.lat[good], self.line_start, self.line_end)


def _described(segmenter: Segmenter) -> list[str]:
    return list(dict.fromkeys((*MOTION_FEATURES, *segmenter.features)))


def feature_names(segmenter: Segmenter, fixes: Fixes) -> list[str]:
    nothing = np.empty(0, np.int64)
    fixes = fixes.take(nothing)
    return list(segment_features(fixes, point_features(fixes, _described(segmenter)), nothing, nothing))


def _lay_examples_over(found: Segments, good: Fixes) -> tuple[Segments, Bools, Bools]:
    """Each example becomes a segment. Also returns which are examples, and which start where the method cut."""
    known = good.known
    if (known == NO_LABEL).all():
        return found, np.zeros(len(found.start), np.bool_), np.ones(len(found.start), np.bool_)
    before = found.start - 1
    is_overruled = (known[found.start] != NO_LABEL) & (known[found.start] == known[before])
    is_overruled &= good.stretch[found.start] == good.stretch[before]
    bounds = np.union1d(found.start[~is_overruled], run_bounds(known))
    start, end = bounds[:-1], bounds[1:]
    parent = np.searchsorted(found.start, start, "right") - 1
    is_example = known[start] != NO_LABEL
    landmark = found.landmark[parent]
    pieces = Segments(
        start,
        end,
        label=np.where(is_example, known[start], found.label[parent]),
        landmark=np.where((start <= landmark) & (landmark < end), landmark, (start + end) // 2),
        confidence=np.where(is_example, 1.0, found.confidence[parent]),
        is_stay=found.is_stay[parent] & (end <= found.end[parent]),
    )
    return pieces, is_example, found.start[parent] == start


def _ranges_with_outliers(fixes: Fixes, good_rows: Ints, pieces: Segments) -> tuple[Ints, Ints]:
    """Outliers join the segment before them, or at the start of a stretch the one after."""
    bounds = fixes.bounds
    first, last = good_rows[pieces.start], good_rows[pieces.end - 1]
    stretch_start = bounds[np.searchsorted(bounds, first, "right") - 1]
    start = np.where(np.append(-1, last)[:-1] < stretch_start, stretch_start, first)
    return start, np.minimum(bounds[np.searchsorted(bounds, last, "right")], np.append(start, len(fixes))[1:])


def _blank(fixes: Fixes, start: Ints, end: Ints, first: Ints, last: Ints, like: Cut) -> Cut:
    """Segments that no method made, with no label, length or line, from fix `first` to fix `last`."""
    zeros = Cut._make(np.zeros((len(start), *column.shape[1:]), column.dtype) for column in like)
    return zeros._replace(
        track=fixes.track[first],
        start=start,
        end=end,
        started_at=fixes.time[first],
        ended_at=fixes.time[last],
        span_from=fixes.time[first],
        span_until=fixes.time[last],
        landmark_at=fixes.time[first],
        label=zeros.label + NO_LABEL,
        confidence=zeros.confidence + np.nan,
        features=zeros.features + np.nan,
    )


def _stretches_of_outliers(fixes: Fixes, made: Cut) -> Cut:
    """A stretch with no good fix is a segment of its own, unless a stay reaches over it."""
    bounds = fixes.bounds
    is_left_out = bounds[:-1] >= np.append(0, made.end)[np.searchsorted(made.start, bounds[:-1], "right")]
    start, end = bounds[:-1][is_left_out], bounds[1:][is_left_out]
    return _blank(fixes, start, end, start, end - 1, made)


def _run_method(segmenter: Segmenter, good: Fixes) -> Segments:
    if len(good) == 0:
        nothing = np.empty(0, np.int64)
        return Segments(nothing, nothing, nothing, nothing, np.empty(0), np.empty(0, np.bool_))
    if not segmenter.needs_examples:
        return segmenter.segment(good.without_examples())
    # A pinned model may meet labels that are newer than itself.
    known = np.where(good.known < len(segmenter.labels), good.known, NO_LABEL)
    return segmenter.segment(replace(good, known=known))


def cut(segmenter: Segmenter, fixes: Fixes) -> Cut:
    """Segment the fixes, so that each is in exactly one segment and `fixes.known` overrides the method."""
    good, good_rows = fixes.without_outliers(), np.flatnonzero(~fixes.is_outlier)
    pieces, is_example, is_anchor = _lay_examples_over(_run_method(segmenter, good), good)
    start, end = _ranges_with_outliers(fixes, good_rows, pieces)

    # Which segment owns the step across each border, by the rule in `Cut`. A step across a gap has no owner.
    is_joined = (start > 0) & (fixes.stretch[start] == fixes.stretch[start - 1])
    follows_stay = np.roll(pieces.is_stay, 1)
    owns_step_in = is_joined & ~(pieces.is_stay & is_anchor)
    is_between_stays = is_joined & ~owns_step_in & follows_stay
    owns_step_out = np.roll(is_joined & ~owns_step_in & ~follows_stay, -1)
    line_start, line_end = pieces.start - owns_step_in, pieces.end + owns_step_out

    xyz = unit_vectors(good.lon, good.lat)
    moves = motion(good, xyz)
    points = point_features(good, _described(segmenter), moves)
    inner_steps = travelled_m(good, xyz, moves.step)
    step_in = inner_steps[pieces.start]
    inner_steps[pieces.start] = 0
    piece = owners(np.append(pieces.start, len(good)))
    first, last = pieces.start, pieces.end - 1
    # Whatever goes back and forth within a stay is jitter.
    net_m = distance_m(good.lon[first], good.lat[first], good.lon[last], good.lat[last])
    inner_m = np.where(pieces.is_stay, net_m, np.bincount(piece, inner_steps))
    # A position holds until the next fix, so a stay that was silent lies where the silence began.
    held = np.diff(good.time, append=good.time[-1:]).astype(np.float64)
    held[last] = 1
    x, y, z = (np.bincount(piece, axis * held) for axis in xyz.T)
    made = Cut(
        track=fixes.track[start],
        start=start,
        end=end,
        started_at=fixes.time[start],
        ended_at=fixes.time[end - 1],
        span_from=fixes.time[start - owns_step_in],
        span_until=fixes.time[end - 1 + owns_step_out],
        landmark_at=good.time[pieces.landmark],
        label=pieces.label,
        confidence=pieces.confidence,
        is_stay=pieces.is_stay,
        is_example=is_example,
        is_anchor=is_anchor,
        length_m=inner_m + step_in * owns_step_in + np.roll(step_in, -1) * owns_step_out,
        centre_lon=np.degrees(np.arctan2(y, x)),
        centre_lat=np.degrees(np.arctan2(z, np.hypot(x, y))),
        radius_m=stay_radius_m(good.noise_m[first]),
        features=np.column_stack(list(segment_features(good, points, pieces.start, pieces.end).values())),
        line_start=line_start,
        line_end=line_end,
    )

    at = start[is_between_stays]
    empty_moves = _blank(fixes, at, at, at - 1, at, made)._replace(
        length_m=step_in[is_between_stays],
        line_start=pieces.start[is_between_stays] - 1,
        line_end=pieces.start[is_between_stays] + 1,
    )
    empty_moves.label[:] = segmenter.labels.index(MOVE) if MOVE in segmenter.labels else NO_LABEL

    parts = made, empty_moves, _stretches_of_outliers(fixes, made)
    together = Cut._make(np.concatenate(columns) for columns in zip(*parts, strict=True))
    return together.take(np.lexsort((together.end, together.start)))
