"""The project and the default styles, in real QGIS."""

import zipfile
from contextlib import closing

import numpy as np
import pytest
from psycopg.conninfo import make_conninfo

from tests.debian import require
from tests.headless_qgis import IS_INSTALLED, running_qgis
from tests.tracks import add_fixes, add_line, add_simulated, at_minutes
from trajseg_db.core.simulation import LABELS, simulate
from trajseg_db.db.connection import connect
from trajseg_db.operations.refresh import refresh
from trajseg_db.outputs.colours import PALETTE, UNLABELLED, label_colours
from trajseg_db.outputs.qgis import store_default_styles, write_project

AWKWARD = "</script><b>\"=1+1'; --"
NO_TILES = ("--base-map", "none")
WHITE = "#FFFFFF"


@pytest.fixture(scope="module")
def qgis():
    require("python3-qgis", IS_INSTALLED)
    with running_qgis() as running:
        yield running


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def show(qgis, db, tmp_path):
    return lambda dataset: qgis.open_project(write_project(db, dataset, tmp_path, base_map=None))


@pytest.fixture
def boats(db):
    simulated = simulate(3, 1200)
    add_simulated(db, "boats", simulated, labelled=simulated.track == 0)
    refresh(db, "boats")
    return simulated


def test_the_project_opens_on_the_data_and_draws_every_layer(qgis, db, cli, boats, tmp_path):
    add_line(db, "other", range(9), range(9))
    cli("places", "boats", "--min-points", 1)
    cli("suggest", "boats")
    cli("qgis", "boats", *NO_TILES)
    layers = qgis.open_project(tmp_path / "boats.qgz")
    assert {"Segments", "Points", "Places", "Suggestions", "Segment landmarks", "Semantic landmarks"} <= set(
        layers
    )
    assert all(layer["is_valid"] for layer in layers.values())
    assert layers["Points"]["editable"] == ["label"]
    assert (qgis.count("Points"), qgis.count("Gaps")) == (len(boats.time), 0)

    colours = label_colours(db, "boats")
    assert colours.items() <= layers["Segments"]["legend"].items()
    assert {colours["fishing"], colours["steaming"]} <= set(qgis.render()["pixels"])
    drawn = {name for name in layers if len(qgis.render(names=[name])["pixels"]) > 1}
    assert drawn == set(layers) - {"Gaps"}
    assert [text for text in qgis.logged_warnings() if "ERROR" in text] == []


def test_examples_are_squares_and_outliers_larger_than_other_fixes(qgis, db, show):
    def pixels_of_one_fix():
        return 1000 * 700 - qgis.render(names=["Points"], smooth=True)["pixels"][WHITE]

    add_line(db, "d", [0], [0])
    refresh(db, "d")
    show("d")
    circle = pixels_of_one_fix()
    db.rows("UPDATE trajseg.labelled_points SET label = label")
    square = pixels_of_one_fix()
    db.rows("UPDATE trajseg_data.points SET is_invalid = true")
    assert 0 < circle < square < pixels_of_one_fix()
    assert qgis.legend_pixels("Points") == pytest.approx(np.pi * 7**2, rel=0.1), "the legend has the circle"


def test_the_time_slider_covers_the_data_and_filters_it(qgis, show, boats):
    show("boats")
    assert qgis.time_range() == ["2024-06-01T00:00:00Z", "2024-06-01T20:00:00Z"]
    for name in ("Points", "Segments"):
        before, early, whole = (
            qgis.render(names=[name], during=("2024-05-01T00:00:00Z", until))["pixels"][WHITE]
            for until in ("2024-05-31T23:00:00Z", "2024-06-01T05:00:00Z", "2024-06-02T00:00:00Z")
        )
        assert 1000 * 700 == before > early > whole


def test_labelling_raw_points_in_qgis_teaches_the_next_refresh(qgis, db, show):
    boats = simulate(3, 1200)
    add_simulated(db, "boats", boats)
    show("boats")
    assert UNLABELLED in qgis.render()["pixels"]
    names = np.array([AWKWARD, *LABELS[1:]])
    ids = np.array(db.value("SELECT array_agg(id ORDER BY trajectory, time) FROM trajseg.points"))
    for number, name in enumerate(names):
        chosen = ids[(boats.track == 0) & (boats.label == number)]
        assert qgis.edit("Points", f"id IN ({','.join(map(str, chosen))})", "label", name)["complaints"] == []
    assert set(qgis.values("Points", "label")) == {*names, None}
    assert set(PALETTE) & set(qgis.render()["pixels"]), "labels that the project does not know are drawn"
    runs = 1 + np.count_nonzero(np.diff(boats.label[boats.track == 0]))
    assert db.value("SELECT count(*) FROM trajseg.examples WHERE origin = 'correction'") == runs

    refresh(db, "boats")
    found = db.value("SELECT array_agg(label ORDER BY trajectory, time) FROM trajseg.labelled_points")
    assert np.mean((found == names[boats.label])[boats.track > 0]) > 0.8
    assert AWKWARD in qgis.values("Segments", "label")
    assert AWKWARD in show("boats")["Segments"]["legend"]


