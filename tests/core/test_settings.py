"""Whatever is typed, a parser gives a usable value or a message."""

import math
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trajseg_db.cli.common import training_options
from trajseg_db.core.settings import duration_s, number, whole_number
from trajseg_db.errors import InputError

quick = settings(max_examples=300, derandomize=True, deadline=None, database=None)
near_misses = st.lists(st.sampled_from([*"0195.:-e=, ٣", "min", "h", "d", "inf", "nan", "9" * 30])).map(
    "".join
)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("15min", 900), (" 1 H 30 m ", 5400), ("0.5s", 0.5), ("00:15:00", 900), ("2 days 01:00:00", 176_400)],
)
def test_durations_as_people_and_postgresql_write_them(text, seconds):
    assert duration_s(text) == seconds


@pytest.mark.parametrize("text", ["", "15", "-5min", "0s", "1,5h", "5 months", "15:00", "1e3s", "min"])
def test_ambiguous_durations_are_refused(text):
    with pytest.raises(InputError):
        duration_s(text)


@quick
@given(st.timedeltas(timedelta(microseconds=1), timedelta(days=9999)))
def test_a_duration_survives_being_written(duration):
    assert duration_s(str(duration).replace(",", "")) == pytest.approx(duration.total_seconds())


@quick
@given(st.text() | near_misses | st.floats() | st.none())
def test_no_value_crashes_a_parser(value):
    for parse in (duration_s, number(0.001), whole_number(1)):
        with suppress(InputError):
            assert 0 < parse(value) < math.inf
    with suppress(InputError):
        assert all(training_options(str(value), None, [str(value)]).features)
