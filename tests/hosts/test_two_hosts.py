"""Jobs across two hosts: network namespaces with their own names, joined by a virtual cable."""

import mmap
import shlex
import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import IS_MPICH, IS_OPEN_MPI_5, lines
from namespaces import FAR, NEAR, SUBNET, running_farm, two_hosts

CONFIGS = sorted((Path(__file__).resolve().parents[2] / "configs").glob("*.toml"))
FLAGS = {"tune": ["--set=search.evaluations=6"]}
NEEDS = {"rank": "train"}


# UCX looks for the cable in /sys, which shows the network of whoever mounted it.
OWN_SYS = ["unshare", "--mount", "sh", "-c", 'mount -t sysfs none /sys && exec "$@"', "sh"]
ON_A_HOST = OWN_SYS if IS_MPICH else []

# Stands in for ssh.
AGENT = f"""#!/bin/sh
[ "$1" != -x ] || shift
[ "$1" != {NEAR} ] || {{{{ shift; exec sh -c "$*"; }}}}
shift
exec nsenter -t {{far}} -n -u {shlex.join(ON_A_HOST)} sh -c "$*"
"""


def launcher_flags(agent, folder):
    if IS_MPICH:
        flags = ["-launcher", "ssh", "-launcher-exec", agent, "-iface", "cable"]
        return [*flags, "-genv", "UCX_TLS", "tcp,self"]
    if IS_OPEN_MPI_5:
        settings = {"plm_ssh_agent": agent, "prte_tmpdir_base": folder, "prte_if_include": SUBNET}
    else:
        settings = {
            "plm_rsh_agent": agent,
            "orte_tmpdir_base": folder,
            "oob_tcp_if_include": SUBNET,
        }
    flag = "--prtemca" if IS_OPEN_MPI_5 else "--mca"
    words = [word for name, value in settings.items() for word in (flag, name, value)]
    return [*words, "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", SUBNET]


@pytest.fixture
def hosts(mpirun, tmp_path_factory):
    with two_hosts() as (near, far):
        folder = tmp_path_factory.mktemp("mpi")
        agent = folder / "agent"
        agent.write_text(AGENT.format(far=far.pid))
        agent.chmod(0o755)
        launcher = [*near.enter, *ON_A_HOST, mpirun, "--host", f"{NEAR}:1,{FAR}:1"]
        launcher += ["--bind-to", "none", *launcher_flags(agent, folder)]
        yield SimpleNamespace(near=near, far=far, launcher=launcher)


def test_the_ranks_are_on_different_hosts(hosts, execute, troupe_binary):
    report = execute(*hosts.launcher, troupe_binary, "doctor").stdout
    assert "near" in report
    assert "from rank 0 to rank 1 on far: a round trip takes" in report


def test_the_doctor_measures_the_speed_of_the_cable(hosts, execute, troupe_binary):
    hosts.near.require("tc qdisc add dev cable root tbf rate 80mbit burst 64kb latency 50ms")
    [link] = execute(*hosts.launcher, troupe_binary, "doctor", "--json").json["links"]
    assert 2e6 < link["bytes_per_second"] < 10.2e6


def test_the_doctor_notices_a_folder_that_is_not_shared(hosts, execute, troupe_binary, tmp_path):
    (tmp_path / "far").mkdir()
    own_folder = '[ "$(hostname)" = near ] || cd far; exec "$@"'
    for words, shared in (([], "yes"), (["sh", "-c", own_folder, "sh"], "no")):
        found = execute(*hosts.launcher, *words, troupe_binary, "doctor", "--json").json
        assert [rank["folder_is_shared"] for rank in found["by_rank"]] == ["yes", shared]
    assert [each.name for each in tmp_path.iterdir()] == ["far"]


