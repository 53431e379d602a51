"""Labelling on the page, through to the database."""

import shlex
from itertools import pairwise

import numpy as np
import pytest

from tests.report.browser import Report
from tests.tracks import add_examples, add_fixes, add_line, add_simulated, at_minutes
from trajseg_db.core.arrays import run_bounds
from trajseg_db.core.methods import METHODS
from trajseg_db.core.simulation import LABELS, simulate
from trajseg_db.outputs.report import write_report

NASTY = "</script><b>\"=1+1'; --"


@pytest.fixture
def walk(db, report, tmp_path):
    """One fix a minute for 100 minutes, so that a share of the timeline is a time."""
    add_line(db, "walk", range(101), np.arange(101) * 60)
    return report.open(write_report(db, "walk", tmp_path))


def minutes(rows):
    def minute(text):
        return 60 * int(text[11:13]) + int(text[14:16])

    return [(minute(start), minute(end), label) for _, start, end, label in rows]


def asks_before_leaving(report):
    asked = []
    report.page.once("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    report.page.reload()
    report.page.wait_for_selector("body.is-ready")
    return asked == ["beforeunload"]


def test_raw_tracks_labelled_on_the_page_teach_a_model(db, cli, report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    boats = simulate(2, 1000)
    add_simulated(db, "my boats", boats)
    cli("report", "my boats")
    report.open(tmp_path / "my_boats-report.html")
    assert "not yet segmented" in report.text("#overview")[0]
    bounds = run_bounds(boats.label[:1000])
    for first, end in pairwise(bounds):
        report.label((first + 2) / 999, (end - 3) / 999, LABELS[boats.label[first]])
    report.save(tmp_path)

    for command in report.text("#saved pre")[0].splitlines():
        cli(*shlex.split(command)[1:])

    found = db.value(
        "SELECT array_agg(label ORDER BY time) FROM trajseg.labelled_points WHERE trajectory = '1'"
    )
    assert np.mean(np.array(found) == np.array(LABELS)[boats.label[1000:]]) > 0.85
    report.open(tmp_path / "my_boats-report.html")
    assert {row[0] for row in report.rows("Time and distance per label")[1:]} == set(LABELS)
    assert report.page.is_disabled("#save")  # they are stored examples now

    report.label(0.1, 0.2, "drifting")
    report.save(tmp_path)
    for command in report.text("#saved pre")[0].splitlines():
        cli(*shlex.split(command)[1:])
    assert "drifting" in db.value("SELECT labels FROM trajseg.segmentations WHERE is_current")
    assert report.requests == []


@pytest.mark.parametrize(("like", "command"), [("rgrasp", "refresh"), ("spd", "segment")])
def test_the_page_knows_whether_a_new_method_learns(db, cli, report, tmp_path, monkeypatch, like, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(METHODS, "novel", METHODS[like])
    add_simulated(db, "boats", simulate(1, 1000), labelled=np.arange(1000) < 700)
    cli("segment", "boats", "--method", "novel")
    cli("report", "boats")
    report.open(tmp_path / "boats-report.html")
    report.label(0.8, 0.9, "resting")
    report.save(tmp_path)
    assert f"trajseg {command} boats" in report.text("#saved pre")[0].splitlines()


def test_a_clicked_segment_takes_the_correction_and_its_neighbours_do_not(db, cli, report, tmp_path):
    add_line(db, "walk", range(60), np.clip(np.arange(60) - 20, 0, 20) * 500)
    cli("segment", "walk")
    query = "SELECT label, started_at, ended_at FROM trajseg.{} ORDER BY started_at"
    _, move, _ = db.rows(query.format("segments"))
    report.open(write_report(db, "walk", tmp_path))
    report.point_at(0.5)
    report.page.mouse.down()
    report.page.mouse.up()
    report.page.keyboard.press("1")
    cli("label", "walk", report.save(tmp_path))
    assert db.rows(query.format("examples")) == [move | {"label": "stay"}]


def test_suggestions_are_selected_in_turn(db, cli, report, tmp_path):
    add_simulated(db, "boats", simulate(2, 1000))
    cli("suggest", "boats", "--count", 2)
    query = "SELECT trajectory, started_at, ended_at FROM trajseg.{} ORDER BY 1, 2"
    suggested = db.rows(query.format("suggestions"))
    report.open(write_report(db, "boats", tmp_path))
    for label in "ab":
        report.page.click("#suggest")
        report.page.fill("#new-label", label)
        report.page.keyboard.press("Enter")
    cli("label", "boats", report.save(tmp_path))
    assert len(suggested) == 2 and db.rows(query.format("examples")) == suggested


def test_times_come_back_to_the_microsecond(db, cli, report, tmp_path):
    time = -86_400_000_000 + np.arange(11) * 1_234_567  # before 1970
    add_fixes(db, "fast", ["007"] * 11, time, np.arange(11) / 1e5, np.zeros(11))
    report.open(write_report(db, "fast", tmp_path)).label(0.25, 0.75, "run")
    cli("label", "fast", report.save(tmp_path))
    covered = """SELECT array_agg(p.time IN (e.started_at, e.ended_at) ORDER BY p.time)
        FROM trajseg.points p JOIN trajseg.examples e ON p.time BETWEEN e.started_at AND e.ended_at"""
    assert db.value(covered) == [True, False, False, False, True]


def test_later_labels_replace_earlier_ones_and_can_be_undone(walk, tmp_path):
    walk.label(0.095, 0.605, "On foot")
    walk.label(0.405, 0.295, "bus")
    walk.label(0.795, 1.01, " on  FOOT")
    walk.drag(0.895, 0.955)
    walk.page.click("#erase")
    split = [(10, 29, "On foot"), (30, 40, "bus"), (41, 60, "On foot")]
    assert minutes(walk.saved_rows(tmp_path)) == [*split, (80, 89, "On foot"), (96, 100, "On foot")]
    for _ in range(3):
        walk.page.keyboard.press("Control+z")
    assert minutes(walk.saved_rows(tmp_path)) == [(10, 60, "On foot")]
    walk.page.click("#redo")
    assert minutes(walk.saved_rows(tmp_path)) == split


def test_a_zoomed_timeline_labels_the_times_that_it_shows(walk, tmp_path):
    walk.page.click("#zoom-in")
    walk.page.keyboard.press("ArrowRight")  # minutes 37.5 to 87.5
    walk.label(0.1, 0.5, "bus")
    assert minutes(walk.saved_rows(tmp_path)) == [(43, 62, "bus")]


def test_work_survives_a_reload_and_unsaved_work_is_not_left_unawares(walk, tmp_path):
    walk.label(0.095, 0.205, "bus")
    assert asks_before_leaving(walk)
    assert minutes(walk.saved_rows(tmp_path)) == [(10, 20, "bus")]
    assert not asks_before_leaving(walk)
    assert walk.page.is_enabled("#undo")


def test_two_tabs_add_to_the_same_work(walk, tmp_path):
    other = Report(walk.page.context).open(tmp_path / "walk-report.html")
    other.label(0.095, 0.205, "bus")
    walk.page.wait_for_selector("#save:enabled")
    walk.label(0.495, 0.605, "train")
    assert minutes(walk.saved_rows(tmp_path)) == [(10, 20, "bus"), (50, 60, "train")]


def test_only_drafts_that_reached_the_database_leave_the_page(db, cli, walk, tmp_path):
    walk.label(0.095, 0.205, "bus")
    saved = walk.save(tmp_path)
    walk.label(0.495, 0.605, "train")
    cli("label", "walk", saved)
    walk.page.on("dialog", lambda dialog: dialog.accept())
    walk.open(write_report(db, "walk", tmp_path / "later.html"))
    assert minutes(walk.saved_rows(tmp_path)) == [(50, 60, "train")]


def test_an_old_draft_does_not_come_back_over_a_later_correction(db, cli, walk, tmp_path):
    walk.label(0.095, 0.205, "bus")
    cli("label", "walk", walk.save(tmp_path))
    db.rows("UPDATE trajseg.labelled_points SET label = 'tram' WHERE label = 'bus'")
    assert walk.open(write_report(db, "walk", tmp_path)).page.is_disabled("#save")


def test_users_text_is_shown_and_read_back_as_typed(db, cli, report, tmp_path):
    name = f"=a,{NASTY}"
    add_line(db, NASTY, range(101), np.clip(np.arange(101) - 50, 0, 50) * 200, name=name)
    cli("places", NASTY)
    db.rows("UPDATE trajseg.places SET name = %(name)s", name=NASTY)
    add_examples(db, NASTY, [name] * 2, at_minutes([0, 90]), at_minutes([9, 100]), [NASTY, "<!--<script>"])
    cli("segment", NASTY, "--method", "spd")
    report.open(write_report(db, NASTY, tmp_path))
    assert (report.text("h1"), report.page.title()) == ([NASTY], f"{NASTY} · trajseg")
    assert report.text("#track-name") == report.text("#tracks .name") == [name]
    assert {NASTY, "<!--<script>"} < set(report.text("#legend .name"))
    assert report.rows("Places")[1][:2] == [NASTY, name]
    report.point_at(0.05)
    assert f"{NASTY} example" in report.text("#tip")[0]

    typed = ["=1+1", "'=2", "-", "?", "NA", "'t Zand", "naïve; 漁", "__proto__"]
    for index, label in enumerate(typed):
        report.label(0.105 + index / 10, 0.155 + index / 10, label)
    assert not any(cell.startswith(("=", "-")) for row in report.saved_rows(tmp_path) for cell in row)
    cli("label", NASTY, report.save(tmp_path))
    stored = db.value("SELECT array_agg(label ORDER BY started_at) FROM trajseg.examples")
    assert stored == [NASTY, *typed, "<!--<script>"]
    assert shlex.split(report.text("#saved pre")[0])[:3] == ["trajseg", "label", NASTY]
