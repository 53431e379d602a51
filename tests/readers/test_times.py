from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trajseg_db.errors import InputError
from trajseg_db.readers.cells.times import TimeReader, kind_of

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
QUICK = settings(max_examples=150, deadline=None, derandomize=True)


def read(*texts, time_format=None, zone=None):
    times = TimeReader(time_format, zone).read(pl.Series(texts, dtype=pl.String))["time"]
    return [None if time is None else EPOCH + timedelta(microseconds=time) for time in times]


@pytest.mark.parametrize(
    "text",
    [
        "2021-03-20T14:05:00Z",
        "2021-03-20 14:05",
        "2021-03-20 15:05:00+01",
        "2021-03-20T08:35:00.000-0530",
        "2021-03-20 14:05:00 UTC",
        "2021-03-20 15:05:00 CET",
        "2021/3/20 14:05:00,000",
        "20.03.2021 14.05.00",
        "3/20/21 2:05 PM",
        "14:05:00 20-Mar-2021",
        "20-MAR-21 14:05",
        "March 20th, 2021 at 2:05 p.m.",
        "Sat, 20 Mar 2021 16:05:00 GMT+2",
        "Sat Mar 20 14:05:00 2021",
        "Sat Mar 20 2021 15:05:00 GMT+0100 (Central European Standard Time)",
        "20/03/2021 14h05",
        "2021年3月20日 14:05",
        "20210320T140500Z",
        "20210320140500",
        "202103201405",
        "1616249100",
        "1616249100.0",
        "1616249100000",
        "1616249100000000",
        "1616249100000000999",
    ],
)
def test_every_spelling_is_the_same_instant(text):
    assert read(text) == [datetime(2021, 3, 20, 14, 5, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("text", "time_format"),
    [("44275.586805555555", "excel"), ("20/03/21 14:05", "day-first"), ("2021 079 14h05", "%Y %j %Hh%M")],
)
def test_a_given_format_settles_the_rest(text, time_format):
    assert read(text, time_format=time_format) == [datetime(2021, 3, 20, 14, 5, tzinfo=UTC)]


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    with pytest.raises(InputError, match="swapped day and month"):
        read("2024-11-04 10:00:00", "2024-12-04 10:00:00", "13/04/2024 10:00")
    assert all(read("2024-04-12 10:00:00", "2024-04-14 10:00:00", "13/04/2024 10:00"))
    assert all(read("2024-04-12 10:00:00", "13/04/2024 10:00", time_format="day-first"))


def test_a_zone_applies_only_to_times_without_one():
    assert len({*read("2021-07-01 14:00:00", "2021-07-01 12:00:00Z", zone="europe/paris")}) == 1
    assert read("2021-07-01 14:00", zone="UTC+2") == read("1625140800", zone="Asia/Tokyo")


def test_the_repeated_hour_is_settled_by_row_order_or_not_at_all():
    local = [f"2018-10-28 {clock}" for clock in ("01:50", "02:20", "02:50", "02:20", "02:50", "03:20")]
    start = datetime(2018, 10, 27, 23, 50, tzinfo=UTC)
    assert read(*local, zone="Europe/Paris") == [start + timedelta(minutes=30 * i) for i in range(6)]
    assert read(*local[::-1], zone="Europe/Paris")[1:5] == [None] * 4
    assert read("2018-10-28 02:30", "2018-03-25 02:30", zone="Europe/Paris") == [None, None]


DATES = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%a %d %b %Y"]
CLOCKS = ["%H:%M:%S.%f", "%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%H:%M:%S%z", "%H:%M:%S.%f %z"]
INSTANTS = st.datetimes(datetime(1700, 1, 1), datetime(2150, 1, 1))


@QUICK
@given(
    st.lists(INSTANTS, min_size=1, max_size=5),
    st.sampled_from(DATES),
    st.sampled_from(CLOCKS),
    st.integers(-48, 56),
)
def test_times_read_as_strptime_reads_them_or_are_refused_as_ambiguous(times, date, clock, quarters):
    pattern, zone = f"{date} {clock}", timezone(timedelta(minutes=15 * quarters))
    texts = [time.replace(tzinfo=zone).strftime(pattern) for time in times]
    expected = [datetime.strptime(text, pattern) for text in texts]
    is_ambiguous = date[1] in "dm" and "%m" in date and all(time.day <= 12 for time in times)
    if is_ambiguous and any(time.day != time.month for time in times):
        with pytest.raises(InputError, match="day-first"):
            read(*texts)
    else:
        assert read(*texts) == [time.replace(tzinfo=time.tzinfo or UTC) for time in expected]


@QUICK
@given(
    st.datetimes(datetime(1980, 1, 1), datetime(2035, 1, 1)),
    st.sampled_from(["America/St_Johns", "Europe/London"]),
)
def test_local_times_agree_with_zoneinfo(time, zone):
    early, late = (time.replace(tzinfo=ZoneInfo(zone), fold=fold).astimezone(UTC) for fold in (0, 1))
    assert read(time.isoformat(), zone=zone) == [early if early == late else None]


PIECES = ["2021-03-20", "20/03/2021", "2021-03-20T14:05:00", "14:05", "24:00", ":60", "99", "1e400", "9" * 25]
PIECES += [*" TZ+-.,:/0", "pm", "Mar", "utc", "٣", "²", "%", "\n", "inf", "00", "1616249100"]
GARBLED = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=6).map("".join)


@QUICK
@given(
    st.lists(GARBLED, min_size=1, max_size=4),
    st.sampled_from([None, None, "epoch", "excel", "%Y%", "%d %Z", "%s"]),
)
def test_garbled_times_are_rejected_or_refused_but_never_crash(texts, time_format):
    assert kind_of(pl.Series(texts)) in (None, "instant", "date", "clock", "number")
    with suppress(InputError):
        result = TimeReader(time_format, "Europe/Paris").read(pl.Series(texts))
        assert (result["time"].is_null() == result["fault"].is_not_null()).all()


@pytest.mark.parametrize("time_format", ["day-first", "%d/%m/%y %H:%M"])
def test_a_year_of_two_digits_is_not_in_the_future(time_format):
    cells = pl.Series([f"20/03/{year} 10:00" for year in ("65", "99", "00", "24")])
    times = TimeReader(time_format, None).read(cells)["time"]
    assert times.cast(pl.Datetime("us")).dt.year().to_list() == [1965, 1999, 2000, 2024]