@pytest.mark.parametrize("name", ["keys.npy", "table.csv"])
def test_no_page_of_an_output_is_written_by_both(hosts, execute, troupe_binary, tmp_path, name):
    keys = np.random.default_rng(1).integers(10**9, size=1_500_001).astype(np.int32)
    np.save(tmp_path / "keys.npy", keys)
    (tmp_path / "table.csv").write_text("key\n" + "".join(f"{each}\n" for each in keys.tolist()))
    recorder = f"LD_PRELOAD={troupe_binary.parents[1]}/lib/libwrite_recorder.so"
    output = tmp_path / f"sorted-{name}"
    execute(*hosts.launcher, "env", recorder, troupe_binary, "sort", name, "-o", output)
    found = np.load(output) if name == "keys.npy" else np.array(lines(output)[1:], dtype=np.int32)
    assert np.array_equal(found, np.sort(keys))
    pages = {"near": set(), "far": set()}
    for host, *numbers in map(str.split, lines(tmp_path / "writes")):
        inode, offset, size = map(int, numbers)
        if inode == output.stat().st_ino:
            first, last = offset // mmap.PAGESIZE, (offset + size - 1) // mmap.PAGESIZE
            pages[host].update(range(first, last + 1))
    assert min(map(len, pages.values())) > 100
    assert pages["near"] | pages["far"] == set(range(-(-output.stat().st_size // mmap.PAGESIZE)))
    assert not pages["near"] & pages["far"]


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config.stem)
def test_two_hosts_give_the_output_of_one(hosts, execute, troupe_binary, glosses, tmp_path, config):
    def outputs(name, launcher):
        top = tmp_path / name
        shutil.copytree(config.parent, top / "configs")
        (top / "build/data").mkdir(parents=True)
        (top / "build/data/glosses.vw").symlink_to(glosses)
        if config.stem in NEEDS:
            execute(troupe_binary, "run", f"configs/{NEEDS[config.stem]}.toml", cwd=top)
        inputs = set(top.rglob("*"))
        words = ["run", f"configs/{config.name}", "--json", *FLAGS.get(config.stem, [])]
        result = execute(*launcher, troupe_binary, *words, cwd=top, timeout=300)
        assert result.json["ranks"] == (2 if launcher else 1)
        files = [each for each in set(top.rglob("*")) - inputs if each.is_file()]
        assert files
        results = {
            key: result.json.get(key)
            for key in ("examples", "average_loss", "auc", "best_value", "best_x", "succeeded")
        }
        contents = {each.relative_to(top): each.read_bytes() for each in files}
        return result.stdout.splitlines()[:-1], results, contents

    assert outputs("two", hosts.launcher) == outputs("one", [])


def test_a_link_that_is_cut_for_good_fails_the_job(hosts, troupe_binary, tmp_path):
    with running_farm(hosts.launcher, troupe_binary, tmp_path, ranks=2, stall_timeout=1) as farm:
        hosts.far.shell("ip link set cable down")
        # Open MPI's launcher waits for the lost host until Troupe kills it.
        [message] = farm.fail(timeout=30, status=1 if IS_MPICH else -signal.SIGKILL)
    assert message.startswith("troupe: rank 1 on far has been silent for 1 s")


def test_a_job_outlasts_a_cut_of_two_seconds(hosts, troupe_binary, tmp_path):
    with running_farm(hosts.launcher, troupe_binary, tmp_path, ranks=2, stall_timeout=10) as farm:
        hosts.far.shell("ip link set cable down")
        (tmp_path / "go").touch()
        time.sleep(2)
        assert farm.process.poll() is None
        hosts.far.shell("ip link set cable up")
        farm.complete()


def test_a_message_that_takes_longer_than_the_timeout_is_no_stall(hosts, execute, troupe_binary):
    """160 MB at 40 MB/s, with a timeout of 2 s."""
    hosts.near.require("tc qdisc add dev cable root tbf rate 320mbit burst 1mb latency 50ms")
    probe = troupe_binary.with_name("stall_probe")
    result = execute(*hosts.launcher, probe, "background", "large_message")
    assert result.stdout == "160000000 bytes\n"
