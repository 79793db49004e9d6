"""Tables are ordered by what their cells mean, or the run says that they are not."""

import csv
import io
import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest


@pytest.fixture(params=[None, 3], ids=["alone", "3 ranks"])
def order(request, troupe, tmp_path):
    """Sorts a text, and adds the first cells of the rows after the first to the result."""

    def run(text, *flags, name="t.csv", command=("sort", "-o", "-"), **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        result = troupe(*command, name, *flags, "--quiet", ranks=request.param, **options)
        result.firsts = "".join(line[:1] for line in result.stdout.splitlines()[1:])
        return result

    return run


def column(*cells):
    """A table whose rows are named a, b, c and so on."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [("row", "v"), *zip("abcdefgh", cells, strict=False)]
    )
    return text.getvalue()


FORMATS = [
    "%Y-%m-%d",
    "%Y/%m/%d %H:%M",
    "%Y-%m-%dT%H:%M:%S.%f%z",
    "%d/%m/%Y",
    "%-m/%-d/%Y %-I:%M:%S %p",
    "%d.%m.%Y %H:%M:%S",
    "%b %-d, %Y",
    "%-d %B %Y",
    "%d-%b-%Y",
    "%B %Y",
    "%a, %d %b %Y %H:%M:%S %z",
    "%d/%b/%Y:%H:%M:%S %z",
    "%-H:%M",
    "%-I:%M %p",
    "%-H:%M:%S.%f",
]


@pytest.mark.parametrize("spelling", FORMATS)
def test_dates_and_times_go_by_time(troupe, spelling):
    chance = random.Random(spelling)
    start = datetime(1950, 1, 1, tzinfo=UTC)
    moments = [start + timedelta(seconds=chance.uniform(0, 3e9)) for _ in range(300)]
    zones = [timezone(timedelta(minutes=30 * chance.randrange(-20, 20))) for _ in moments]
    cells = [
        each.astimezone(zone).strftime(spelling) for each, zone in zip(moments, zones, strict=True)
    ]
    text = "n\twhen\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells))
    for suffix, reverse in (("", False), (":desc", True)):
        result = troupe("sort", "-", "--by", f"when{suffix}", "-o", "-", "--quiet", stdin=text)
        expected = sorted(
            range(len(cells)),
            key=lambda n: datetime.strptime(cells[n], spelling.replace("%-", "%")),
            reverse=reverse,
        )
        assert [int(line.split("\t")[0]) for line in result.stdout.splitlines()[1:]] == expected
        assert result.stderr == ""


def test_two_readings_of_dates_are_both_named(order):
    table = column("02/01/2025", "01/03/2025", "03/02/2025")
    errors = order(table, "--by=v", status=2).stderr
    assert "--by v:date=%d/%m/%Y or --by v:date=%m/%d/%Y" in errors
    assert order(table, "--by=v:date=%d/%m/%Y").firsts == "acb"
    assert order(table, "--by=v:date=%m/%d/%Y:desc").firsts == "cab"


def test_a_format_may_hold_colons_and_any_text(order):
    table = column("week 9:05 of 2024", "week 10:00 of 2023", "week 8:59 of 2024")
    assert order(table, "--by=v:date=week %H:%M of %Y").firsts == "bca"


def test_cells_that_are_no_dates_come_last_unless_dates_were_asked_for(order):
    table = column("soon", "25/03/2024", "NA", "13/11/2023", "14/11/2023")
    for flag, expected in (("--by=v", "debac"), ("--by=v:desc", "bedac")):
        result = order(table, flag)
        assert result.firsts == expected
        assert "t.csv:2: this cell is no date" in result.stderr
    assert "t.csv:2:3: 'soon' is not a date" in order(table, "--by=v:date", status=2).stderr


@pytest.mark.parametrize(
    "cells",
    [
        ("100.00 USD", "9.50 USD", "25.00 USD"),
        ("1.2.10", "1.10.2", "1.9.3"),
        ("25/03/2024", "2024-01-02", "26/03/2024"),
        ("run-100", "run-9", "run-25"),
    ],
)
def test_digits_that_are_sorted_as_text_get_a_warning(order, cells):
    result = order(column(*cells), "--by=v")
    assert "column 'v' is sorted as text" in result.stderr
    confirmed = order(column(*cells), "--by=v:text")
    assert (confirmed.stdout, confirmed.stderr) == (result.stdout, "")


@pytest.mark.parametrize(
    "cells",
    [
        ("100.00 USD", "9.50 USD", "25.00 USD"),
        ("EUR -1,5", "EUR -20,5", "EUR -3,5"),
        ("run-100", "run-9", "run-25"),
        ("1.5 m2", ".25 m2", "1 m2"),
    ],
)
def test_text_that_all_numbers_share_is_skipped(order, cells):
    assert order(column(*cells), "--by=v:number").firsts == "bca"


def test_units_that_differ_are_not_skipped(order):
    assert (
        "'5 kg' is not a number" in order(column("5 kg", "9 g"), "--by=v:number", status=2).stderr
    )


def test_missing_values_come_last_and_are_counted(order):
    table = column("10", "NA", "nan", "9", "", "100", "#N/A")
    for flag, expected in (("--by=v", "dafbceg"), ("--by=v:desc", "fadbceg")):
        result = order(table, flag)
        assert result.firsts == expected
        assert result.stderr.count("\n") == 1
        assert "t.csv:3: 4 cells" in result.stderr
    assert order(table, "--by=v", "-k2", command=["topk"]).firsts == "fa"


def test_a_k_beyond_the_table_gives_all_rows(order, tmp_path):
    result = order(column("1", "3", "2"), "--by=v", "-k9", "--indices=i.npy", command=["topk"])
    assert result.firsts == "bca"
    assert "only 3 items, and k is 9" in result.stderr
    assert np.load(tmp_path / "i.npy").tolist() == [1, 2, 0]


def test_the_encoding_flag_decides(order):
    prices = "row;v\na;100,00 €\nb;9,50 €\nc;25,00 €\n".encode("cp1252")
    assert "--encoding" in order(prices, "--by=v", status=2).stderr
    assert order(prices, "--by=v", "--encoding=windows-1252").firsts == "bca"
    # These letters are also the mark of UTF-16.
    marked = order("ÿþrow,v\na,2\nb,1\n".encode("cp1252"), "--by=v", "--encoding=windows-1252")
    assert marked.stdout == "ÿþrow,v\nb,1\na,2\n"


def test_bytes_that_are_no_utf8_are_noticed_anywhere_in_a_key(order):
    table = b"town,n\n" + b"Bern,1\n" * 100_000 + b"Z\xfcrich,2\n"
    errors = order(table, "--by=town").stderr
    assert "t.csv:100002: " in errors
    assert "--encoding" in errors
    assert order(table, "--by=n").stderr == ""


def test_a_header_may_lack_the_cell_above_row_names(order):
    table = "height\tmass\nx\t30\t2\ny\t10\t3\nz\t20\t1\n"
    assert order(table, "--by=mass", name="t.tsv").firsts == "zxy"


def test_the_header_of_a_frame_without_names_is_not_sorted_silently(order):
    table = ",0,1\n0,5.5,3\n1,-2.5,4\n2,1.5,1\n"
    assert "--header" in order(table, "--by=2", status=2).stderr
    assert order(table, "--by=2", "--header=1").firsts == "120"
    assert "--header" in order("0,1,2\n5.5,3,1\n-2.5,4,1\n", "--by=1").stderr


def test_numbers_between_blanks_are_no_text(order):
    table = "1.0e+01 2.0e+00\n9.0e+00 1.0e+00\n-3.0e+00 5.0e+00\n"
    assert "--delimiter" in order(table, "--by=1", name="t.txt", status=2).stderr
    assert order(table, "--by=1", "--delimiter= ", name="t.txt").stdout.split()[::2] == [
        "-3.0e+00",
        "9.0e+00",
        "1.0e+01",
    ]


def test_quotes_can_be_plain_characters(order):
    rows = [f'"{n} inch\t{n * 7919 % 50_000}\n' for n in range(50_000)]
    table = "part\tcount\n" + "".join(rows)
    assert "--quote none" in order(table, "--by=count", name="t.tsv", status=2).stderr
    result = order(table, "--by=count", "--quote=none", name="t.tsv")
    assert result.stdout.splitlines(True)[1:] == sorted(rows, key=lambda row: int(row.split()[2]))


def test_only_the_header_can_make_a_suffix_part_of_a_name(order):
    assert order("note,v\nv:desc,1\nother,2\n", "--by=v:desc").firsts == "ov"
    assert order("note,v,v:desc\na,1,2\nb,0,1\n", "--by=v:desc").firsts == "ba"


@pytest.mark.parametrize("ranks", [None, 3])
def test_an_output_has_the_format_that_its_name_says(troupe, tmp_path, ranks):
    np.save(tmp_path / "a.npy", np.float32([[3, 1, 2], [4, 6, 5], [9, 8, 7]]))
    for name, sign in (("top.csv", ","), ("top.tsv", "\t")):
        troupe("topk", "a.npy", "-k1", "-o", name, ranks=ranks)
        expected = "row,index,value\n0,0,3\n1,1,6\n2,0,9\n".replace(",", sign)
        assert (tmp_path / name).read_text() == expected
    assert "own format" in troupe("sort", "a.npy", "-o", "s.csv", status=2).stderr
    assert ".npy" in troupe("sort", "top.csv", "-o", "s.npy", status=2).stderr
