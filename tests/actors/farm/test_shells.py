"""A farm's shell, the encoding of its commands, and farms that are too large."""

import os

import pytest
from farming import farm

__all__ = ["farm"]

SH_IS_BASH = os.path.realpath("/bin/sh").endswith("bash")
MODULE = {"BASH_FUNC_module%%": "() { echo loaded $2; }"}


@pytest.mark.parametrize("ranks", [None, 3])
def test_processes_that_a_command_leaves_are_reported_once(farm, ranks):
    errors = farm(["sleep 60 &", "sleep 61 &", "true"], ranks=ranks).stderr
    assert errors.count("and they were killed") == 1
    assert "--shell bash" in errors


def test_processes_that_have_ended_are_no_leftovers(farm):
    commands = ["true & exec sleep 0.05", "sleep 0.01 & wait", "echo a | cat"] * 10
    assert farm(commands, "--quiet").stderr == ""


@pytest.mark.parametrize("ranks", [None, 3])
def test_another_shell_runs_every_command(farm, ranks):
    commands = ['sh -c "sleep 0.2; exit 3" &> log.txt', "module load gcc"]
    result = farm(commands, "--shell", "bash", env=MODULE, ranks=ranks, status=1)
    assert "commands.txt:1: exit status 3" in result.stderr
    assert result.stdout == "loaded gcc\n"
    assert "warning" not in result.stderr


def test_a_shell_that_does_not_exist_is_named(farm):
    assert "cannot run the shell './nosh'" in farm(["true"], "--shell=./nosh", status=2).stderr


@pytest.mark.skipif(SH_IS_BASH, reason="this sh keeps exported functions")
@pytest.mark.parametrize("options", ["-e", "+e"])
def test_a_script_that_loses_a_function_is_told_the_cure(farm, tmp_path, options):
    (tmp_path / "job.sh").write_text(f"#!/bin/bash\nset {options}\nmodule load gcc\ntrue\n")
    (tmp_path / "job.sh").chmod(0o755)
    assert "warning" not in farm(["./job.sh"], env=MODULE).stderr
    errors = farm(["./job.sh > out"], env=MODULE, status=None).stderr
    assert "such as 'module'; if a command needs one, give --shell bash" in errors
    farm(["./job.sh > out"], "--shell=bash", env=MODULE)
    assert (tmp_path / "out").read_text() == "loaded gcc\n"


def test_commands_and_values_may_have_another_encoding(troupe, tmp_path):
    (tmp_path / "list").write_bytes("echo 5 €\n".encode("cp1252"))
    assert troupe("farm", "list", "--encoding=windows-1252").stdout == "5 €\n"
    flags = ["--template=echo {v}", "--encoding=windows-1252"]
    assert troupe("farm", *flags, "--param=v=@list").stdout == "echo 5 €\n"
    assert "has no effect" in troupe("farm", *flags, "--param=v=1", status=2).stderr


def test_a_farm_that_is_too_large_is_refused_without_being_built(execute, troupe_binary, tmp_path):
    def refusal(*flags):
        words = [troupe_binary, "farm", *flags, "--threads=1"]
        return execute("prlimit", f"--data={500 << 20}", *words, status=2).stderr

    values = ",".join(map(str, range(3000)))
    template = "--template=echo {a} {b} " + "x" * 300
    assert "over 2 GiB of text" in refusal(template, f"--param=a={values}", f"--param=b={values}")
    (tmp_path / "many").write_text("x\n" * 10_000_001)
    assert "many:10000001: a farm takes at most" in refusal("many")
    os.truncate(tmp_path / "many", (2 << 30) + 1)
    assert "over 2 GiB of text" in refusal("many")
