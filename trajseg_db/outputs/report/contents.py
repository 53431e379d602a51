"""What the page says about a dataset, apart from its fixes. Long lists are cut short."""

import difflib
import math
import shlex
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Ints
from trajseg_db.core.methods import method_class
from trajseg_db.core.segmenter import Json
from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.segmentations import find_segmentation
from trajseg_db.db.session import Row, Session
from trajseg_db.db.wire import microseconds, select_arrays
from trajseg_db.errors import InputError
from trajseg_db.operations.manage import label_totals
from trajseg_db.outputs.colours import PALETTE, label_colours
from trajseg_db.outputs.files import file_stem
from trajseg_db.outputs.report.packing import pack

MOST_TRAJECTORIES = 10_000
MOST_FIXES_READ = 10_000_000
MOST_INTERVALS = 150_000  # of segments, and of examples
MOST_PLACES = 2_000
MOST_SUGGESTIONS = 200


class PageTracks(NamedTuple):
    """The trajectories on the page, in order of name. Their positions here are the page's track numbers."""

    dataset_id: int
    ids: Ints
    n_points: Ints
    names: list[str]
    subjects: list[str]
    stride: int  # one trajectory in this many is on the page
    were_named: bool


def choose_trajectories(session: Session, dataset: str, names: Sequence[str]) -> PageTracks:
    """Those named, else all, or a share of them if they are too many to read or to list.

    A hash picks the share, since every nth name could fall in step with a pattern in the names.
    """
    found_id = dataset_id(session, dataset)
    _require_known(session, found_id, names)
    source = """FROM trajseg_data.trajectories WHERE dataset_id = %(id)s::integer AND n_points > 0
        AND (%(names)s::text[] = '{}' OR name = ANY (%(names)s::text[]) OR subject = ANY (%(names)s::text[]))"""
    parameters = {"id": found_id, "names": list(names)}
    size = session.row(f"SELECT count(*), coalesce(sum(n_points), 0)::bigint AS fixes {source}", **parameters)
    stride = math.ceil(max(1, size["count"] / MOST_TRAJECTORIES, size["fixes"] / MOST_FIXES_READ))
    rows = session.rows(
        f"""SELECT id, n_points, name, subject
        FROM (SELECT *, row_number() OVER (ORDER BY md5(name)) - 1 AS rank {source}) t
        WHERE mod(rank, {stride}) = 0 ORDER BY name COLLATE "C" """,
        **parameters,
    )
    return PageTracks(
        dataset_id=found_id,
        ids=np.array([row["id"] for row in rows], np.int64),
        n_points=np.array([row["n_points"] for row in rows], np.int64),
        names=[row["name"] for row in rows],
        subjects=[row["subject"] for row in rows],
        stride=min(stride, size["count"]),
        were_named=bool(names),
    )


def _require_known(session: Session, found_id: int, names: Sequence[str]) -> None:
    if not names:
        return
    known = session.value(
        "SELECT ARRAY(SELECT DISTINCT unnest(ARRAY[name, subject]) FROM trajseg_data.trajectories"
        " WHERE dataset_id = %(id)s::integer)",
        id=found_id,
    )
    for name in sorted(set(names) - set(known)):
        alike = ", ".join(map(repr, difflib.get_close_matches(name, known, cutoff=0)))
        raise InputError(
            f"No trajectory or subject is called {name!r}. The nearest names: {alike or 'none'}."
        )


def read_facts(session: Session, dataset: str, chosen: PageTracks) -> Json:
    colours = label_colours(session, dataset)
    totals = label_totals(session, dataset)
    # Segments that a refresh has yet to reach may have a label that is no longer in use.
    for total in totals:
        if total["label"] is not None:
            colours.setdefault(total["label"], PALETTE[len(colours) % len(PALETTE)])
    labels = list(colours)
    current = find_segmentation(session, chosen.dataset_id)
    return {
        "dataset": _overview(session, dataset) | {"name": dataset, "argument": shlex.quote(dataset)},
        "file_stem": file_stem(dataset),
        "made_at": int(time.time()) * MICROSECONDS,
        "labels": labels,
        "colours": list(colours.values()),
        "palette": PALETTE,
        "trajectories": {
            "name": chosen.names,
            "subject": [None if a == b else a for a, b in zip(chosen.subjects, chosen.names, strict=True)],
            "n_points": pack(chosen.n_points),
            "stride": chosen.stride,
            "were_named": chosen.were_named,
        },
        "model": current
        and {key: getattr(current, key) for key in ("name", "method", "features", "summary")}
        | {"needs_examples": method_class(current.method).needs_examples},
        "totals": totals,
        "segments": _segments(session, chosen, labels, current.id if current else None),
        "examples": _examples(session, chosen, labels),
        "suggestions": _suggestions(session, dataset),
        "places": _places(session, dataset, chosen),
        "clustering": _clustering(session, dataset),
        "evaluation": _last_outcome(session, dataset, "evaluate"),
        "ranking": _last_outcome(session, dataset, "features"),
    }


