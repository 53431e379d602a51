"""Find the places of a dataset and keep them up to date. Only finding stays needs Python; the rest is SQL."""

import json
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from typing import TypedDict, Unpack

from trajseg_db.core.methods import method_class
from trajseg_db.db.datasets import dataset_id, lock_dataset
from trajseg_db.db.segmentations import find_segmentation, require_segmentation
from trajseg_db.db.session import Row, Session
from trajseg_db.errors import InputError
from trajseg_db.operations.learning.options import DEFAULTS, Options
from trajseg_db.operations.learning.train import STAYS, fit_model
from trajseg_db.operations.loading.survey import survey
from trajseg_db.operations.progress import SILENT, Progress
from trajseg_db.operations.runs import recorded
from trajseg_db.operations.segmenting.catch_up import catch_up
from trajseg_db.operations.segmenting.segment import update_stays

_CLUSTERING = """method => %(method)s::text, source => %(source)s::text, label => %(label)s::text,
    eps_m => %(eps_m)s::float8, min_points => %(min_points)s::integer, shared => %(shared)s::boolean"""


class PlaceOptions(TypedDict, total=False):
    """What a user may ask of places. None, like leaving one out, means its default."""

    method: str | None  # dbscan or djcluster
    source: str | None  # stays, slow or all
    label: str | None  # cluster the fixes with this label instead
    eps_m: float | None
    min_points: int | None
    shared: bool
    stay_radius_m: float | None
    min_stay: timedelta | str | None
    names: str | None  # a query for `name_places`
    rechoose: bool
    rebuild: bool


@dataclass(frozen=True)
class Places:
    """The parameters in force, as in `trajseg.place_parameters`, and what they gave."""

    method: str
    source: str
    label: str | None
    is_shared: bool
    eps_m: float | None  # None while there is nothing to cluster
    min_points: int | None
    eps_was_given: bool
    min_points_was_given: bool
    k: int | None
    knee_m: float | None
    stay_radius_m: float | None
    min_stay_s: float | None
    has_anchors: bool
    max_eps_m: float | None  # that of the noisiest subject
    n_places: int
    n_visits: int
    n_named: int = 0  # by this run's `names`


def _stay_options(options: PlaceOptions) -> Options:
    """As settings of spd. They are checked here, so that an error speaks of stays."""
    settings = {}
    for key, value, meaning in (
        ("radius_m", options.get("stay_radius_m"), "The stay radius"),
        ("min_duration", options.get("min_stay"), "The minimum stay"),
    ):
        if value is not None:
            try:
                method_class("spd").settings[key](value)
            except InputError as error:
                raise InputError(f"{meaning}: {error}") from None
            settings[key] = value
    return Options(settings=settings)


def _update_stays(
    session: Session, dataset_id: int, options: Options, progress: Progress, rechoose: bool = False
) -> None:
    """A current spd segmentation has the stays already, unless places have stay settings of their own."""
    current, hidden = find_segmentation(session, dataset_id), find_segmentation(session, dataset_id, STAYS)
    keeps_settings = hidden is not None and hidden.options != DEFAULTS.to_data() and not rechoose
    if current and current.method == "spd" and options == DEFAULTS and not keeps_settings:
        catch_up(session, current, progress)
        if hidden:
            with session.transaction():
                lock_dataset(session, dataset_id)
                session.rows("SELECT trajseg_data.delete_segmentation(%(id)s::integer)", id=hidden.id)
        return
    if rechoose:
        fit_model(session, dataset_id, "spd", STAYS, options, progress)
    update_stays(session, dataset_id, options, progress)


def _orphaned_stay_options(session: Session, dataset_id: int) -> Options:
    """The settings of the spd segmentation that gave the stays, if another has since become current."""
    options = session.value(
        """SELECT m.options::text FROM trajseg_data.place_settings s
        JOIN trajseg_data.models_in_force m USING (segmentation_id)
        WHERE s.dataset_id = %(id)s::integer AND m.method = 'spd'
            AND trajseg_data.place_segmentation(s.dataset_id, s.source) IS NULL""",
        id=dataset_id,
    )
    return Options(**json.loads(options)) if options else DEFAULTS


