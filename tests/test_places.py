import io

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from tests.cluster_oracle import around
from tests.tracks import add_fixes, add_line, add_simulated, at_minutes
from trajseg_db.core.simulation import simulate
from trajseg_db.core.sphere import EARTH_RADIUS_M
from trajseg_db.errors import InputError
from trajseg_db.operations.learning.options import Options
from trajseg_db.operations.places import find_places, name_places
from trajseg_db.operations.refresh import refresh
from trajseg_db.operations.segmenting.segment import segment

SHORT_STAYS = {"stay_radius_m": 50, "min_stay": "5min"}


def allow_any_speed(db):
    db.rows("SELECT trajseg_data.set_limits(trajseg_data.dataset_id('d'), NULL, 1000)")


def add_stays(db, metres, name="a", start=0):
    """Ten minutes at each position, with one fix 3 km away in between."""
    line = [x for position in metres for x in (*[position] * 11, position + 3000)]
    add_line(db, "d", range(start, start + len(line)), line, name, max_gap="15min")
    allow_any_speed(db)


def column(db, query):
    return [next(iter(row.values())) for row in db.rows(query)]


def visit_minutes(db):
    minute = "date_part('epoch', {} - min(arrived_at) OVER ())::integer / 60"
    query = f"SELECT ARRAY[{minute.format('arrived_at')}, {minute.format('left_at')}] FROM trajseg.visits ORDER BY 1"
    return column(db, query)


def test_a_slow_walk_is_no_place(db):
    add_line(db, "d", np.arange(51) / 2, 30 * np.arange(51))
    found = find_places(db, "d")
    assert (found.n_places, found.n_visits, found.eps_m) == (0, 0, None)

    add_line(db, "d", range(30, 50), [1500] * 20)
    refresh(db, "d")
    assert column(db, "SELECT n_visits FROM trajseg.places") == [1]


def test_places_of_one_two_and_three_stays_have_areas_made_by_one_rule(db):
    add_stays(db, [0, 500, 1000, 520, 1020, 1040])
    assert find_places(db, "d", **SHORT_STAYS).eps_m == 50
    areas = db.rows(
        """SELECT a.n_visits, a.area_m2, a.time_spent, ST_IsValid(a.geom) AND ST_Contains(a.geom, p.geom) AS is_sound,
            ST_Distance(p.geom::geography, ST_Point(0, 0, 4326), false) AS metres
        FROM trajseg.place_areas a JOIN trajseg.places p USING (id) ORDER BY metres"""
    )
    for area, n, centre in zip(areas, (1, 2, 3), (0, 510, 1020), strict=True):
        assert (area["n_visits"], area["is_sound"], area["time_spent"].seconds) == (n, True, 600 * n)
        assert area["metres"] == pytest.approx(centre, abs=0.001)
        assert area["area_m2"] == pytest.approx(np.pi * 25**2 + 50 * 20 * (n - 1), rel=0.04)


@pytest.mark.parametrize("centre", [(180, -17), (0, 90)])
def test_a_place_on_the_antimeridian_or_a_pole_covers_its_points_and_little_else(db, centre):
    lon, lat = around(centre, *np.random.default_rng(0).normal(0, 10, (2, 60)))
    add_fixes(db, "d", ["a"] * 60, at_minutes(range(60)), lon, lat)
    find_places(db, "d", source="all", eps_m=50)
    place = db.row(
        f"""SELECT ST_IsValid(a.geom) AND ST_Covers(a.geom, (SELECT ST_Collect(geom) FROM trajseg.points)) AS covers,
            a.area_m2, ST_Distance(p.geom::geography, ST_Point({centre[0]}, {centre[1]}, 4326)) AS off_m
        FROM trajseg.place_areas a JOIN trajseg.places p USING (id)"""
    )
    assert place["covers"] and place["off_m"] < 5 and 3000 < place["area_m2"] < 20_000


def test_a_rerun_keeps_ids_a_name_and_a_corrected_label(db, cli):
    add_stays(db, [0, 500, 10, 510])
    assert "radius: 100 m" in cli("segment", "d").out
    cli("places", "d")
    db.rows("UPDATE trajseg.places SET name = ' [b]Home ' WHERE ST_X(geom) < 0.001")
    first_move = "SELECT min(id) FROM trajseg.segments WHERE label = 'move'"
    db.rows(f"UPDATE trajseg.segments SET label = 'errand' WHERE id = ({first_move})")
    places, visits = (
        db.rows("SELECT id, name FROM trajseg.places ORDER BY id"),
        column(db, "TABLE trajseg.visits"),
    )

    add_stays(db, [505, 5], start=1440)
    cli("places", "d")
    assert "[b]Home" in cli("places", "d").out
    assert db.rows("SELECT id, name FROM trajseg.places ORDER BY id") == places
    assert set(visits) < set(column(db, "TABLE trajseg.visits"))
    assert column(db, "SELECT n_visits FROM trajseg.places") == [3, 3]
    assert column(db, "SELECT source FROM trajseg.segments WHERE label = 'errand'") == ["example"]


