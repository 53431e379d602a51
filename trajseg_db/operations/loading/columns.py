"""Which of a dataset's numeric columns are features. That is decided again whenever the data has outgrown it."""

from trajseg_db.core.measurements import Variation
from trajseg_db.db.batches import batches
from trajseg_db.db.points import piece_size, read_points
from trajseg_db.db.session import Session
from trajseg_db.db.wire import select_arrays
from trajseg_db.readers import names
from trajseg_db.readers.quality import is_quality

OUTGROWN_SHARE = 0.2  # of the fixes, changed since the last time; so the cost for each new fix is bounded


def choose_features(session: Session, dataset_id: int) -> None:
    """Hold the dataset's lock."""
    columns = session.rows(
        f"""SELECT c.name, c.slot FROM trajseg_data.dataset_columns c
        JOIN trajseg_data.datasets d ON d.id = c.dataset_id
        LEFT JOIN trajseg_data.context_features f ON (f.dataset_id, f.name) = (c.dataset_id, c.name)
        WHERE d.id = %(id)s::integer AND f.id IS NULL AND coalesce(d.n_changed_points >= {OUTGROWN_SHARE} * (
            SELECT sum(t.n_points) FROM trajseg_data.trajectories t WHERE t.dataset_id = %(id)s::integer), true)""",
        id=dataset_id,
    )
    if not columns:
        return
    candidates = [
        column
        for column in columns
        if not (names.is_bookkeeping(column["name"]) or is_quality(column["name"]))
    ]
    variations = {column["name"]: Variation() for column in candidates}
    ids, sizes = select_arrays(
        session,
        ("id", "n_points"),
        "trajseg_data.trajectories WHERE dataset_id = %(id)s::integer",
        id=dataset_id,
    )
    for _, ranges in (
        batches(session, dataset_id, ids, sizes, piece_size(len(candidates))) if candidates else ()
    ):
        points = read_points(session, dataset_id, ranges, [column["slot"] for column in candidates])
        for variation, values in zip(variations.values(), points.measurements, strict=True):
            variation.add(values, points.range)
    session.rows(
        """WITH chosen AS (UPDATE trajseg_data.datasets SET n_changed_points = 0 WHERE id = %(id)s::integer)
        UPDATE trajseg_data.dataset_columns
        SET is_feature = name = ANY (%(features)s::text[]), is_angle = name = ANY (%(angles)s::text[])
        WHERE dataset_id = %(id)s::integer AND name = ANY (%(names)s::text[])""",
        id=dataset_id,
        names=[column["name"] for column in columns],
        features=[name for name, variation in variations.items() if variation.is_measurement],
        angles=[column["name"] for column in columns if names.is_angle(column["name"])],
    )
