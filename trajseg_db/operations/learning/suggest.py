"""Find the stretches most worth labelling next, and keep them in `trajseg.suggestions`."""

import json
from dataclasses import replace

from trajseg_db.core import methods
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.learning import suggesting
from trajseg_db.core.lines import make_lines
from trajseg_db.core.segmenter import Segmenter
from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.fixes import read_fixes, read_known
from trajseg_db.db.points import Ranges
from trajseg_db.db.segmentations import find_segmentation, load_segmenter
from trajseg_db.db.session import Row, Session
from trajseg_db.db.wire import select_arrays, timestamps
from trajseg_db.errors import InputError
from trajseg_db.operations.learning.options import DEFAULTS, Options
from trajseg_db.operations.learning.train import can_learn, examples_digest
from trajseg_db.operations.learning.training_data import training_set
from trajseg_db.operations.loading.survey import survey
from trajseg_db.operations.progress import SILENT, Progress
from trajseg_db.operations.runs import recorded

METHOD = "learned"
MOST_SUGGESTIONS = 1000
SEARCHED_POINTS, PIECE_POINTS = 300_000, 3000


def _model(session: Session, dataset_id: int, digest: str) -> Segmenter | None:
    """A model that has seen every example: the stored one, or else a new one, which is not stored."""
    found = (find_segmentation(session, dataset_id, name) for name in (None, METHOD))
    stored = next((one for one in found if one and one.method == METHOD), None)
    if stored and stored.examples_digest == digest:
        return load_segmenter(session, stored)
    options = Options(**stored.options) if stored else DEFAULTS
    if not can_learn(session, dataset_id):
        return None
    data = training_set(session, dataset_id, methods.method_class(METHOD), options)
    return methods.fit(METHOD, data.training, options.settings)


def _read_sample(session: Session, dataset_id: int, model: Segmenter | None, piece_points: int) -> Fixes:
    """All of a small dataset. Each fix's track is its trajectory's id."""
    columns = select_arrays(
        session,
        Ranges._fields,
        "trajseg_data.scattered_ranges(%(id)s::integer, %(most)s::integer, %(piece)s::integer)",
        id=dataset_id,
        most=SEARCHED_POINTS,
        piece=piece_points,
    )
    ranges = Ranges(*columns)
    fixes = read_fixes(session, dataset_id, ranges, model.features if model else ())
    known, _ = read_known(session, ranges, fixes, ())
    return replace(fixes, known=known, track=ranges.trajectory_id[fixes.track]).without_outliers()


def _update(session: Session, dataset_id: int, count: int, points: int | None, progress: Progress) -> None:
    progress.begin("Looking for stretches to label")
    survey(session, dataset_id)
    asked = {"count": count, "points": points}
    with recorded(session, dataset_id, "suggest", asked) as outcome:
        digest = examples_digest(session, dataset_id)
        model = _model(session, dataset_id, digest)
        fixes = _read_sample(session, dataset_id, model, max(PIECE_POINTS, 3 * (points or 0)))
        start, end, confidence = suggesting.suggest(fixes, model, count, points)
        lines = make_lines(fixes.lon, fixes.lat, start, end)
        outcome["suggestions"] = len(start)
        with session.transaction():
            # First, since its row lock makes two runs at once take turns.
            session.rows(
                """INSERT INTO trajseg_data.suggestion_lists (dataset_id, options, examples_digest)
                VALUES (%(id)s::integer, %(options)s::jsonb, %(digest)s::text) ON CONFLICT (dataset_id)
                DO UPDATE SET options = excluded.options, examples_digest = excluded.examples_digest""",
                id=dataset_id,
                options=json.dumps(asked),
                digest=digest,
            )
            session.rows(
                """DELETE FROM trajseg_data.suggestions s USING trajseg_data.trajectories t
                WHERE t.id = s.trajectory_id AND t.dataset_id = %(id)s::integer""",
                id=dataset_id,
            )
            session.rows(
                """INSERT INTO trajseg_data.suggestions
                    (trajectory_id, rank, started_at, ended_at, n_points, confidence, geom)
                SELECT s.trajectory_id, s.rank, s.first, s.last, s.n_points, nullif(s.confidence, 'NaN'),
                    trajseg_data.nth_geometry(%(lines)s::bytea, %(bounds)s::bigint[], s.rank)
                FROM unnest(%(ids)s::integer[], %(firsts)s::timestamptz[], %(lasts)s::timestamptz[],
                    %(sizes)s::integer[], %(confidences)s::float8[])
                    WITH ORDINALITY AS s (trajectory_id, first, last, n_points, confidence, rank)""",
                ids=fixes.track[start],
                firsts=timestamps(fixes.time[start]),
                lasts=timestamps(fixes.time[end - 1]),
                sizes=end - start,
                confidences=confidence,
                lines=lines.wkb,
                bounds=lines.bounds,
            )


def suggest(
    session: Session, dataset: str, count: int = 10, points: int | None = None, progress: Progress = SILENT
) -> list[Row]:
    """Replace the dataset's suggestions and return them, best first. `points` is the most fixes in each."""
    if not 1 <= count <= MOST_SUGGESTIONS:
        raise InputError(f"The count must be from 1 to {MOST_SUGGESTIONS:,}, and is {count:,}.")
    if points is not None and not 2 <= points <= SEARCHED_POINTS // 10:
        raise InputError(f"A stretch must have from 2 to {SEARCHED_POINTS // 10:,} points, not {points:,}.")
    _update(session, dataset_id(session, dataset), count, points, progress)
    return session.rows(
        """SELECT rank, subject, trajectory, started_at, ended_at, duration, n_points, confidence
        FROM trajseg.suggestions WHERE dataset = %(dataset)s::text ORDER BY rank""",
        dataset=dataset,
    )


def refresh_suggestions(session: Session, dataset: str, progress: Progress = SILENT) -> None:
    """Choose anew, if the user has asked for suggestions and the examples have changed since."""
    found_id = dataset_id(session, dataset)
    asked = session.value(
        """SELECT options::text FROM trajseg_data.suggestion_lists
        WHERE dataset_id = %(id)s::integer AND examples_digest <> trajseg_data.examples_digest(dataset_id)""",
        id=found_id,
    )
    if asked:
        _update(session, found_id, **json.loads(asked), progress=progress)
