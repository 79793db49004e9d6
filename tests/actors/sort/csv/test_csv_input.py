"""Tables as people save them, and tables with mistakes."""

import os
import subprocess

import numpy as np
import pytest


@pytest.fixture
def sort(troupe, tmp_path):
    """Sorts the text, and returns the output and the messages."""

    def run(text, *flags, command="sort", name="in.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        done = troupe(command, name, "-o", "out.csv", *flags, **options)
        output = tmp_path / "out.csv"
        return output.read_bytes().decode() if output.exists() else None, done.stderr

    return run


# Each has the flags, the input, the output and a part of the warning.
SAVED = {
    "one column": ("", "n\n10\n\n9\n", "n\n9\n10\n\n", ""),
    "all columns": ("", "a,b\nx,10\nx,9\nw,11\n", "a,b\nw,11\nx,9\nx,10\n", ""),
    "no header": ("--by 2", "\ufeffa,10\nb,9", "\ufeffb,9\na,10\n", ""),
    "no header, a gap": ("--by 3", "1,,3\n4,5,2\n7,8,1\n", "7,8,1\n4,5,2\n1,,3\n", ""),
    "only text": ("--by 1", "z,y\nb,c\na,d\n", "z,y\na,d\nb,c\n", "in.csv:1: this row is taken"),
    "only text, no header": ("--header 0", "z\nb\n", "b\nz\n", ""),
    "years": ("--by 2021", "c,2020,2021\nx,1,9\ny,2,3\n", "c,2020,2021\ny,2,3\nx,1,9\n", ""),
    "titles": ("--by b", "Sales\n\na;b\nx;2\ny;1\n", "Sales\n\na;b\ny;1\nx;2\n", "in.csv:3: "),
    "empty rows": (
        "--by b --descending",
        "a,b\n,\nx,1\n\ny,2\n",
        "a,b\ny,2\nx,1\n,\n\n",
        "in.csv:2: this empty row counts as a row, and comes last (and 1 more)",
    ),
    "ragged": (
        "--by b",
        "a,b\nx\ny,2,z\nw,1,\n",
        "a,b\nw,1,\ny,2,z\nx\n",
        "in.csv:2: this row does not have the table's 2 cells",
    ),
    "totals": (
        "--by c --descending",
        "a,b,c\nx,u,1\ny,v,2\n,TOTAL:,3\n",
        "a,b,c\n,TOTAL:,3\ny,v,2\nx,u,1\n",
        "in.csv:4: this row seems to hold totals",
    ),
    "a firm named Total": ("--by b", "a,b\nTotal,2\nx,1\n", "a,b\nx,1\nTotal,2\n", ""),
    "amounts": (
        "--by b",
        "a;b\nx;1.200,5\ny;3,5 €\nz;(4)\n",
        "a;b\nz;(4)\ny;3,5 €\nx;1.200,5\n",
        "",
    ),
    "one column with commas": ("", "n\n1,5\n1,25\n", "n\n1,25\n1,5\n", ""),
    "list with a comma": ("", "n\nd\nb, c\na\n", "n\na\nb, c\nd\n", "in.csv:3: this row does not"),
    "forced text": ("--by n:text:desc", "n\n10\n9\n", "n\n9\n10\n", ""),
    "mostly text": ("--by n", "n\nb\n10\na\n9\nc\n", "n\n10\n9\na\nb\nc\n", ""),
    "colon in a name": ("--by a:text", "a,a:text\n1,10\n2,9\n", "a,a:text\n2,9\n1,10\n", ""),
    "equal names": ("--by 2", "a,a\n1,2\n2,1\n", "a,a\n2,1\n1,2\n", ""),
    "carriage returns": ("--by b", 'a,b\r"x\ny",2\rz,1', 'a,b\rz,1\r"x\ny",2\r', ""),
    "header alone": ("--by b", "a,b", "a,b\n", ""),
    "empty file": ("--by b", "", "", ""),
}


@pytest.mark.parametrize(("flags", "text", "wanted", "warning"), SAVED.values(), ids=SAVED)
def test_tables_as_saved(sort, flags, text, wanted, warning):
    output, messages = sort(text, *flags.split())
    assert output == wanted
    assert warning in messages if warning else "in.csv:" not in messages


REFUSED = {
    "unknown column": ("--by prize", "a,price\nx,1\n", "no column 'prize'; did you mean 'price'?"),
    "column too far": ("--by 3", "a,b\nx,1\n", "no column '3'; the columns are 'a', 'b'"),
    "unknown suffix": ("--by b:dsc", "a,b\nx,1\n", "':dsc' cannot follow a column"),
    "list of columns": ("--by b,a", "a,b\nx,1\n", "give each column its own --by"),
    "equal names": ("--by a", "a,a\n1,2\n", "several columns are named 'a'"),
    "mostly missing": ("--by n", "n\nNA\nNA\n1\nx\n", "in.csv:5:1: 'x' is not a number"),
    "forced number": ("--by a:number", "a,b\nx,1\n", "in.csv:2:1: 'x' is not a number"),
    "two readings": ("--by b", "a;b\nx;1,234\n", "in.csv:2:3: '1,234' may have a decimal mark"),
    "open quote": ("--by b", 'a,b\nx,1\n"y,2\nz,3\n', "in.csv:3:1: this quote is not closed"),
    "header in doubt": ("--by 2", "a,b,7\nx,1,2\ny,3,4\n", "say --header 0"),
    "workbook": ("--by 1", b"PK\x03\x04 and so on", "save it as CSV"),
}


@pytest.mark.parametrize(("flags", "text", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals(sort, flags, text, message):
    output, messages = sort(text, *flags.split(), status=2)
    assert output is None
    assert message in messages


@pytest.mark.parametrize(("ranks", "command"), [(1, "sort"), (3, "topk"), (4, "sort")])
def test_the_first_bad_cell_is_reported_once(sort, ranks, command):
    rows = [f'"two\nlines",{number}\n' for number in range(60_000)]
    for index in (40_000, 44_000, 59_999):
        rows[index] = f'"two\nlines",x{index}\n'
    flags = ["--by", "n", *(["-k", 3] if command == "topk" else [])]
    output, messages = sort(
        "note,n\n" + "".join(rows), *flags, command=command, ranks=ranks, status=2
    )
    assert output is None
    assert "in.csv:80003:8: 'x40000' is not a number" in messages
    assert messages.count("--by n:text") == 1


@pytest.mark.parametrize(("ranks", "command"), [(None, "sort"), (3, "topk")])
@pytest.mark.parametrize(("start", "cause"), [("", "longer than 4 MiB"), ('"', "not closed")])
def test_a_row_without_an_end(sort, ranks, command, start, cause):
    text = f"n,a\n1,x\n{start}" + ("2,y\n" if start else "long") * 5_000_000
    flags = ["--by", "n", *(["-k", 1] if command == "topk" else [])]
    _, messages = sort(text, *flags, command=command, ranks=ranks, status=2)
    assert "in.csv:3:1: " in messages
    assert cause in messages


def test_totals_above_empty_rows_get_one_warning_on_several_ranks(sort):
    text = "a,b\n" + "x,1\n" * 20 + "Sum,20\n" + ",\n" * 60
    _, messages = sort(text, "--by", "b", "-k", 1, command="topk", ranks=3)
    assert messages.count("in.csv:22: this row seems to hold totals") == 1


def test_a_huge_row_is_not_read_again_for_each_piece_of_it(troupe, tmp_path):
    """That would be a terabyte of reading."""
    with (tmp_path / "in.csv").open("w") as file:
        file.write("n,a\n" + "1,some text\n" * 50_000)
        file.truncate(2**29)
    done = troupe("topk", "in.csv", "-k", 1, "--by", "n", ranks=2, status=2)
    assert "in.csv:50002:1: the row is longer than 4 MiB" in done.stderr


def test_utf_16_becomes_utf_8(sort):
    output, _ = sort("a\tb\r\né,1\t2\r\nx,3\t1\r\n".encode("utf-16"), "--by", "b", name="in.tsv")
    assert output == "\ufeffa\tb\r\nx,3\t1\r\né,1\t2\r\n"


def test_standard_input_and_output(troupe):
    done = troupe("topk", "-", "-k", 2, "--by", "b", stdin="a,b\nx,1\ny,3\nz,3\n", ranks=2)
    assert done.stdout == "a,b\ny,3\nz,3\n"


def test_onto_itself(troupe, tmp_path):
    (tmp_path / "in.csv").write_text("n\n3\n1\n2\n")
    troupe("sort", "in.csv", "-o", "in.csv", ranks=2)
    assert (tmp_path / "in.csv").read_text() == "n\n1\n2\n3\n"


def test_plain_text_gets_no_packed_name(troupe):
    done = troupe("sort", "-", "-o", "out.csv.gz", stdin="n\n1\n", status=2)
    assert "written unpacked" in done.stderr


def test_limits_of_k(sort, tmp_path):
    text = "a,b\nx,1\ny,2\n"
    assert "--by" in sort(text, "-k", 1, command="topk", status=2)[1]
    assert sort(text, "-k", 3, "--by", "b", command="topk")[0] == "a,b\ny,2\nx,1\n"
    assert sort(text, "-k", 0, "--by", "b", "--indices", "i.npy", command="topk")[0] == "a,b\n"
    assert np.load(tmp_path / "i.npy").shape == (0,)


def test_top_k_needs_memory_only_for_its_winners(sort):
    text = "n,a\n" + "1,some text to make it wide\n2,some text to make it wide\n" * 600_000
    flags = ["--by", "n", "--memory", "64M", "--threads", 2]
    output, messages = sort(text, *flags, "-k", 10**6, command="topk", status=2)
    assert output is None
    assert "MiB" in messages
    assert sort(text, *flags, "-k", 1, command="topk")[0] == "n,a\n2,some text to make it wide\n"


def test_a_file_that_changes_fails_the_run(troupe_binary, tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("n,a\n" + "1,some text to make it wide\n" * 600_000)
    command = [troupe_binary, "sort", path, "--by", "n", "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # The full pipe holds the run until the file has been touched.
        process.stdout.peek(1)
        os.utime(path, (1, 1))
        _, messages = process.communicate(timeout=60)
    assert process.returncode == 2
    assert b"the file changed" in messages
