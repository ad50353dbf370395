import math
from html.parser import HTMLParser

import pytest
from report.frames import SIZES, frame, wrong_if

from nbbench._report.tables.table import html_table, text_table
from nbbench._report.units import quantity


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (1.5e-6, "s", "1.50 µs"),
        (999.7e-6, "s", "1.00 ms"),
        (8.5e-7, "s", "850 ns"),
        (1234.0, "s", "1,230 s"),
        (2.1e12, "B/s", "2.10 TB/s"),
        (0.873, "%", "87.3%"),
        (math.nan, "s", ""),
    ],
)
def test_quantities_have_three_digits(value, unit, text):
    assert quantity(value, unit) == text


def test_the_table_leads_with_time_speed_up_and_throughput():
    heading, _, naive, tiled = (line.split() for line in text_table(frame(n=[2**20])).splitlines())
    assert heading[:6] == ["n", "Variant", "Time", "±", "Speed-up", "Bandwidth"]
    assert naive[:6] == ["2²⁰", "naive", "11.5", "µs", "1.0%", "baseline"]
    assert tiled[1:7] == ["tiled", "9.19", "µs", "1.0%", "1.25×", "▲"]


def test_emulation_is_labelled_and_names_no_winner():
    for table in (text_table, html_table):
        text = table(frame(n=SIZES).assign(backend="cpu"))
        assert "CPU emulation" in text
        assert "▲" not in text


def test_warnings_stand_beside_their_row():
    df = frame(["a"]).assign(spill_bytes=48.0, message="throttled", stop_reason="timeout", time_high_s=1.0)
    assert text_table(df).endswith("spills 48 B; noisy; throttled")


def test_failures_are_grouped_by_cause():
    def change(row):
        if row["variant"] == "c":
            return {"status": "error", "message": f"out of memory for {row['n']:,} bytes", "time_s": math.nan}
        return wrong_if("b")(row)

    text = text_table(frame("abc", change, n=SIZES))
    assert text.count("out of memory") == text.count("y differs") == 1
    assert "error: c, 9 rows, first at n = 2¹⁶" in text
    assert "×" not in text


def test_a_long_table_loses_its_middle():
    df = frame(n=list(range(1, 501)))
    assert len(text_table(df).splitlines()) == 63
    assert "940 more rows" in html_table(df)


def test_a_hidden_baseline_still_sets_the_speed_up():
    html = html_table(frame(), hidden=["naive"])
    assert "1.25×" in html
    assert "naive" not in html


def test_users_text_stays_text():
    nasty = "<i>x</i> $a_$"
    df = frame([nasty, "b"], lambda row: row["variant"] == "b" and {"status": "wrong"}, mode=[nasty])
    page = Page(html_table(df.assign(message=nasty, summary_note=nasty), styled=False))
    assert "i" not in page.tags
    assert "".join(page.pieces).count(nasty) == 7
    assert all(piece.count("$") < 2 for piece in page.pieces)


def test_several_devices_get_a_column():
    df = frame(["a"], lambda row: {"device_id": row["n"]}, n=[0, 1])
    assert "Test card #1" in text_table(df)


def test_an_empty_frame_says_so():
    assert text_table(frame(n=SIZES).iloc[:0]) == "No rows yet."


def test_doubtful_row_has_no_arrow_and_shows_its_reason():
    doubt = {"check": "weak", "message": "A constant would be as close."}
    table = text_table(frame(change=lambda row: row["variant"] == "tiled" and doubt, n=[2**24]))
    assert "▲" not in table
    assert all(words in table for words in ("1.25× ?", "weak", doubt["message"]))


def test_speed_up_says_how_much_larger_the_error_is():
    errors = {"naive": 1e-7, "tiled": 6e-6, "twin": 9e-7}
    table = text_table(frame(errors, lambda row: {"check_error": errors[row["variant"]]}, n=[2**24]))
    assert "1.25× ▲, with 60× the error" in table
    assert table.count("the error") == 1
    assert "6.0e-06" in table
