"""The man page, the bash completion and kinds.md, which the build makes from declarations."""

import os
import re

import pytest


@pytest.fixture
def flags(troupe):
    """Each command's flags, as its --help shows them."""
    listing = re.split("(?i)subcommands:", troupe("--help").stdout)[1]
    found = {}
    for command in re.findall(r"(?m)^  (\w+)", listing):
        # CLI11's releases space the spellings of a flag differently.
        lines = re.findall(r"(?m)^ {2,12}((?:-[\w-]+,? *)+)", troupe(command, "--help").stdout)
        found[command] = set(re.findall(r"-[\w-]+", " ".join(lines))) - {"-h"}
    assert "--loss_function" in found["train"]
    return found


@pytest.fixture
def press(execute, build):
    """Types a line into an interactive bash, and returns the words that `troupe` then gets."""

    def run(keys):
        typed = f"""source '{build}/manual/troupe.bash'
troupe() {{ printf '%s\\n' "$@"; }}
troupe {keys}
"""
        plain = {"TERM": "xterm", "INPUTRC": os.devnull, "HISTFILE": os.devnull}
        return execute("bash", "--norc", "-i", stdin=typed, env=plain).stdout.splitlines()

    return run


# Readline's key for inserting all completions.
ALL = "\x1b*"


def test_the_reference_of_kinds_is_up_to_date(root, build):
    page = root / "docs/reference/kinds.md"
    assert page.read_text() == (build / "manual/kinds.md").read_text(), (
        "kinds.md is out of date; run: cmake --build build --target update_kinds_page"
    )


def test_the_reference_has_all_that_the_program_lists(troupe, build):
    page = (build / "manual/kinds.md").read_text()
    entries = dict(re.findall(r"(?s)### `(.*?)`(.*?)(?=\n##|$)", page))
    assert list(entries) == re.findall(r"(?m)^ *([a-z.]+)  ", troupe("kinds").stdout)
    for name, entry in entries.items():
        keys = re.findall(r"(?m)^  (\w+)", troupe("kinds", name).stdout)
        assert keys
        assert set(keys) <= set(re.findall(r"`(?:in\.|uses\.)?(\w+)", entry)), name


def test_the_man_page_has_every_flag_and_no_warning(execute, build, flags):
    shown = execute("groff", "-man", "-Tascii", "-ww", "-P-cbou", build / "manual/troupe.1")
    assert shown.stderr == ""
    assert not re.search("@[A-Z_]+@", shown.stdout)
    sections = dict(re.findall(r"(?s)\n   troupe (\w+)(.*?)(?=\n {0,3}\w)", shown.stdout))
    assert list(sections) == list(flags)
    for command, text in sections.items():
        assert flags[command] - {"--help"} <= set(re.findall(r"-[\w-]+", text)), command


def test_commands_and_their_flags_are_completed(press, flags):
    assert set(press(ALL)) == set(flags)
    for command, expected in flags.items():
        assert set(press(f"{command} -{ALL}")[1:]) == expected


@pytest.mark.parametrize(
    ("keys", "last"),
    [
        ("--v\t", "--version"),
        ("evolve --maxi\t", "--maximize"),
        ("train --loss_function h\t", "hinge"),
        ("train --loss_function=h\t", "--loss_function=hinge"),
        ("run --device cu\t", "cuda"),
        ("sort --format n\t", "npy"),
        ("train --format n\t", "n"),
        ("evolve --summary=f\t", "--summary=false"),
        ("kinds learn.h\t", "learn.holdout"),
        ("run my\t", "my job.toml"),
        ("run --quiet my\t", "my job.toml"),
        ("run --threads 2 my\\ j\t", "my job.toml"),
        ("train -d my\t", "my job.toml"),
        ("train --data=my\t", "--data=my job.toml"),
        ("run --checkpoint m\t", "models/"),
        ("run --threads my\t", "my"),
        ("run --set a=my\t", "a=my"),
        ("sort --by a:my\t", "a:my"),
        ("unknown my\t", "my"),
    ],
)
def test_values_are_completed(press, tmp_path, keys, last):
    (tmp_path / "my job.toml").touch()
    (tmp_path / "models").mkdir()
    assert press(keys)[-1] == last
