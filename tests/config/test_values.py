import re
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filebell.config import dated
from filebell.config.address import parse_url
from filebell.config.values import parse_age, parse_duration, parse_list, parse_size
from filebell.errors import UsageError

HOUR, DAY = 3600, 86400


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        "500ms": 0.5, "90s": 90, "10m": 600, "2h30m": 9000, "1d": DAY, "10 minutes": 600,
        "45": 45, " 1.5 H ": 5400, "1 hour 5 Min": 3900, "0": 0, 2.5: 2.5, timedelta(hours=1): HOUR,
    }.items(),
)  # fmt: skip
def test_durations_and_ages(text, seconds):
    assert parse_duration(text) == parse_age(text) == seconds


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        "2Y10M3D5H": (2 * 365 + 303) * DAY + 5 * HOUR,
        "2y10m3d5h": (2 * 365 + 303) * DAY + 5 * HOUR,
        "2H10Min": 2 * HOUR + 600,
        "1Y6M": (365 + 180) * DAY,
        "1M10Min": 30 * DAY + 600,
        "3 months": 90 * DAY,
    }.items(),
)
def test_ages_in_which_m_is_months(text, seconds):
    assert parse_age(text) == seconds


@pytest.mark.parametrize(
    ("parse", "text"), [(parse_age, "10M"), (parse_age, "2H10M"), (parse_duration, "10M")]
)
def test_an_m_that_could_be_either_is_refused(parse, text):
    with pytest.raises(UsageError, match=r"ambiguous.*Min"):
        parse(text)


@pytest.mark.parametrize(
    "text", ["", "soon", "-1", "1x", "1,5s", "1s1s", "nan", "1e99", "9" * 50, "1h30", True, -1]
)
def test_bad_durations_name_the_value_and_the_forms(text):
    with pytest.raises(UsageError, match=r"is not a duration.*500ms"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "size"),
    {"10": 10, "10B": 10, "5KB": 5120, "5k": 5120, "1.5 MB": 1572864, "2gib": 2**31, 7: 7}.items(),
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "big", "-1", "5 XB", "1,5MB", "9" * 30])
def test_bad_sizes(text):
    with pytest.raises(UsageError, match=r"is not a size.*5KB"):
        parse_size(text)


def test_a_large_size_is_exact():
    assert parse_size("9007199254740993") == 2**53 + 1


@pytest.mark.parametrize("login", ["m\udcffe", "me:100%ab", "me:\udcff"])
def test_a_login_that_is_not_text_is_refused_and_not_quoted(login):
    with pytest.raises(UsageError, match=r"^the URL's user or password is not UTF-8.*%25.$"):
        parse_url(f"sftp://{login}@host/in")


def test_a_date_in_a_name_that_is_not_text():
    template = "done/{date:\udcff%Y%\udcfe}"
    assert dated.fill(template, 1_800_000_000, "UTC") == "done/\udcff2027%\udcfe"
    assert re.fullmatch(dated.pattern(template), "done/\udcff2027%\udcfe")


def test_lists():
    assert parse_list("*.csv, *.xml,") == parse_list(["*.csv", "*.xml"]) == ("*.csv", "*.xml")
    assert parse_list("a{1,2}", commas=False) == ("a{1,2}",)


@given(st.text("0123456789. mMhHdDyYsinkKB-٣", max_size=12))
def test_any_text_is_a_value_or_a_clear_error(text):
    for parse in (parse_duration, parse_age, parse_size):
        try:
            value = parse(text)
        except UsageError:
            continue
        assert value >= 0
