"""Bring one batch of stale ranges up to date, by cutting an excerpt around each and splicing it in.

An excerpt runs from one stored border to another, with context on both sides. If the new cut does not have
the stored segment where it is to be spliced, the change reached further, and a wider excerpt is tried.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from trajseg_db.core import travel
from trajseg_db.core.arrays import Bools, Ints
from trajseg_db.core.cutting import Cut, cut
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.segmenter import Segmenter
from trajseg_db.db.fixes import read_fixes, read_known
from trajseg_db.db.points import BLOCK_POINTS, LATEST, PIECE_POINTS, RANGES, Ranges
from trajseg_db.db.segmentations import Segmentation
from trajseg_db.db.session import Session
from trajseg_db.db.unnest import unnest
from trajseg_db.db.wire import timestamps, unpack_array

FEATURE_REACH = travel.REACH + 2  # fixes that a stored length or feature reads beyond its segment
WIDENING = 8  # how many times wider each new try is
MAX_MARGIN = 2**31 - 1  # an integer in SQL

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
        at_start = _has_segment(made, labels, self.keep_from, self.first_span_from, self.first_label)
        at_end = _has_segment(made, labels, self.keep_until, self.next_span_from, self.next_label)
        return (at_start | (self.read_from >= self.keep_from)) & (
            at_end | (self.read_until <= self.keep_until)
        )


def _has_segment(
    made: Cut, labels: tuple[str, ...], at: Ints, span_from: Ints, label: list[str | None]
) -> Bools:
    """Per track, whether the method began a segment with that span and label at that time."""
    is_match = made.is_anchor & (made.started_at == at[made.track])
    is_match &= made.span_from == span_from[made.track]
    track = made.track[is_match]
    has_label = np.array([*labels, None], object)[made.label[is_match]] == np.array(label, object)[track]
    return np.isin(np.arange(len(at)), track[has_label])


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

            # A piece is at least twice the context that it reads again. Otherwise a very long segment, which is
            # read again for every piece, would take quadratic time.
            is_context = fixes.time < changed.first[fixes.track]
            piece = np.maximum(piece, 2 * np.bincount(fixes.track[is_context], minlength=len(piece)))
            margin = np.where(fits, self.margin, np.minimum(margin * WIDENING, MAX_MARGIN))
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
        only_corrections = not self.segmenter.needs_examples
        known, labels = read_known(self.session, excerpts, fixes, self.segmenter.labels, only_corrections)
        return replace(fixes, known=known), labels

    def _write(
        self, replaced: Ranges, trajectory_id: Ints, made: Cut, fixes: Fixes, labels: tuple[str, ...]
    ) -> None:
        times = ("started_at", "ended_at", "span_from", "span_until", "landmark_at")
        others = (
            "length_m",
            "confidence",
            "is_stay",
            "is_example",
            "is_anchor",
            "centre_lon",
            "centre_lat",
            "radius_m",
        )
        columns = {  # in the order of the type new_segment
            "trajectory_id": trajectory_id,
            **{name: timestamps(getattr(made, name)) for name in times},
            **{name: getattr(made, name) for name in others},
            "n_points": made.end - made.start,
            "label": made.label,
        }
        lines, width = made.lines(fixes), made.features.shape[1]
        self.session.rows(
            f"""SELECT trajseg_data.write_segments(%(model_id)s::integer, {RANGES}, %(labels)s::text[], ARRAY(
                SELECT ROW({", ".join(columns)}, (%(features)s::float8[])[(n - 1) * {width} + 1 : n * {width}],
                    trajseg_data.nth_part(%(wkb)s::bytea, %(bounds)s::bigint[], n))::trajseg_data.new_segment
                FROM {unnest(columns)}))""",
            model_id=self.segmentation.model_id,
            labels=list(labels),
            features=made.features.ravel(),
            **columns | lines._asdict() | replaced.parameters(),
        )
