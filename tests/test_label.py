from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.readers.reading import saved
from tests.test_importing import everything, labels, track
from trajseg_db.operations.loading.importing import import_tracks
from trajseg_db.readers.intervals import Interval, without_overlaps


@pytest.fixture
def boats(db):
    import_tracks(db, "d", [track(range(8), range(8), name, subject=f"boat {name}") for name in ("007", "b")])
    return db


@pytest.mark.parametrize(
    "text",
    [
        "trajectory,start,end,label\n007,2020-03-20T00:02:00Z,2020-03-20T00:04:00Z,fishing\n",
        "Logbook\n\nVessel;From;To;Activity\nBOAT 007;20.03.2020 00:02;20.03.2020 00:04; fishing \n;;;\n",
        "id,date,start time,end time,label\n7,20/03/2020,00:02,00:04,fishing\n",
        "id,start date,start time,end date,end time,label\n007,2020-03-20,00:02,2020-03-20,00:04,fishing\n",
        "trajectory,started_at,ended_at,label\n007,1584662520,1584662640,fishing\n",
    ],
)
def test_a_logbook_labels_its_intervals_and_otherwise_the_rest_of_those_trajectories(
    cli, boats, tmp_path, text
):
    command = ("label", "d", saved(tmp_path, text), "--otherwise", "steaming")
    cli(*command)
    assert labels(boats) == "ssfffsss........"
    before = everything(boats)
    assert "0 new examples" in cli(*command).out
    assert everything(boats) == before


def test_overlaps_and_unknown_ids_are_reported(cli, boats, tmp_path):
    rows = [
        "b,00:00,00:06,x",
        "b,00:02,00:03,y",
        "b,00:06,00:07,z",
        "nobody,00:00,00:01,x",
        "007,09:00,10:00,x",
    ]
    path = saved(
        tmp_path, "date,id,start,end,label\n" + "".join(f"2020-03-20,{row}\n" for row in rows), "log.csv"
    )
    shown = cli("label", "d", path).out
    assert labels(boats) == "........xxyyxxzz"
    for news in ("(1): log.csv row 2 with log.csv row 3", "(1): nobody", "(1): log.csv row 6"):
        assert news in shown


def test_one_range_and_then_otherwise_alone(cli, boats):
    assert "no examples" in cli("label", "d", "--otherwise", "rest", status=1).err
    times = ("--start", "2020-03-20 01:01", "--end", "2020-03-20 01:02", "--timezone", "+01:00")
    cli("label", "d", "--trajectory", "b", *times, "--label", "walk")
    cli("label", "d", "--otherwise", "rest")
    assert labels(boats) == "........rwwrrrrr"


def test_a_list_of_days_needs_no_label_column(cli, boats, tmp_path):
    cli("label", "d", saved(tmp_path, "id,start,end\nb,2020-03-19,2020-03-20\n"), "--label", "fishing")
    assert labels(boats) == "........ffffffff"
    days = {"id": "007", "start": date(2020, 3, 20), "end": date(2020, 3, 20), "label": "x"}
    pl.DataFrame(days).write_excel(tmp_path / "days.xlsx")
    cli("label", "d", tmp_path / "days.xlsx")
    assert labels(boats) == "xxxxxxxxffffffff"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("b,2020-03-20 00:05,2020-03-20 00:01,x", "row 2: it ends before it starts"),
        ("b,2020-03-20 00:00,2020-03-20 00:01,x\nb,2020-03-20 00:05,soon,x", "row 3: unreadable time"),
        ("b,2020-03-20 00:00,2020-03-20 00:01,", "row 2: no label"),
        ("c,2020-03-20 00:00,2020-03-20 00:01,x", "called 'c'"),
        ("b,2020-03-20 05:00,2020-03-20 06:00,x", "--timezone"),
        ("b,03/04/2020 05:00,03/04/2020 06:00,x", "day-first"),
    ],
)
def test_a_faulty_logbook_is_refused_whole(cli, boats, tmp_path, rows, message):
    assert message in cli("label", "d", saved(tmp_path, f"id,start,end,label\n{rows}\n"), status=1).err
    assert labels(boats) == "." * 16


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 20), st.integers(0, 9), st.sampled_from("xy")), min_size=1, max_size=6)
)
def test_each_instant_goes_to_the_interval_that_started_last(drawn):
    intervals = [Interval(start, start + length, label, None, "") for start, length, label in drawn]
    pieces, overlaps = without_overlaps(intervals)
    for time in range(31):
        covering = sorted((i.start, -i.end, i.label) for i in intervals if i.start <= time <= i.end)
        assert [p.label for p in pieces if p.start <= time <= p.end] == [c[2] for c in covering[-1:]]
    assert all(first.start <= second.start < first.end for first, second in overlaps)
