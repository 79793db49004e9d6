"""The Debian package, unpacked into a scratch folder and used without the checkout."""

import gzip
import os
import re
import shutil
import subprocess

import pytest

# docs/tutorial/installing.md and the man page quote these commands.
FIRST_JOB = """
cp -r /usr/share/troupe/configs .
/usr/share/troupe/make-glosses build/data/glosses.vw
mpirun -n 2 troupe run configs/train.toml
"""

pytestmark = pytest.mark.skipif(
    not shutil.which("dpkg-deb")
    or not os.environ.get("TROUPE_MPIRUN", "/usr/").startswith("/usr/"),
    reason="the package is for a build on Debian's libraries",
)


@pytest.fixture(scope="module")
def package(tmp_path_factory, build):
    folder = tmp_path_factory.mktemp("package")
    cpack = os.environ.get("TROUPE_CPACK", "cpack")
    command = [cpack, "--config", build / "CPackConfig.cmake", "-B", folder]
    # A strict mask of the one who builds must not reach the package.
    subprocess.run(command, check=True, timeout=600, umask=0o077)
    (made,) = folder.glob("troupe_*.deb")
    return made


@pytest.fixture(scope="module")
def usr(tmp_path_factory, package):
    folder = tmp_path_factory.mktemp("unpacked")
    subprocess.run(["dpkg-deb", "--extract", package, folder], check=True, timeout=120)
    return folder / "usr"


@pytest.fixture
def user(execute, hiding, usr):
    """Runs shell commands as one who has the package and no checkout."""

    def run(commands, **options):
        path = {"PATH": f"{usr}/bin{os.pathsep}{os.environ['PATH']}"}
        text = commands.replace("/usr/", f"{usr}/")
        return execute(*hiding, "sh", "-ec", text, env=path, timeout=300, **options)

    return run


def test_the_checkout_is_out_of_reach(user, hiding, root, troupe_binary, usr):
    assert user("command -v troupe").stdout == f"{usr}/bin/troupe\n"
    if not hiding:
        pytest.skip("no mount namespace is permitted, so the checkout stays visible")
    for file in (root / "CMakeLists.txt", troupe_binary):
        user(f"test -e '{file}'", status=1)


def test_the_example_jobs(user, tmp_path):
    progress = user(FIRST_JOB).stderr
    assert "number of examples = 82115" in progress
    assert "average loss = 0.106" in progress
    assert (tmp_path / "build/glosses.model").is_file()
    # This one sorts, so it opens libtroupe_cpu.so by name.
    user("mpirun -n 2 troupe run configs/rank.toml")
    assert len((tmp_path / "build/best-glosses.csv").read_text().splitlines()) == 101
    user("mpirun -n 2 troupe run configs/tune.toml --set search.evaluations=8")
    assert len((tmp_path / "build/tune.csv").read_text().splitlines()) == 6


def test_sort_and_evolve(user, tmp_path):
    (tmp_path / "in.raw").write_bytes(bytes([3, 1, 2]))
    user("mpirun -n 2 troupe sort in.raw --dtype uint8 -o out.raw")
    assert (tmp_path / "out.raw").read_bytes() == bytes([1, 2, 3])
    found = user("mpirun -n 2 troupe evolve --expr '(x[0] - 1)^2' --dim 1 --bounds=-5:5 --json")
    assert found.json["ranks"] == 2
    assert found.json["best_value"] < 1e-6


def test_contents(execute, package, usr, root, build):
    expected = [
        "include/troupe/runtime.hpp",
        "lib/cmake/Troupe/TroupeConfig.cmake",
        "lib/libtroupe_cpu.so",
        "share/bash-completion/completions/troupe",
        "share/doc/troupe/README.md",
        *(f"share/doc/troupe/{page.relative_to(root)}" for page in root.glob("docs/**/*.md")),
        *(f"share/troupe/configs/{job.name}" for job in root.glob("configs/*.toml")),
    ]
    if "troupe_cuda" in (build / "gpu/cuda/cmake_install.cmake").read_text():
        expected.append("lib/libtroupe_cuda.so")
    assert [name for name in expected if not (usr / name).is_file()] == []

    page = gzip.decompress((usr / "share/man/man1/troupe.1.gz").read_bytes()).decode()
    assert FIRST_JOB in page.replace("\\-", "-")

    for line in execute("dpkg-deb", "--contents", package).stdout.splitlines():
        assert re.match(r"([d-]rwxr-xr-x|-rw-r--r--|l\S+) root/root ", line)


def test_binaries_are_stripped_and_look_only_beside_themselves(execute, usr):
    for file in [usr / "bin/troupe", *usr.glob("lib/*.so")]:
        text = execute("readelf", "--dynamic", "--sections", file).stdout
        assert ".symtab" not in text, file
        assert set(re.findall(r"r(?:un)?path: \[(.*)\]", text)) <= {"$ORIGIN", "$ORIGIN/../lib"}
        assert not re.search(r"\[lib(cuda|nvrtc)", text), file


def test_dependencies(execute, package):
    depends = execute("dpkg-deb", "--field", package, "Depends").stdout
    names = {each.split()[0] for each in depends.split(",")}
    assert {"openmpi-bin", "openssh-client", "libc6"} <= names
    # Only libtroupe_cpu.so needs Highway, and the program does not link that library.
    for start in ("libcaf-core", "libopenmpi", "libhwy"):
        assert any(name.startswith(start) for name in names), depends
    assert not re.search("cuda|nvidia|nvrtc|-dev|troupe", depends)