def test_finding_stays_leaves_the_segmentations_alone(db):
    add_stays(db, [0, 500])
    assert find_places(db, "d").n_places == 2
    assert db.rows("TABLE trajseg.segmentations") == db.rows("TABLE trajseg.all_segments") == []


def test_stays_follow_the_settings_of_a_current_spd_segmentation_even_once_it_is_replaced(db):
    add_line(db, "d", range(14), [0] * 7 + [500] * 7)
    assert find_places(db, "d").n_places == 0
    segment(db, "d", options=Options(settings={"min_duration": "5min"}))
    assert find_places(db, "d").n_places == 2
    ids = column(db, "SELECT id FROM trajseg.places ORDER BY id")

    segment(db, "d", method="cb-smot")
    db.rows("SELECT trajseg.use('d', 'cb-smot')")
    refresh(db, "d")
    assert column(db, "SELECT id FROM trajseg.places ORDER BY id") == ids


def test_places_are_per_subject_unless_shared_however_many_subjects(db):
    n = 300
    minutes = np.tile(np.arange(11), n)
    add_fixes(db, "d", np.repeat(np.arange(n), 11), at_minutes(minutes), 0 * minutes, 0 * minutes)
    find_places(db, "d")
    assert sorted(map(int, column(db, "SELECT subject FROM trajseg.places"))) == list(range(n))
    find_places(db, "d", shared=True)
    shared = db.rows("SELECT subject, n_subjects, n_visits FROM trajseg.places")
    assert shared == [{"subject": None, "n_subjects": n, "n_visits": n}]


@pytest.mark.parametrize("options", [SHORT_STAYS, {"source": "all"}, {"source": "slow"}])
def test_a_visit_ends_when_the_subject_leaves_but_not_when_it_falls_silent(db, options):
    minutes = [*range(23), *range(3000, 3011)]
    add_line(db, "d", minutes, [0] * 11 + [1000] + [0] * 22, max_gap="15min")
    allow_any_speed(db)
    find_places(db, "d", **options)
    returned = 13 if options.get("source") == "slow" else 12  # the step back in is not slow
    assert visit_minutes(db) == [[0, 10], [returned, 3010]]


def test_slow_fixes_are_those_up_to_each_subjects_own_median_speed(db):
    steps = np.random.default_rng(0).permutation(np.arange(1, 41))
    for name, scale in (("slow", 1), ("fast", 20)):
        add_line(db, "d", range(41), scale * np.r_[0, steps.cumsum()], name)
    find_places(db, "d", source="slow", min_points=1, eps_m=1e5)
    speeds = np.r_[steps[0], steps]
    assert column(db, "SELECT n_points FROM trajseg.places") == [(speeds <= np.median(speeds)).sum()] * 2


def test_places_of_a_label_hold_exactly_its_fixes(db):
    boats = simulate(2, 1500)
    add_simulated(db, "d", boats, labelled=np.ones(3000, bool))
    segment(db, "d", options=Options(features=("speed",)))
    find_places(db, "d", label="Fishing", min_points=1, shared=True)
    fished = db.value(
        "SELECT count(*) FROM trajseg.labelled_points WHERE label = 'fishing' AND NOT is_outlier"
    )
    assert db.value("SELECT sum(n_points) FROM trajseg.places") == fished > 0
    with pytest.raises(InputError, match=r'no label "fising".*fishing'):
        find_places(db, "d", label="fising")