def test_correcting_a_segment_in_qgis_changes_the_result(qgis, db, show, boats):
    def hauled():
        return db.value(
            "SELECT count(*) FROM trajseg.labelled_points WHERE label = 'haul' AND trajectory <> '0'"
        )

    show("boats")
    assert (
        qgis.edit("Segments", "trajectory = '0' AND label = 'fishing'", "label", "haul")["complaints"] == []
    )
    assert "haul" in qgis.values("Segments", "label")
    assert hauled() == 0
    refresh(db, "boats")
    assert hauled() > 100
    refused = qgis.edit("Segments", "label = 'haul'", "length_m", 1)["complaints"]
    assert "only label can be changed" in " ".join(refused)


def test_tracks_across_180_degrees_fill_the_first_map(qgis, db, show):
    lon = (np.linspace(179, 181, 60) + 180) % 360 - 180
    add_fixes(db, "seal", ["a"] * 60, at_minutes(np.arange(60) * 30), lon, np.linspace(52, 52.5, 60))
    refresh(db, "seal")
    show("seal")
    colour = label_colours(db, "seal")["move"]
    assert 800 < qgis.render(names=["Segments"])["pixels"][colour] < 3000  # one line from side to side


def test_any_name_and_an_empty_dataset_open(qgis, db, show):
    name = f"{AWKWARD} \\ %1 %s é password='x'"
    add_line(db, name, range(9), np.arange(9) * 100, name=AWKWARD)
    db.rows("SELECT trajseg.create_dataset('empty')")
    assert all(layer["is_valid"] for layer in show("empty").values())
    show(name)
    assert qgis.edit("Points", "true", "label", "a\x01")["complaints"] == []
    assert all(layer["is_valid"] for layer in show(name).values())
    assert qgis.values("Points", "trajectory") == [AWKWARD] * 9


def test_the_base_map_is_drawn_from_its_tiles(qgis, db, tmp_path):
    add_line(db, "d", range(9), np.arange(9) * 100)
    show_tiles = write_project(db, "d", tmp_path, base_map=f"file://{tmp_path}/tile.png?{{z}}/{{x}}/{{y}}")
    qgis.save_black_tile(tmp_path / "tile.png")
    assert qgis.open_project(show_tiles)["Base map"]["is_valid"]
    assert WHITE not in qgis.render(names=["Base map"])["pixels"]


def test_layers_from_the_browser_are_styled_unless_the_user_has_a_style(qgis, db, show, boats):
    assert store_default_styles(db, "boats")
    show("boats")
    assert label_colours(db, "boats").items() <= qgis.add_from_browser("Segments")["legend"].items()
    qgis.add_from_browser("Segments", saved_colour="#123456")
    db.rows("UPDATE trajseg.examples SET label = 'haul' WHERE label = 'fishing'")
    store_default_styles(db, "boats")
    assert list(qgis.add_from_browser("Segments")["legend"].values()) == ["#123456"]
    assert "haul" in qgis.add_from_browser("Points")["legend"]


def test_a_style_saved_over_ours_is_kept(db, boats):
    store_default_styles(db, "boats")
    db.rows("UPDATE public.layer_styles SET styleqml = '<qgis/>'")
    store_default_styles(db, "boats")
    assert db.value("SELECT array_agg(DISTINCT styleqml::text) FROM public.layer_styles") == ["<qgis/>"]


def test_a_project_that_qgis_saved_is_not_replaced(qgis, db, cli, tmp_path):
    add_line(db, "d", range(9), range(9))
    cli("qgis", "d", *NO_TILES)
    cli("qgis", "d", *NO_TILES)
    qgis.open_project(tmp_path / "d.qgz")
    qgis.save_project()
    saved = (tmp_path / "d.qgz").read_bytes()
    assert "--overwrite" in cli("qgis", "d", status=1).err
    assert (tmp_path / "d.qgz").read_bytes() == saved
    cli("qgis", "d", "--overwrite")


def test_no_password_reaches_the_project(db, db_url):
    add_line(db, "d", range(9), range(9))
    password = db.driver.info.password or "hunter2"
    with closing(connect(make_conninfo(db_url, password=password, sslpassword="hunter3"))) as session:
        text = zipfile.ZipFile(write_project(session, "d")).read("d.qgs").decode()
    assert db.driver.info.dbname in text
    assert "password" not in text and "hunter" not in text
