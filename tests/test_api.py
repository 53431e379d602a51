"""The Python API, on a database and on plain arrays."""

import movingpandas
import numpy as np
import pytest
import shapely
from sqlalchemy import func, select

import trajseg_db
from trajseg_db import InputError, orm, segment_arrays
from trajseg_db.operations.loading.demo import simulated_table

HOSTILE = """</script><b>"=1+1'; --"""


@pytest.fixture
def database(db_url):
    with trajseg_db.connect(db_url) as opened:
        yield opened


@pytest.fixture
def table():
    return simulated_table(3, 1500, labelled_tracks=1).to_pandas()


def test_a_frame_comes_back_with_its_columns_and_labels(database, table):
    boats = database.load(
        table.assign(depth=np.arange(len(table)) % 17 / 2).sample(frac=1, random_state=0), "boats"
    )
    assert boats.imported.n_stored == len(table)
    boats.segment()
    points = boats.points()
    assert points.crs.to_epsg() == 4326
    assert points.time.tolist() == table.time.tolist()
    assert points.geometry.x.tolist() == table.lon.tolist()
    assert points.depth.tolist() == (np.arange(len(table)) % 17 / 2).tolist()
    assert (points.label == simulated_table(3, 1500, 3)["label"].to_numpy()).mean() > 0.9
    assert set(points.segment_id) == set(boats.segments().id)


def test_a_query_may_return_any_type(database):
    database.sql("CREATE TYPE gear AS ENUM ('pots')")
    query = "SELECT ST_Extent(ST_Point(%(x)s, 2)) AS box, 'pots'::gear, ST_Point(1, 2) AS geom"
    (row,) = database.sql(query, x=1)
    assert (row["box"], row["gear"]) == ("BOX(1 2,1 2)", "pots")
    assert shapely.from_wkb(row["geom"]) == shapely.Point(1, 2)


@pytest.mark.parametrize("method", ["learned", "spd"])
def test_arrays_give_the_segments_that_the_database_does(database, table, method):
    boats = database.load(table, "boats")
    boats.segment(method)
    stored = boats.segments(method)
    found = segment_arrays(
        table.time, table.lon, table.lat, track=table.trajectory, labels=table.label, method=method
    )
    assert found.label.tolist() == stored.label.tolist()
    assert (found.end - found.start).tolist() == stored.n_points.tolist()
    assert found.length_m.tolist() == stored.length_m.tolist()


def test_array_results_follow_the_rows_whatever_their_order(table):
    def labels_of(rows, **options):
        return segment_arrays(rows.time, rows.lon, rows.lat, track=rows.trajectory, **options)

    fitted = labels_of(table, labels=table.label)
    shuffled = table[table.label.isna()].sample(frac=1, random_state=1)
    assert (
        labels_of(shuffled, method=fitted.model).label_of_fix.tolist()
        == fitted.label_of_fix[shuffled.index].tolist()
    )


def test_array_labels_are_read_as_those_of_a_file(table):
    def labels_of(labels):
        found = segment_arrays(
            table.time, table.lon, table.lat, track=table.trajectory, labels=labels, columns=table[[]]
        )
        return found.label_of_fix.tolist()

    sloppy = table.label.where(table.index % 7 > 0, " " + table.label.str.upper())
    assert labels_of(sloppy) == labels_of(table.label)
    assert set(labels_of(table.label.map({"fishing": 1, "steaming": 0, "in port": 0}))) == {"0", "1"}


def test_a_label_may_be_a_number_but_not_missing(database, table):
    boats = database.load(table.drop(columns="label"), "boats")
    where = table.trajectory[0], table.time[0], table.time[9]
    boats.label(*where, 0)
    with pytest.raises(InputError, match="blank"):
        boats.label(*where, None)
    assert boats.read("examples").label.tolist() == ["0"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lon": [0, 1]}, "one element for each fix"),
        ({"time": [0, 60, 60]}, "two fixes at one time"),
        ({"time": ["soon", "later", "never"]}, "must be datetimes"),
        ({"time": [1.7e12, 1.8e12, 1.9e12]}, "seconds since 1970"),
        ({"lat": [0, np.nan, 0]}, "must be degrees"),
        ({"labels": ["a", None, "a"]}, "two labels"),
        ({"radius": 5}, "no setting 'radius'"),
    ],
)
def test_bad_arrays_get_a_message(change, message):
    with pytest.raises(InputError, match=message):
        segment_arrays(**{"time": [0, 60, 120], "lon": [0, 0, 0], "lat": [0, 0, 0]} | change)


@pytest.mark.filterwarnings("ignore:Time zone information dropped")
def test_movingpandas_there_and_back_keeps_instants(database, table):
    points = database.load(table, "boats").points()
    local = points.assign(time=points.time.dt.tz_convert("Asia/Tokyo"))[["trajectory", "time", "geometry"]]
    again = database.load(movingpandas.TrajectoryCollection(local, "trajectory", t="time"), "again").points()
    assert again[["trajectory", "time", "geometry"]].equals(points[["trajectory", "time", "geometry"]])


def test_orm_objects_have_shapely_geometries_and_can_be_corrected(database, table):
    boats = database.load(table.drop(columns="label"), "boats")
    boats.segment()
    boats.find_places()
    with database.orm() as session:
        first = session.scalars(select(orm.Segment).order_by(orm.Segment.id)).first()
        assert isinstance(first.geom, shapely.MultiLineString)
        place = session.scalars(select(orm.Place)).first()
        assert len(place.visits) == place.n_visits
        near = orm.Point.geom.intersects(place.geom.buffer(0.001))
        assert session.scalar(select(func.count()).where(near)) > 10
        assert session.scalars(select(orm.Trajectory.n_points)).all() == [1500] * 3
        first.label = place.name = HOSTILE
        session.commit()
    boats.refresh()
    assert HOSTILE in set(boats.places().name)
    assert boats.read("examples").label.tolist() == [HOSTILE]


def test_empty_results_keep_their_columns(database, table):
    boats = database.load(table, "boats")
    for empty in (boats.segments(), boats.places(), boats.visits()):
        assert empty.empty
        assert {"id", "dataset", "subject", "geometry"} <= set(empty.columns)
    with pytest.raises(InputError, match="The datasets are: boats"):
        database.dataset("ships")