def test_eps_is_the_knee_of_the_true_k_distance_curve_and_stays_until_asked_again_or_outgrown(db):
    rng = np.random.default_rng(0)
    lon, lat = around((180, 60), *np.r_[rng.normal(0, 80, (500, 2)), rng.uniform(-900, 900, (60, 2))].T)
    add_fixes(db, "d", ["a"] * 400, at_minutes(60 * np.arange(400)), lon[160:], lat[160:])
    found = find_places(db, "d", source="all")

    peer = NearestNeighbors(n_neighbors=4, metric="haversine").fit(np.radians(np.c_[lat, lon][160:]))
    curve = np.sort(peer.kneighbors()[0][:, -1]) * EARTH_RADIUS_M
    assert column(db, "SELECT distance_m FROM trajseg.k_distances ORDER BY rank") == pytest.approx(curve)
    knee = curve[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)]
    assert knee <= found.eps_m < knee + 0.1 and found.min_points == 5

    add_fixes(db, "d", ["a"] * 160, at_minutes(60 * np.arange(400, 560)), lon[:160], lat[:160])
    assert find_places(db, "d", source="all").eps_m == found.eps_m
    assert find_places(db, "d", source="all", rechoose=True).eps_m != found.eps_m

    db.rows("SELECT trajseg.delete_points('d', 'a', (SELECT min(time) + '200 hours' FROM trajseg.points))")
    refresh(db, "d")
    assert db.value("SELECT count(*) FROM trajseg.k_distances") == 200


def test_djcluster_takes_min_points_from_the_knee_of_the_neighbour_counts(db):
    road = 7 * np.arange(300)  # 15 neighbours within 50 m
    add_line(db, "d", range(400), np.r_[road, np.full(100, 2300)])
    found = find_places(db, "d", source="all", method="djcluster")
    assert (found.eps_m, found.min_points, found.n_places) == (50, 16, 1)


def test_segments_know_the_places_that_they_start_and_end_in(db):
    add_stays(db, [0, 500])
    segment(db, "d")
    find_places(db, "d")
    first, second = column(db, "SELECT id FROM trajseg.places ORDER BY first_seen")
    ends = column(
        db, "SELECT ARRAY[start_place_id, end_place_id] FROM trajseg.segment_places ORDER BY started_at"
    )
    assert ends == [[first, first], [first, second], [second, second], [second, None]]


def test_the_smallest_polygon_names_a_place_unless_it_has_a_name(db):
    add_stays(db, [0, 500, 1000, 9000])
    find_places(db, "d")
    db.rows("UPDATE trajseg.place_areas SET name = 'Mine' WHERE ST_XMin(geom) BETWEEN 0.008 AND 0.01")
    polygons = """SELECT name, ST_Buffer(ST_Point(0, 0, 3857), radius) AS geom
        FROM (VALUES ('Town', 2000), ('O''Neill''s 100%', 100)) AS _ (name, radius);"""
    names = "SELECT name FROM trajseg.places ORDER BY first_seen"
    assert name_places(db, "d", polygons) == 2
    assert column(db, names) == ["O'Neill's 100%", "Town", "Mine", None]
    assert name_places(db, "d", polygons, overwrite=True) == 1
    with pytest.raises(InputError, match="no SRID"):
        name_places(db, "d", "SELECT 'x' AS name, ST_MakeEnvelope(0, 0, 1, 1) AS geom")
    with pytest.raises(InputError, match="Only the name"):
        db.rows("UPDATE trajseg.places SET geom = ST_Point(1, 1, 4326)")


@pytest.mark.parametrize(
    "polygon",
    [
        "ST_Buffer(ST_Transform(ST_Point(180, -17, 4326), 32760), 20000)",
        "ST_Buffer(ST_Point(180, -17, 4326)::geography, 20000)",
        "ST_MakeEnvelope(179.8, -17.2, 180.2, -16.8, 4326)",
    ],
)
def test_a_polygon_across_180_degrees_names_the_places_on_both_sides_and_no_other(db, polygon):
    add_fixes(db, "d", ["a", "b", "c"], at_minutes([0, 0, 0]), np.array([179.9, -179.9, 20]), np.full(3, -17))
    find_places(db, "d", source="all", min_points=1)
    name_places(db, "d", f"SELECT 'Taveuni' AS name, {polygon} AS geom")
    assert column(db, "SELECT name FROM trajseg.places ORDER BY subject") == ["Taveuni", "Taveuni", None]


def test_sql_alone_finds_places_from_fixes_or_from_stays_that_are_there(db):
    add_stays(db, [0, 500])
    db.rows("SET search_path = ''")
    db.rows("CALL trajseg.find_places('d')")
    assert column(db, "SELECT action FROM trajseg.jobs") == ["places"]  # finding stays takes Python
    db.rows("CALL trajseg.find_places('d', source => 'all', method => 'djcluster')")
    assert column(db, "SELECT n_points FROM trajseg.places") == [11, 11]
    segment(db, "d")
    db.rows("CALL trajseg.find_places('d')")
    assert column(db, "SELECT n_points FROM trajseg.places") == [1, 1]


