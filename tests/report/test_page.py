"""What the page shows, against the database."""

import json
import re

import numpy as np

from tests.tracks import add_examples, add_fixes, add_line, add_simulated, at_minutes
from trajseg_db.core.simulation import simulate
from trajseg_db.operations.manage import label_totals
from trajseg_db.outputs.colours import PALETTE
from trajseg_db.outputs.report import contents, sampling, write_report


def test_results_on_the_page_are_those_of_the_commands(db, cli, report, tmp_path):
    boats = simulate(3, 1000)
    add_simulated(db, "boats", boats, labelled=boats.track < 2)
    cli("segment", "boats")
    cli("places", "boats", "--source", "slow")
    (scores,) = json.loads(cli("evaluate", "boats", "--json").out)
    ranking = json.loads(cli("features", "boats", "--json").out)
    report.open(write_report(db, "boats", tmp_path))

    def distance(metres):
        return f"{metres:.0f} m" if metres < 1000 else f"{metres / 1000:,.1f} km"

    def hours(duration):
        return f"{duration.total_seconds() / 3600:.1f} h"

    assert [[row[0], *row[2:]] for row in report.rows("Time and distance per label")[1:]] == [
        [
            total["label"],
            hours(total["duration"]),
            hours(total["corrected_duration"]),
            distance(total["length_m"]),
            str(total["n_segments"]),
        ]
        for total in label_totals(db, "boats")
    ]
    assert report.text(".matrix td small") == [f"{count:,}" for row in scores["confusion"] for count in row]
    assert [row[0] for row in report.rows("Feature ranking")[1:]] == [point["feature"] for point in ranking]
    assert report.page.is_visible(".card:has-text('k-distance') canvas")
    assert report.text("#lane-names span") == ["Segments", "Confidence", "Examples", "Speed"]
    assert report.page.is_hidden("#thinned")


def test_unobserved_time_stands_beside_the_totals(db, cli, report, tmp_path):
    minutes = [*range(-30, 11), *range(190, 221), *range(520, 541)]
    add_line(db, "d", minutes, np.interp(minutes, [210, 220, 520, 540], [0, 5000, 20_000, 30_000]))
    cli("segment", "d", "--set", "radius_m=50", "--set", "min_duration=5min")
    report.open(write_report(db, "d", tmp_path))
    assert [row[-3] for row in report.rows("Time and distance per label")] == ["Unobserved", "3.0 h", "0 s"]
    assert "3.0 h within these times, and 5.0 h in gaps between segments" in report.text(".card p")[0]


def test_map_and_timeline_point_at_the_same_fix(db, report, tmp_path):
    add_line(db, "walk", range(101), np.arange(101) * 120)
    report.open(write_report(db, "walk", tmp_path))
    report.point_at(0.3)
    assert re.fullmatch(r"2024-06-01 00:30:00 UTC · (1.99|2|2.01) m/s", report.text("#tip")[0])
    marker = report.page.locator(".pointed").bounding_box()
    cursor = report.page.locator("#cursor").bounding_box()
    report.point_at(0.9)
    report.page.mouse.move(marker["x"] + marker["width"] / 2, marker["y"] + marker["height"] / 2)
    assert "00:30:00" in report.text("#tip")[0]
    assert report.page.locator("#cursor").bounding_box() == cursor


def test_a_track_across_180_degrees_is_one_line_that_fills_the_map(db, report, tmp_path):
    lon = (np.linspace(179, 181, 41) + 180) % 360 - 180
    add_fixes(db, "ship", ["a"] * 41, at_minutes(10 * np.arange(41)), lon, np.zeros(41))
    add_examples(db, "ship", ["a"] * 2, at_minutes([0, 201]), at_minutes([200, 400]), ["east", "west"])
    report.open(write_report(db, "ship", tmp_path))
    east, west = (report.painted("chosen", colour) for colour in PALETTE[:2])
    assert east[0] < 0.15 and west[-1] > 0.85
    assert abs(east[-1] - 0.5) < 0.01 and abs(west[0] - 0.5) < 0.01


def test_nothing_is_drawn_across_a_gap(db, cli, report, tmp_path):
    minutes = [*range(10), *range(5000, 5010)]
    add_line(db, "walk", minutes, np.array([*range(10), *range(20, 30)]) * 200)
    cli("segment", "walk")
    report.open(write_report(db, "walk", tmp_path))
    drawn = np.array(report.painted("chosen", PALETTE[report.text("#legend .name").index("move")]))
    assert drawn[0] < 0.2 and drawn[-1] > 0.8
    assert not (abs(drawn - 0.5) < 0.1).any()