def _overview(session: Session, dataset: str) -> Row:
    return session.row(
        f"""SELECT n_trajectories, n_points, {microseconds("started_at")} AS started_at,
            {microseconds("ended_at")} AS ended_at, {microseconds("created_at")} AS created_at,
            (SELECT n_stale_trajectories FROM trajseg.segmentations s WHERE s.dataset = d.name AND is_current) AS n_stale,
            (SELECT count(*) FROM trajseg.places p WHERE p.dataset = d.name) AS n_places,
            (SELECT {microseconds("max(r.finished_at)")} FROM trajseg.runs r
             WHERE r.dataset = d.name AND r.action = 'label') AS labelled_at
        FROM trajseg.datasets d WHERE name = %(dataset)s::text""",
        dataset=dataset,
    )


def _intervals(
    session: Session, chosen: PageTracks, labels: list[str], source: str, columns: dict[str, str]
) -> Json:
    """The longest rows of `source`, which has trajectory_id, label, started_at and ended_at, in page order."""
    joined = f"""FROM ({source}) AS i
        JOIN unnest(%(ids)s::integer[]) WITH ORDINALITY AS t (id, position) ON t.id = i.trajectory_id"""
    count = session.value(f"SELECT count(*) {joined}", ids=chosen.ids)
    longest = f"ORDER BY ended_at - started_at DESC LIMIT {MOST_INTERVALS}" if count > MOST_INTERVALS else ""
    columns = {
        "track": "position - 1",
        "start": "started_at",
        "lasts": microseconds("ended_at - started_at"),
        "label": "coalesce(array_position(%(labels)s::text[], label), 0) - 1",
        **columns,
    }
    kept = f"(SELECT i.*, t.position {joined} {longest}) AS kept"
    arrays = select_arrays(session, list(columns.values()), kept, ids=chosen.ids, labels=labels)
    found = dict(zip(columns, arrays, strict=True))
    order = np.lexsort((found["lasts"], found["start"], found["track"]))
    packed = {name: pack(found[name][order], as_steps=name in ("track", "start")) for name in found}
    return {"count": count} | packed


def _segments(session: Session, chosen: PageTracks, labels: list[str], segmentation_id: int | None) -> Json:
    """Their times take in the steps to their neighbours, so that they touch."""
    source = f"""SELECT trajectory_id, label, span_from AS started_at, span_until AS ended_at, length_m, confidence,
            source = 'example' AS is_example, is_stay, started_at > span_from AS has_step_in,
            ended_at < span_until AS has_step_out
        FROM trajseg_data.corrected_segments WHERE segmentation_id = {segmentation_id or "NULL"}"""
    columns = {
        "length_m": "length_m",
        "percent": "coalesce(100 * nullif(confidence, 'NaN'), -1)",
        **{flag: flag for flag in ("is_example", "is_stay", "has_step_in", "has_step_out")},
    }
    return _intervals(session, chosen, labels, source, columns)


def _examples(session: Session, chosen: PageTracks, labels: list[str]) -> Json:
    source = "SELECT trajectory_id, label, started_at, ended_at, origin FROM trajseg_data.examples"
    return _intervals(session, chosen, labels, source, {"is_correction": "origin = 'correction'"})


def _suggestions(session: Session, dataset: str) -> list[Row]:
    return session.rows(
        f"""SELECT trajectory, {microseconds("started_at")} AS start, {microseconds("ended_at")} AS end
        FROM trajseg.suggestions WHERE dataset = %(dataset)s::text ORDER BY rank LIMIT {MOST_SUGGESTIONS}""",
        dataset=dataset,
    )


def _places(session: Session, dataset: str, chosen: PageTracks) -> list[Row]:
    """Where the page's subjects spent the most time."""
    return session.rows(
        f"""SELECT p.id, p.name, p.subject, p.n_visits, p.time_spent, trajseg_data.rough_outline(a.geom) AS area,
            (trajseg_data.lon_lat(p.geom))[0] AS lon, (trajseg_data.lon_lat(p.geom))[1] AS lat
        FROM (
            SELECT * FROM trajseg.places
            WHERE dataset = %(dataset)s::text AND (subject IS NULL OR subject = ANY (%(subjects)s::text[]))
            ORDER BY time_spent DESC NULLS LAST, id LIMIT {MOST_PLACES}) p
        JOIN trajseg.place_areas a USING (id) ORDER BY p.time_spent DESC NULLS LAST, p.id""",
        dataset=dataset,
        subjects=chosen.subjects,
    )


def _clustering(session: Session, dataset: str) -> Json | None:
    found: Json | None = session.value(
        """SELECT to_json(p) FROM (
            SELECT method, source, eps_m, min_points, k, ARRAY(
                SELECT distance_m FROM trajseg.k_distances WHERE dataset = %(dataset)s::text ORDER BY rank) AS curve
            FROM trajseg.place_parameters WHERE dataset = %(dataset)s::text) p""",
        dataset=dataset,
    )
    return found


def _last_outcome(session: Session, dataset: str, action: str) -> Json | None:
    found: Json | None = session.value(
        f"""SELECT outcome || jsonb_build_object('at', {microseconds("finished_at")}) FROM trajseg.runs
        WHERE dataset = %(dataset)s::text AND action = %(action)s::text AND status = 'done' ORDER BY id DESC LIMIT 1""",
        dataset=dataset,
        action=action,
    )
    return found