def test_fixes_that_are_not_surveyed_yet_do_not_split_earlier_visits(db):
    stroll = [0] * 11 + [150, 300, 450] * 10 + [0] * 11
    add_line(db, "d", range(len(stroll)), stroll, max_gap="15min")
    segment(db, "d")
    add_line(db, "d", [60], [5000])
    db.rows("CALL trajseg.find_places('d', eps_m => 500)")
    assert visit_minutes(db) == [[0, 51]]


@pytest.mark.parametrize("drop", ["drop_places", "drop_dataset"])
def test_dropping_leaves_nothing_of_places(db, drop):
    add_stays(db, [0, 500])
    find_places(db, "d")
    add_stays(db, [0], start=100)
    db.rows(f"SELECT trajseg.{drop}('d')")
    for table in ("places", "visits", "place_points", "place_cells", "place_changes", "place_settings"):
        assert db.rows(f"TABLE trajseg_data.{table}") == []
    assert db.rows("SELECT id FROM trajseg_data.segmentations WHERE is_internal") == []


def test_drop_asks_before_it_deletes_names_and_added_examples(db, cli, monkeypatch):
    add_stays(db, [0, 500])
    find_places(db, "d")
    db.rows("UPDATE trajseg.places SET name = 'Home'")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\ny\n"))
    assert "holds 2 named places." in cli("drop", "d", status=1).out
    db.rows("SELECT trajseg.label('d', name, started_at, ended_at, 'x') FROM trajseg.trajectories")
    assert "holds 1 added example and 2 named places." in cli("drop", "d").out
    assert db.rows("TABLE trajseg.datasets") == []


def test_a_label_that_the_current_segmentation_lacks_is_explained(db, cli):
    add_stays(db, [0, 500])
    segment(db, "d")
    db.rows("SELECT trajseg.label('d', name, started_at, ended_at, 'x') FROM trajseg.trajectories")
    assert "gives no fix that label" in cli("places", "d", "--label", "x").out


def test_upkeep_keeps_the_stored_options(db, cli):
    add_stays(db, [0, 500])
    add_stays(db, [0, 500], "b")
    cli(
        "places",
        "d",
        "--shared",
        "--source",
        "ALL",
        "--method",
        "DJCluster",
        "--eps",
        "80.5",
        "--min-points",
        3,
    )
    state = "SELECT s.*, p.id AS place FROM trajseg.place_parameters s, trajseg.places p ORDER BY p.id"
    before = db.rows(state)
    assert [row["is_shared"] for row in before] == [True, True]
    db.rows(
        "CREATE TABLE ports AS SELECT 'Port' AS name, ST_MakeEnvelope(-0.001, -1, 0.001, 1, 4326) AS geom"
    )
    assert "Named 1 place." in cli("places", "d", "--names", "public.ports").out
    cli("places", "d", "--rebuild")
    cli("places", "d", "--rechoose")
    db.rows("CALL trajseg.find_places('d', rebuild => true)")
    assert db.rows(state) == before
    assert "per subject, from stays" in cli("places", "d", "--rebuild", "--source", "stays").out


def test_bad_options_are_refused_and_change_nothing(db, cli):
    add_stays(db, [0, 500])
    cli("places", "d")
    before = db.rows("TABLE trajseg.place_parameters")
    for arguments, message in [
        ("nowhere", "no dataset"),
        ("d --eps 0", "eps must be between"),
        ("d --eps nan", "eps must be between"),
        ("d --min-points 0", "at least 1"),
        ("d --min-points 99999999999", "out of range"),
        ("d --method kmeans", "dbscan or djcluster"),
        ("d --source fast", "stays, slow or all"),
        ("d --source all --label x", "either a source or a label"),
        ("d --label x", "no segmentation"),
        ("d --source all --min-stay 5min", "only applies"),
        ("d --rechoose --min-stay soon", "The minimum stay: 'soon' is not a duration"),
        ("d --stay-radius 0", "The stay radius: 0.0 is not a number"),
        ("d --shared --names harbours,ports", "syntax error"),
    ]:
        assert message in cli("places", *arguments.split(), status=1).err
    with pytest.raises(InputError, match=r"no option 'eps'.*eps_m"):
        find_places(db, "d", eps=5)
    assert db.rows("TABLE trajseg.place_parameters") == before