def test_a_stay_shows_on_the_map_though_it_has_no_length(db, cli, report, tmp_path):
    add_line(db, "walk", range(60), np.array([*range(20), *[20] * 20, *range(21, 41)]) * 500)
    cli("segment", "walk")
    report.open(write_report(db, "walk", tmp_path))
    dot = report.painted("chosen", PALETTE[report.text("#legend .name").index("stay")])
    assert len(dot) >= 7 and abs(np.mean(dot) - 0.5) < 0.01


def test_a_lone_fix_and_no_fix_at_all_give_a_page(db, report, tmp_path):
    add_fixes(db, "odd", ["bad", "lone"], at_minutes([0, 0]), [0, 5], [0, 90], is_invalid=[True, False])
    report.open(write_report(db, "odd", tmp_path))
    assert report.text("#tracks .name") == ["lone"]
    report.label(0.2, 0.8, "here")
    assert report.saved_rows(tmp_path) == [["lone", *["2024-06-01T00:00:00Z"] * 2, "here"]]
    db.rows("SELECT trajseg.create_dataset('empty')")
    report.open(write_report(db, "empty", tmp_path))
    assert report.text("#notice") == ["There are no fixes to show."]


def test_the_page_says_what_it_left_out_and_totals_stay_whole(db, cli, report, tmp_path, monkeypatch):
    add_simulated(db, "boats", simulate(6, 1000))
    cli("segment", "boats")
    whole = report.open(write_report(db, "boats", tmp_path)).rows("Time and distance per label")
    monkeypatch.setattr(contents, "MOST_TRAJECTORIES", 3)
    monkeypatch.setattr(contents, "MOST_INTERVALS", 4)
    monkeypatch.setattr(sampling, "MOST_FIXES", 1000)
    report.open(write_report(db, "boats", tmp_path))
    listed = report.text("#tracks .name")
    count = db.value("SELECT count(*) FROM trajseg.segments WHERE trajectory = ANY (%(names)s)", names=listed)
    left_out = f"Showing 3 of 6 trajectories, 1 fix in 3, 4 of {count} segments (the longest)"
    assert report.page.is_visible("#thinned") and report.text("#thinned") == [left_out]
    assert report.rows("Time and distance per label") == whole

    cli("report", "boats", "--trajectory", "5", "--output", tmp_path / "one.html")
    assert report.open(tmp_path / "one.html").text("#tracks .name") == ["5"]
    assert "1 fix in" not in report.text("#thinned")[0]


def test_every_one_of_many_trajectories_can_be_reached(db, report, tmp_path):
    add_fixes(db, "many", [f"t{i}" for i in range(450)], at_minutes([0] * 450), np.arange(450) / 9, [0] * 450)
    report.open(write_report(db, "many", tmp_path))
    report.page.click("#tracks :text('250 more')")
    assert report.text("#track-name") == ["t200"]
    report.page.fill("#search", "T449")
    report.page.click("#tracks button")
    assert report.text("#track-name") == ["t449"]


def test_online_the_base_map_is_drawn_from_vector_tiles(db, report, tmp_path):
    """The tile server is played by the test, with a tile of water, a road and a town."""
    layers = [
        ("water", "ocean", "POLYGON((0 0, 4096 0, 4096 4096, 0 4096, 0 0))"),
        ("transportation", "primary", "LINESTRING(0 0, 4096 4096)"),
        ("place", "town", "POINT(2000 1000)"),
    ]
    query = """SELECT ST_AsMVT(feature, %(layer)s)
        FROM (SELECT %(shape)s::geometry AS geom, %(kind)s::text AS class, 'Port' AS name) AS feature"""
    tile = b"".join(db.value(query, layer=layer, kind=kind, shape=shape) for layer, kind, shape in layers)
    source = {"tiles": ["https://tiles.openfreemap.org/planet/1/{z}/{x}/{y}.pbf"]}
    report.page.route("**/planet", lambda route: route.fulfill(json=source))
    report.page.route("**/*.pbf", lambda route: route.fulfill(body=tile))
    add_line(db, "walk", range(10), np.arange(10) * 100)
    report.open(write_report(db, "walk", tmp_path))
    assert report.requests == []

    report.page.context.set_offline(False)
    report.page.click("#show-base")
    report.page.wait_for_selector(".leaflet-tile-loaded:first-child")
    assert report.painted("tile", "#e6eef3")
    assert "OpenStreetMap" in report.text(".leaflet-control-attribution")[0]
