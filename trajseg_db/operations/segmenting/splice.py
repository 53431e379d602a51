"""Bring one batch of stale ranges up to date, by cutting an excerpt around each and splicing it in.

An excerpt runs from one stored border to another, with context on both sides. If the new cut does not have
the stored segment where it is to be spliced, the change reached further, and a wider excerpt is tried.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Bools, Ints, search_pairs
from trajseg_db.core.cutting import Cut, cut
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.segmenter import Segmenter
from trajseg_db.db.fixes import read_fixes, read_known
from trajseg_db.db.points import BLOCK_POINTS, LATEST, PIECE_POINTS, RANGES, Ranges
from trajseg_db.db.segmentations import Segmentation
from trajseg_db.db.session import Session
from trajseg_db.db.wire import timestamps, unpack_array

FEATURE_REACH = 3  # fixes that a stored feature reads beyond its segment
WIDENING = 8

Cutter = Callable[[Segmenter, Fixes], Cut]


class _Excerpts(NamedTuple):
    """A row of plan_excerpts() for each range, as columns."""

    read_from: Ints
    keep_from: Ints
    keep_until: Ints
    read_until: Ints
    resume_from: Ints
    first_span_from: Ints
    next_span_from: Ints
    first_label: list[str | None]
    next_label: list[str | None]

    def fits(self, made: Cut, labels: tuple[str, ...]) -> Bools:
        """Whether each new cut has the stored segment at both ends, where it has context there."""
        fits = np.ones(len(self.keep_from), np.bool_)
        if (has_before := self.read_from < self.keep_from).any():
            fits &= ~has_before | _has_segment(
                made, labels, self.keep_from, self.first_span_from, self.first_label
            )
        if (has_after := self.read_until > self.keep_until).any():
            fits &= ~has_after | _has_segment(
                made, labels, self.keep_until, self.next_span_from, self.next_label
            )
        return fits


def _has_segment(
    made: Cut, labels: tuple[str, ...], at: Ints, span_from: Ints, label: list[str | None]
) -> Bools:
    """Per track, whether the method began a segment with that span and label at that time."""
    anchors = made.take(made.is_anchor)
    tracks = np.arange(len(at))
    if len(anchors.start) == 0:
        return np.zeros(len(at), np.bool_)
    row = np.minimum(search_pairs(anchors.track, anchors.started_at, tracks, at), len(anchors.start) - 1)
    is_there: Bools = (anchors.track[row] == tracks) & (anchors.started_at[row] == at)
    is_there &= anchors.span_from[row] == span_from
    is_there &= np.array([*labels, None], object)[anchors.label[row]] == np.array(label, object)
    return is_there


@dataclass(frozen=True)
class Splicer:
    session: Session
    segmentation: Segmentation
    segmenter: Segmenter
    cutter: Cutter = cut  # where the computing happens: here, or on a cluster

    @property
    def margin(self) -> int:
        return min(self.segmenter.margin + FEATURE_REACH, PIECE_POINTS)

    def splice(self, changed: Ranges, advance: Callable[[float], None]) -> None:
        """The caller's transaction holds the claims. `advance` is told of each number of fixes done."""
        margin = np.full(len(changed.first), self.margin)
        piece = np.full(len(changed.first), PIECE_POINTS)
        while len(margin):
            plan = self._plan(changed, margin, piece)
            fixes, labels = self._read(Ranges(changed.trajectory_id, plan.read_from, plan.read_until - 1))
            made = self.cutter(self.segmenter, fixes)
            fits = plan.fits(made, labels)
            is_kept = made.started_at >= plan.keep_from[made.track]
            is_kept &= made.started_at < plan.keep_until[made.track]
            made = made.take(is_kept & fits[made.track])
            replaced = Ranges(changed.trajectory_id, plan.keep_from, plan.keep_until).take(fits)
            self._write(replaced, changed.trajectory_id[made.track], made, fixes, labels)
            advance(int((made.end - made.start).sum()))

            # Pieces grow with the context that they read again, so that one endless segment costs linear time.
            is_context = fixes.time < changed.first[fixes.track]
            piece = np.maximum(piece, 2 * np.bincount(fixes.track[is_context], minlength=len(piece)))
            margin = np.where(fits, self.margin, np.minimum(margin * WIDENING, 2**31 - 1))
            is_left = ~fits | (plan.resume_from < LATEST)
            changed = changed._replace(first=np.where(fits, plan.resume_from, changed.first)).take(is_left)
            margin, piece = margin[is_left], piece[is_left]

    def _plan(self, changed: Ranges, margin: Ints, piece: Ints) -> _Excerpts:
        times = ", ".join(
            f"array_send(array_agg(coalesce({name}, 'epoch'))) AS {name}" for name in _Excerpts._fields[:-2]
        )
        *packed, first_label, next_label = self.session.row(
            f"""SELECT {times}, array_agg(first_label) AS first_label, array_agg(next_label) AS next_label
            FROM trajseg_data.plan_excerpts(%(segmentation_id)s::integer, {RANGES}, %(margins)s::integer[],
                %(pieces)s::bigint[], %(stops_at_gaps)s::boolean)""",
            segmentation_id=self.segmentation.id,
            margins=margin,
            pieces=piece // BLOCK_POINTS,
            stops_at_gaps=not self.segmenter.bridges_gaps,
            **changed.parameters(),
        ).values()
        return _Excerpts._make((*map(unpack_array, packed), first_label, next_label))

    def _read(self, excerpts: Ranges) -> tuple[Fixes, tuple[str, ...]]:
        fixes = read_fixes(self.session, self.segmentation.dataset_id, excerpts, self.segmenter.features)
        if self.segmentation.is_internal:
            return fixes, self.segmenter.labels
        known, labels = read_known(
            self.session,
            excerpts,
            fixes,
            self.segmenter.labels,
            only_corrections=not self.segmenter.needs_examples,
        )
        return replace(fixes, known=known), labels

    def _write(
        self, replaced: Ranges, trajectory_id: Ints, made: Cut, fixes: Fixes, labels: tuple[str, ...]
    ) -> None:
        lines = made.lines(fixes)
        self.session.rows(
            f"""SELECT trajseg_data.write_segments(%(model_id)s::integer, {RANGES}, %(labels)s::text[],
                %(trajectory_ids)s::integer[], %(starts)s::timestamptz[], %(ends)s::timestamptz[],
                %(span_froms)s::timestamptz[], %(span_untils)s::timestamptz[], %(landmarks)s::timestamptz[],
                %(lengths)s::float8[], %(confidences)s::float8[], %(point_counts)s::integer[],
                %(are_stays)s::boolean[], %(are_examples)s::boolean[], %(are_anchors)s::boolean[],
                %(label_numbers)s::integer[], %(centre_lons)s::float8[], %(centre_lats)s::float8[],
                %(features)s::float8[], %(lines)s::bytea, %(line_bounds)s::bigint[])""",
            model_id=self.segmentation.model_id,
            labels=list(labels),
            trajectory_ids=trajectory_id,
            starts=timestamps(made.started_at),
            ends=timestamps(made.ended_at),
            span_froms=timestamps(made.span_from),
            span_untils=timestamps(made.span_until),
            landmarks=timestamps(made.landmark_at),
            lengths=made.length_m,
            confidences=made.confidence,
            point_counts=made.end - made.start,
            are_stays=made.is_stay,
            are_examples=made.is_example,
            are_anchors=made.is_anchor,
            label_numbers=made.label,
            centre_lons=made.centre_lon,
            centre_lats=made.centre_lat,
            features=made.features.ravel(),
            lines=lines.wkb,
            line_bounds=lines.bounds,
            **replaced.parameters(),
        )