def _summarise(session: Session, dataset_id: int) -> Places:
    row = session.row(
        """SELECT method, source, label, is_shared, eps_m, min_points, eps_was_given, min_points_was_given, k,
            knee_m, stay_radius_m, date_part('epoch', min_stay) AS min_stay_s, has_anchors, max_eps_m,
            (SELECT count(*) FROM trajseg.places p WHERE p.dataset = s.dataset) AS n_places,
            (SELECT count(*) FROM trajseg.visits v WHERE v.dataset = s.dataset) AS n_visits
        FROM trajseg.place_parameters s WHERE id = %(id)s::integer""",
        id=dataset_id,
    )
    return Places(**row)


def find_places(
    session: Session, dataset: str, progress: Progress = SILENT, **options: Unpack[PlaceOptions]
) -> Places:
    """With the same options as last time this only catches up, unless `rebuild` or `rechoose`.

    Those two and `names` keep the stored options if no other is given.
    """
    unset = dict.fromkeys(PlaceOptions.__annotations__)
    if unknown := options.keys() - unset.keys():
        raise InputError(f"Places have no option {min(unknown)!r}. The options are: {', '.join(unset)}.")
    names = options.get("names")
    rechoose, rebuild = bool(options.get("rechoose")), bool(options.get("rebuild"))
    found_id = dataset_id(session, dataset)
    clustering = session.row(
        f"SELECT * FROM trajseg_data.resolve_place_options(%(id)s::integer, %(is_upkeep)s::boolean, {_CLUSTERING})",
        id=found_id,
        is_upkeep=rebuild or rechoose or names is not None,
        **{**unset, **options},
    )
    source, stay_options = clustering["source"], _stay_options(options)
    if source != "stays" and stay_options != DEFAULTS:
        raise InputError("A stay radius or a minimum stay only applies to places that are found from stays.")

    with recorded(session, found_id, "places", {**clustering, **stay_options.settings}) as outcome:
        survey(session, found_id)
        if source == "stays":
            _update_stays(session, found_id, stay_options, progress, rechoose)
        elif source == "label":
            catch_up(session, require_segmentation(session, found_id), progress)
        progress.begin("Finding places")
        with session.transaction():  # so that a mistyped query of names leaves the old places
            session.rows(
                f"CALL trajseg.find_places(%(dataset)s::text, {_CLUSTERING},"
                " rechoose => %(rechoose)s::boolean, rebuild => %(rebuild)s::boolean)",
                **clustering,
                dataset=dataset,
                rechoose=rechoose,
                rebuild=rebuild,
            )
            n_named = 0 if names is None else name_places(session, dataset, names)
        places = replace(_summarise(session, found_id), n_named=n_named)
        outcome.update(asdict(places))
    return places


def refresh_places(session: Session, dataset: str, progress: Progress = SILENT) -> None:
    """Catch up with what changed, if places were ever asked for. The caller has surveyed the dataset."""
    found_id = dataset_id(session, dataset)
    source = session.value(
        "SELECT source FROM trajseg.place_parameters WHERE id = %(id)s::integer AND is_stale", id=found_id
    )
    if source is None:
        return
    with recorded(session, found_id, "places", {"source": source}):
        if source == "stays":
            _update_stays(session, found_id, _orphaned_stay_options(session, found_id), progress)
        progress.begin("Updating places")
        session.rows("SELECT trajseg_data.update_places(%(id)s::integer)", id=found_id)


def name_places(session: Session, dataset: str, polygons_sql: str, overwrite: bool = False) -> int:
    """Name places after the polygons around them, from a query of `name` and `geom`. Returns how many."""
    return int(
        session.value(
            "SELECT trajseg.name_places(%(dataset)s::text, %(query)s::text, %(overwrite)s::boolean)",
            dataset=dataset,
            query=polygons_sql,
            overwrite=overwrite,
        )
    )


def busiest_places(session: Session, dataset: str, limit: int) -> list[Row]:
    return session.rows(
        """SELECT id, subject, name, n_visits, date_part('epoch', time_spent) AS seconds, width_m,
            date_part('epoch', unobserved_duration) AS unobserved_seconds,
            (geom::point)[0] AS lon, (geom::point)[1] AS lat
        FROM trajseg.places WHERE dataset = %(dataset)s::text
        ORDER BY time_spent DESC, id LIMIT %(limit)s::integer""",
        dataset=dataset,
        limit=limit,
    )
