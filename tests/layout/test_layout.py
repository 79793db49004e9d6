"""The rules of docs/internals/architecture.md about folders and includes."""

import re
from collections import Counter

import pytest
from conftest import ROOT

SOURCES = [
    path.relative_to(ROOT)
    for top in ("base", "gpu", "cluster", "actors", "apps", "tests")
    for path in (ROOT / top).rglob("*")
    if path.suffix in (".cpp", ".hpp", ".cu", ".py")
]
CLUSTER_LAYERS = {
    "transport": 0,
    "launch": 0,
    "protocol": 1,
    "caf": 2,
    "services": 3,
    "arrays": 4,
    "runtime": 5,
}
CAF_INTERNALS = re.compile(r"caf::detail|->enqueue\(|getf\(|new_request_id|multiplexed_respons")


def includes(path):
    return re.findall(r'#include "([^"]+)"', (ROOT / path).read_text())


def test_no_folder_has_more_than_twelve_units():
    units = Counter(unit.parent for unit in {path.with_suffix("") for path in SOURCES})
    assert len(units) > 50
    assert {folder: count for folder, count in units.items() if count > 12} == {}


def test_no_include_climbs_out_of_its_folder():
    assert [path for path in SOURCES if any(".." in each for each in includes(path))] == []


def test_the_layers_of_cluster_include_only_those_below():
    pairs = {
        (path.parts[1], included.split("/")[1])
        for path in SOURCES
        if path.parts[0] == "cluster"
        for included in includes(path)
        if included.startswith("cluster/")
    }
    assert ("runtime", "caf") in pairs
    assert [(a, b) for a, b in pairs if CLUSTER_LAYERS[a] < CLUSTER_LAYERS[b]] == []


def test_only_one_folder_touches_the_internals_of_caf():
    """The installed headers have templates that need CAF's traits."""
    folders = {
        str(path.parent)
        for path in SOURCES
        if path.parts[0] != "tests" and CAF_INTERNALS.search((ROOT / path).read_text())
    }
    assert folders == {"cluster/caf", "cluster/include/troupe"}


@pytest.mark.parametrize(
    ("library", "header", "reachable"),
    [
        ("sort", "actors/sort/algorithm/part.hpp", True),
        ("sort", "actors/job/spec/parameters.hpp", True),
        ("sort", "actors/job/run/wiring.hpp", False),
        ("sort", "actors/learn/model/settings.hpp", False),
        ("job", "cluster/runtime/node.hpp", False),
        ("tasks", "actors/farm/commands/command.hpp", False),
        ("farm", "actors/tasks/stealing/engine.hpp", False),
        ("cluster", "base/pool/scheduler.hpp", False),
        ("base", "cluster/protocol/local_rank.hpp", False),
        ("gpu", "tests/scratch.hpp", False),
    ],
)
def test_a_module_cannot_include_the_private_headers_of_another(
    compile_as, tmp_path, library, header, reachable
):
    assert (ROOT / header).is_file()
    (tmp_path / "probe.cpp").write_text(f'#include "{header}"\n')
    result = compile_as(library, "-M", tmp_path / "probe.cpp", status=0 if reachable else 1)
    assert reachable or header in result.stderr
