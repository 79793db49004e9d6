"""The refusals of docs/reference/limits.md that the readers' own tests do not cover."""

import numpy as np
import pytest

DEEP = "tables and lists are nested more than 32 levels deep"
SORT = "[actors.a]\nkind = 'sort'\ninput = 'in.csv'\noutput = 'out.csv'\n"

NESTED = {
    "dotted key": "a." * 400_000 + "a = 1",
    "quoted key": '\'a\' . "b\\"".' * 50_000 + "a = 1",
    "key after strings": 'b = ["""x"""", \'\'\'y\\\'\'\', {' + "a." * 400_000 + "a = 1}]",
    "header": "[" + "a." * 400_000 + "a]",
    "lists": "a = " + "[" * 500_000,
    "inline tables": "a = " + ("{" + "a." * 31 + "a = ") * 250 + "1" + "}" * 250,
    "one too many": "a = " + "[" * 31 + "]" * 31,
}


@pytest.mark.parametrize("text", NESTED.values(), ids=NESTED)
def test_nesting_in_a_job_file(troupe, tmp_path, text):
    (tmp_path / "job.toml").write_text(f"{SORT}{text}\n")
    message = troupe("check", "job.toml", status=2).stderr
    assert message.startswith("job.toml:5:")
    assert DEEP in message


def test_what_is_not_too_deep(troupe, tmp_path):
    dots = "x." * 100
    quoted = [f'"\\"{dots}"', f"'{dots}'", f'"""a"{dots}"""', f"'''a'{dots}'''"]
    (tmp_path / "job.toml").write_text(f"{SORT}# {dots}\nby = [{', '.join(quoted)}]\n")
    troupe("check", "job.toml")
    (tmp_path / "job.toml").write_text(f"{SORT}a = " + "[" * 30 + "]" * 30)
    assert "unknown key 'a'" in troupe("check", "job.toml", status=2).stderr


@pytest.mark.parametrize(
    "change", ["a." * 50_000 + "a=1", "a.by=" + "[" * 50_000], ids=["key", "value"]
)
def test_nesting_in_an_override(troupe, tmp_path, change):
    (tmp_path / "job.toml").write_text(SORT)
    assert DEEP in troupe("check", "job.toml", "--set", change, status=2).stderr


def test_long_names_get_no_slow_suggestion(troupe, tmp_path):
    name = "x" * 300_000
    (tmp_path / "job.toml").write_text(
        f"[actors.f]\nkind = 'farm'\n[[actors.f.command]]\nrun = 'true'\nname = '{name}a'\n"
        f"[[actors.f.command]]\nrun = 'true'\nafter = '{name}b'\n"
    )
    assert "no command is named" in troupe("check", "job.toml", status=2).stderr


def test_wildcards_in_an_interaction(troupe):
    line = "1 " + " ".join(f"|{name} x" for name in "abcdefghijklmnopqrstuvwxyz") + "\n"
    message = troupe("train", "-d", "-", "--interactions", ":" * 9, stdin=line, status=2).stderr
    assert "more than 4194304 combinations" in message


def test_threads(troupe, tmp_path):
    (tmp_path / "job.toml").write_text(SORT)
    message = troupe("check", "job.toml", "--set", "runtime.threads=4097", status=2).stderr
    assert "'threads' must be at most 4096" in message


TRAIN = ["train", "in.csv", "--label", "y"]
SORTING = ["sort", "in.csv", "-o", "out.csv"]
TABLES = {
    "row": (TRAIN, "y,a\n1,x\n1," + "x" * (4 << 20) + "\n", "longer than 4 MiB"),
    "header": (TRAIN, "y," + "x" * (512 << 10) + "\n1,2\n", "within the first 512 KiB"),
    "header of a sort": (SORTING, "y," + "x" * (512 << 10) + "\n1,2\n", "within the first 512 KiB"),
    "columns": (
        SORTING,
        "a," * 16_384 + "a\n" + "1\n" * 100_000,
        "at most 16384; choose with --by",
    ),
    "columns without names": (SORTING, "1," * 150_000 + "," * 200_000 + "\n", "has 150000 columns"),
}


@pytest.mark.parametrize(("words", "text", "cause"), TABLES.values(), ids=TABLES)
def test_tables(troupe, tmp_path, words, text, cause):
    (tmp_path / "in.csv").write_text(text)
    message = troupe(*words, status=2).stderr
    assert "in.csv" in message
    assert cause in message


def test_the_widest_table_is_sorted(troupe, tmp_path):
    rows = ["1," * 16_383 + last + "\n" for last in "32"]
    (tmp_path / "in.csv").write_text("".join(rows))
    troupe(*SORTING)
    assert (tmp_path / "out.csv").read_text() == rows[1] + rows[0]


def test_dimensions(troupe, tmp_path):
    with (tmp_path / "in.npy").open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (1,) * 65}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(b"\0")
    assert "more than 64 dimensions" in troupe("sort", "in.npy", "-o", "o.npy", status=2).stderr


@pytest.mark.parametrize(("power", "status"), [(27, 0), (28, 2)])
def test_the_window_of_zstd(troupe, power, status):
    line = b"1 | a\n"
    raw_block = (len(line) << 3 | 1).to_bytes(3, "little") + line
    frame = b"\x28\xb5\x2f\xfd\0" + bytes([(power - 10) << 3]) + raw_block
    message = troupe("train", "-", stdin=frame, status=status).stderr
    assert ("requires too much memory" in message) == (status == 2)


def test_a_chunk_of_a_model(troupe, tmp_path):
    start = b"TROUPEMD\1\0\0\0SETS"
    for size, cause in [(16 << 20, "cut short"), ((16 << 20) + 1, "damaged")]:
        (tmp_path / "model").write_bytes(start + size.to_bytes(4, "little"))
        assert cause in troupe("predict", "-", "-i", "model", "-p", "-", status=2).stderr


def test_combinations_of_a_template(troupe):
    values = ",".join(["v"] * 216)
    lists = [f"--param={name}={values}" for name in "abc"]
    message = troupe("farm", "--template", "true {a} {b} {c}", *lists, status=2).stderr
    assert "over 10000000 combinations" in message


def test_parameters_of_a_search(troupe):
    message = troupe("evolve", "--expr=x[0]", "--dim=100001", "--bounds=0:1", status=2).stderr
    assert "100000" in message
