"""What the farm's tests share."""

import subprocess
from contextlib import contextmanager

import pytest


@pytest.fixture
def farm(troupe, tmp_path):
    """Runs a list of commands, on two threads for each rank unless `threads` says otherwise."""

    def run(commands, *flags, threads=2, **options):
        (tmp_path / "commands.txt").write_text("".join(f"{each}\n" for each in commands))
        return troupe("farm", "commands.txt", "--threads", threads, *flags, **options)

    return run


@pytest.fixture
def background(troupe_binary, mpirun, tmp_path):
    """Starts a farm, and ends it when the block does."""

    @contextmanager
    def start(commands, *flags, ranks=None, **streams):
        (tmp_path / "commands.txt").write_text("".join(f"{each}\n" for each in commands))
        launcher = [mpirun, "-n", str(ranks)]
        words = [*(launcher if ranks else []), troupe_binary, "farm", "commands.txt", *flags]
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        process = subprocess.Popen(words, cwd=tmp_path, **(quiet | streams))
        try:
            yield process
        finally:
            process.terminate()
            process.wait(30)

    return start


def counts(result):
    return [result.json[key] for key in ("succeeded", "failed", "skipped")]
