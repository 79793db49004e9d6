"""Troupe inside a host program that has its own ideas about MPI. probe.cpp plays the host."""

import re
from pathlib import Path

import pytest
from conftest import IS_MPICH

# What an MPI other than Open MPI gets after a plain MPI_Init.
NO_THREADS = "MPI_THREAD_SINGLE; call MPI_Init_thread with MPI_THREAD_FUNNELED"
THREAD_LEVELS = ["funneled", "serialized", "multiple"]

PLUGIN_JOB = """
[job]
plugins = ["{plugin}"]

[actors.writers]
kind = "writer"
on = "each-rank"

[actors.box]
kind = "collector"
in.cards = "writers.cards"
"""


@pytest.fixture
def program(troupe_binary):
    return troupe_binary.with_name("embed_probe")


@pytest.fixture
def plugin(troupe_binary):
    return troupe_binary.parent.parent / "lib/libembed_plugin.so"


@pytest.fixture
def probe(execute, program):
    return lambda *arguments, **options: execute(program, *arguments, **options)


def assert_passed(result, ranks):
    assert result.stdout.splitlines() == ["passed"] * (ranks or 1), result.stderr


def assert_refused(result, ranks, cause):
    lines = result.stdout.splitlines()
    assert lines == [lines[0]] * ranks
    assert re.match(f"refused: .*{cause}", lines[0]), lines[0]


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("level", THREAD_LEVELS)
def test_the_hosts_mpi_outlives_a_sequence_of_runtimes(probe, level, ranks):
    assert_passed(probe(level, "in_sequence", ranks=ranks), ranks)


@pytest.mark.parametrize("ranks", [None, 2])
def test_mpi_that_troupe_starts_lasts_until_the_program_exits(probe, ranks):
    assert_passed(probe("none", "finalized_at_exit", ranks=ranks), ranks)


def test_mpi_is_not_started_without_a_launcher(probe):
    assert_passed(probe("none", "without_mpi"), None)
    assert "the check failed" in probe("none", "without_mpi", ranks=1, status=1).stderr


@pytest.mark.parametrize("level", ["funneled", "multiple"])
def test_runtimes_run_side_by_side_on_disjoint_communicators(probe, level):
    assert_passed(probe(level, "side_by_side", ranks=3), 3)


def test_one_process_can_hold_two_runtimes(probe):
    assert_passed(probe("multiple", "two_at_once", ranks=2), 2)


@pytest.mark.parametrize(
    ("level", "ranks", "callers"),
    [
        ("single", 1, "main thread only"),
        ("single", 2, "main thread only"),
        ("single", 3, "main thread only"),
        ("funneled", 1, "main thread only"),
        ("funneled", 2, "main thread only"),
        ("funneled", 3, "main thread only"),
        ("serialized", 2, "main thread only"),
        ("multiple", 2, "several threads"),
    ],
)
def test_every_feature_keeps_to_the_thread_level(probe, plugin, level, ranks, callers):
    result = probe(level, "everything", plugin, ranks=ranks)
    if level == "single" and IS_MPICH:
        assert_refused(result, ranks, NO_THREADS)
        return
    assert sorted(result.stdout.splitlines()) == sorted([callers, "passed"] * ranks)
    for rank in range(ranks):
        assert re.search(f"rank {rank}, actor .* has kept its thread", result.stderr)


def test_the_probe_sees_every_mpi_function_that_troupe_calls(execute, program, plugin):
    def functions(*arguments):
        return set(re.findall(r"\bMPI_\w+", execute("nm", "--dynamic", *arguments).stdout))

    called = functions("--undefined-only", *plugin.parent.glob("libtroupe_*.so"))
    any_thread = {"MPI_Initialized", "MPI_Finalized", "MPI_Query_thread", "MPI_Is_thread_main"}
    any_thread.add("MPI_Get_library_version")
    assert "MPI_Isend" in called
    assert called - any_thread <= functions("--defined-only", program)


