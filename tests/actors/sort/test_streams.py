"""`sort` and `topk` between other actors, on scored items."""

import numpy as np
import pytest
from sorting import RANKS, awkward, job_text, stable_order

HEADER = "id,score,position"


@pytest.fixture
def run(troupe, troupe_binary, tmp_path):
    """Sends items to each of the actors, and gives each a file and a sink."""

    def run_job(ids, scores, actors, header=HEADER, **options):
        np.rec.fromarrays([np.array(ids, "u8"), np.array(scores, "f8")]).tofile(tmp_path / "pairs")
        wired = {"source": {"kind": "source", "pairs": "pairs", "header": header}}
        for name, keys in actors.items():
            kind, port = ("topk", "best") if "k" in keys else ("sort", "sorted")
            wired[name] = {"kind": kind, "in.items": "source.items", "output": name, **keys}
            wired[f"after_{name}"] = {"kind": "sink", "in.items": f"{name}.{port}"}
        plugin = troupe_binary.parents[1] / "lib/libitems_plugin.so"
        (tmp_path / "job.toml").write_text(f'job.plugins = ["{plugin}"]\n{job_text(wired)}')
        return troupe("run", "job.toml", "--json", **options)

    return run_job


@pytest.mark.parametrize("ranks", RANKS)
def test_items_go_by_score_then_id_then_position(run, tmp_path, ranks):
    size = 70_000
    ids = np.random.default_rng(3).integers(0, size // 4, size)
    scores = awkward("f8", size)
    actors = {
        "up": {},
        "down": {"descending": True},
        "few": {"k": 5, "smallest": True},
        "many": {"k": 9000},
        "none": {"k": 0},
    }
    reports = run(ids, scores, actors, ranks=ranks).json["actors"]
    by_id = stable_order(ids)
    for name, keys in actors.items():
        order = by_id[stable_order(scores[by_id], name in ("down", "many"))]
        missing_last = stable_order(np.isnan(scores[order]))
        order = order[missing_last][: keys.get("k")]
        assert reports[f"after_{name}"] == {"header": HEADER, "labels": order.tolist()}
        header, *lines = (tmp_path / name).read_text().splitlines()
        cells = [line.split(",") for line in lines]
        assert header == HEADER
        assert [(int(row[0]), int(row[2])) for row in cells] == list(
            zip(ids[order], order, strict=True)
        )
        np.testing.assert_array_equal([float(row[1]) for row in cells], scores[order])
    assert reports["up"]["largest_share"] <= 1.1 * size / (ranks or 1)
    assert "winners" not in reports["many"]


@pytest.mark.parametrize("ranks", [None, 3])
def test_top_k_of_too_few_items_warns_and_reports_them(run, tmp_path, ranks):
    result = run([7, 3, 9], [0.1, 0.1, 1e300], {"best": {"k": 5}}, header="", ranks=ranks)
    assert result.stderr.count("got only 3 items, and k is 5") == 1
    assert (tmp_path / "best").read_text() == "9,1e+300\n3,0.1\n7,0.1\n"
    assert [(each["id"], each["score"]) for each in result.json["winners"]] == [
        (9, 1e300),
        (3, 0.1),
        (7, 0.1),
    ]


@pytest.mark.parametrize("header", ["", HEADER])
def test_an_empty_stream_keeps_its_header(run, tmp_path, header):
    reports = run([], [], {"order": {}, "best": {"k": 0}}, header=header, ranks=2).json["actors"]
    for name in ["order", "best"]:
        assert (tmp_path / name).read_text().split() == header.split()
        assert reports[f"after_{name}"] == {"header": header, "labels": []}


@pytest.mark.parametrize("ranks", [None, 2, 3])
def test_a_stream_beyond_the_memory_gives_the_same(run, tmp_path, ranks):
    size = 250_000
    ids = np.random.default_rng(3).integers(0, 99, size)
    actors = {"whole": {}, "spilled": {"memory": "8M"}}
    reports = run(ids, awkward("f8", size), actors, ranks=ranks).json["actors"]
    assert reports["after_spilled"] == reports["after_whole"]
    assert (tmp_path / "spilled").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_stream_with_too_little_memory_to_spill_is_refused(run):
    result = run(range(50_000), range(50_000), {"order": {"memory": "1M"}}, status=2)
    assert "MiB of memory" in result.stderr