def test_only_funneled_insists_on_the_main_thread(probe):
    assert_passed(probe("serialized", "on_another_thread", ranks=2), 2)
    assert_refused(probe("funneled", "on_another_thread", ranks=2), 2, "thread that started MPI")


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_actors_work_beside_the_hosts_collectives_and_wildcard_receives(probe, ranks):
    assert_passed(probe("multiple", "in_background", ranks=ranks), ranks)


@pytest.mark.parametrize(
    ("level", "mode", "cause"),
    [
        ("single", "in_background", "background progress needs MPI_THREAD_MULTIPLE"),
        ("single", "on_another_thread", "thread that started MPI"),
        ("funneled", "in_background", "background progress needs MPI_THREAD_MULTIPLE"),
        ("serialized", "in_background", "background progress needs MPI_THREAD_MULTIPLE"),
        ("multiple", "finalize_before", "cannot start after MPI_Finalize"),
    ],
)
def test_an_unfit_mpi_is_refused(probe, level, mode, cause):
    cause = NO_THREADS if level == "single" and IS_MPICH else cause
    assert_refused(probe(level, mode, ranks=2), 2, cause)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("level", ["funneled", "multiple"])
def test_mpi_finalize_drains_and_stops_a_living_runtime(probe, level, ranks):
    assert_refused(probe(level, "finalize_first", ranks=ranks), ranks, "MPI was finalized")


@pytest.mark.parametrize(
    ("other", "option", "cause"),
    [
        ("changed", "strict", "different builds; .*mixed_programs"),
        ("changed", "mixed", None),
        ("extra_type", "strict", "different builds: only one .* message type postcard"),
        ("extra_type", "mixed", "different builds: only one .* message type postcard"),
    ],
)
def test_different_builds(probe, program, other, option, cause):
    arguments = ["none", "plain", option]
    result = probe(*arguments, ":", "-n", 1, f"{program}_{other}", *arguments, ranks=1)
    if cause:
        assert_refused(result, 2, cause)
    else:
        assert_passed(result, 2)


def free_bytes():
    """The memory that is available, within the limit of a container."""
    free = 1024 * int(re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[1])
    files = [
        Path("/sys/fs/cgroup", name) for name in ("memory.max", "memory/memory.limit_in_bytes")
    ]
    limits = [file.read_text().strip() for file in files if file.exists()]
    return min([free, *(int(limit) for limit in limits if limit.isdigit())])


@pytest.mark.parametrize("mode", ["huge_array", "huge_vector"])
def test_a_message_above_2_gib_arrives_intact(probe, mode):
    if free_bytes() < 12 << 30:
        pytest.skip("needs 12 GiB of free memory")
    assert_passed(probe("none", mode, ranks=2, timeout=240), 2)


def test_a_plugin_brings_its_own_message_type(troupe, probe, plugin, tmp_path):
    (tmp_path / "job.toml").write_text(PLUGIN_JOB.format(plugin=plugin))
    printed = troupe("run", "job.toml", "--json", ranks=3).stdout
    assert set(re.findall(r'"(card\d)":3', printed)) == {"card0", "card1", "card2"}
    assert_passed(probe("none", "late_plugin", plugin, ranks=2), 2)


def test_a_missing_plugin_is_reported_once(troupe, tmp_path):
    (tmp_path / "job.toml").write_text(PLUGIN_JOB.format(plugin="absent.so"))
    errors = troupe("run", "job.toml", ranks=3, status=2).stderr
    assert len(re.findall(r"job.toml:3:\d+: cannot load plug-in 'absent.so'", errors)) == 1


def test_a_plugin_that_one_rank_lacks_fails_all_ranks(execute, program, plugin, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "cards.so").symlink_to(plugin)
    command = [program, "none", "late_plugin", "cards.so"]
    result = execute(*command, ":", "-n", 1, "-wdir", tmp_path / "elsewhere", *command, ranks=1)
    assert_refused(result, 2, r"cannot load plug-in 'cards.so'.*\(on rank 1\)")
