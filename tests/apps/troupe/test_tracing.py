"""--trace and --report, as a user meets them."""

import json
import os
import re
import shutil
import subprocess
from collections import defaultdict
from html.parser import HTMLParser

import pytest

BOTH = ("--trace", "t.json", "--report", "r.html")
SPHERE = ("evolve", "--expr", "sum(i, 0, n-1, x[i]^2)", "--dim", 4, "--bounds=-5:5")
HTML_TAGS = "html head meta style title body h1 h2 p b main section dl div dt dd table tr th td pre"
SVG_TAGS = "svg marker path rect text polyline circle"


class Page(HTMLParser):
    """A report that is valid UTF-8, well nested, and made of harmless elements alone."""

    def __init__(self, path):
        super().__init__()
        self.open, self.texts, self.curves = [], [], []
        source = path.read_text(encoding="utf-8")
        self.feed(source)
        assert self.open == []
        assert re.findall(r"url\((?!#)|@import|https?:", source) == []
        self.text = "\n".join(self.texts)

    def handle_starttag(self, tag, attrs):
        assert tag in HTML_TAGS.split() + SVG_TAGS.split()
        assert not [name for name, _ in attrs if name.startswith("on") or name in ("href", "src")]
        if tag == "polyline":
            self.curves.append(dict(attrs)["points"].split())
        if tag != "meta":
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        if data.strip():
            self.texts.append(data)

    def after(self, label):
        return self.texts[self.texts.index(label) + 1]


class Timeline:
    """A trace whose spans lie on named threads and nest, as Perfetto demands."""

    def __init__(self, path):
        whole = json.loads(path.read_text(encoding="utf-8"))
        self.events, self.other = whole["traceEvents"], whole["otherData"]
        self.ranks = {e["pid"]: e["args"]["name"] for e in self.named("process_name")}
        threads = {(e["pid"], e["tid"]) for e in self.named("thread_name")}
        ends = defaultdict(list)
        for span in sorted(self.spans(), key=lambda e: (e["ts"], -e["dur"])):
            assert (span["pid"], span["tid"]) in threads
            start, outer = round(span["ts"] * 1000), ends[span["tid"]]
            while outer and outer[-1] <= start:
                outer.pop()
            outer.append(start + round(span["dur"] * 1000))
            assert outer[-1] == min(outer)

    def named(self, name):
        return [e for e in self.events if e["name"] == name]

    def spans(self, category=None):
        return [e for e in self.events if e["ph"] == "X" and category in (None, e["cat"])]


@pytest.mark.parametrize("ranks", [None, 3])
def test_training_shows_its_actors_and_its_loss(troupe, tmp_path, ranks):
    lines = (f"{i % 2} 'tag | a{i % 2} b{i % 1000} padding_of_the_line\n" for i in range(60_000))
    (tmp_path / "d.vw").write_text("".join(lines))
    result = troupe("train", "d.vw", "--json", *BOTH, ranks=ranks).json
    timeline, page = Timeline(tmp_path / "t.json"), Page(tmp_path / "r.html")
    assert list(timeline.ranks.values()) == [f"rank {rank}" for rank in range(ranks or 1)]
    assert {e["pid"] for e in timeline.spans("handler")} == set(timeline.ranks)
    assert {e["name"] for e in timeline.spans("offload")} == {"reader", "broker", "learner"}
    assert bool(timeline.named("sent")) == bool(timeline.named("received")) == bool(ranks)
    losses = [e["args"]["average loss"] for e in timeline.named("broker") if e["ph"] == "C"]
    assert losses[0] > losses[-1] == result["average_loss"]
    assert timeline.other == {"outcome": "done", "dropped_events": 0}
    assert len(page.curves[0]) == len(losses)
    assert "broker: average loss by examples" in page.texts
    assert page.after("average_loss") == f"{result['average_loss']:.6g}"
    assert (page.after("Traffic") == "0 B") == (ranks is None)


def meeting_farm(tmp_path):
    """Two commands that wait for each other, so they overlap, on two ranks of one thread each."""
    meet = "touch {0}; until [ -e {1} ]; do sleep 0.01; done; sleep 0.1\n"
    (tmp_path / "c.txt").write_text(meet.format("a", "b") + meet.format("b", "a"))
    return ("farm", "c.txt", "--threads", 1, *BOTH)


def assert_commands_overlap(timeline):
    first, second = timeline.spans("command")
    assert first["pid"] != second["pid"]
    assert max(first["ts"], second["ts"]) < min(e["ts"] + e["dur"] for e in (first, second))


def test_a_farm_shows_commands_steals_and_use(troupe, tmp_path):
    troupe(*meeting_farm(tmp_path), ranks=2)
    timeline, page = Timeline(tmp_path / "t.json"), Page(tmp_path / "r.html")
    assert_commands_overlap(timeline)
    steals = timeline.named("steal")
    assert {"from_rank": 0, "tasks": 1} in [e["args"] for e in steals if e["pid"] == 2]
    assert page.after("Steals") == str(len(steals))
    assert "0 to 1: " in page.text
    for command in timeline.spans("command"):
        samples = [e for e in timeline.named("busy") if e["pid"] == command["pid"]]
        midway = [e for e in samples if e["ts"] <= command["ts"] + command["dur"] / 2][-1]
        assert midway["args"]["threads"] >= 0.99
    assert page.after("Use") != "0%"


def test_a_rank_with_another_clock_is_aligned(execute, troupe_binary, tmp_path):
    shifted = ["unshare", "--time", "--monotonic", "3600"]
    if not shutil.which("unshare") or subprocess.run([*shifted, "true"]).returncode != 0:
        pytest.skip("time namespaces are not available")
    farm = [troupe_binary, *meeting_farm(tmp_path)]
    execute(*farm, ":", "-n", 1, *shifted, *farm, ranks=1)
    assert_commands_overlap(Timeline(tmp_path / "t.json"))


def test_users_text_stays_text(troupe, tmp_path):
    markup = '</pre></title><script>alert("&amp;\\")</script><!-- é'
    odd = os.fsdecode(b"\xff\xc3\x1b")
    name = f"<img src=x onerror='a'>{odd}.txt"
    (tmp_path / name).write_bytes(os.fsencode(f": '{markup}{odd}'\n"))
    troupe("farm", name, *BOTH)
    [command] = Timeline(tmp_path / "t.json").spans("command")
    assert command["name"] == f": '{markup}\ufffd\ufffd\x1b'"
    assert "<img src=x onerror='a'>\ufffd\ufffd" in Page(tmp_path / "r.html").text

    choices = ("--param", "c=choice:<b>&lt;,<u>&lt;")
    troupe("evolve", "--command", ": '</pre><script>' {c}; echo 1", *choices, *BOTH)
    page = Page(tmp_path / "r.html")
    assert re.fullmatch("c = <[bu]>&lt;", page.after("best_parameters"))
    assert "'</pre><script>' {c}" in page.text


def test_a_failed_job_is_written_too(troupe, tmp_path):
    (tmp_path / "<d>.vw").write_text("1 | a\n<script> 'tag | b\n")
    message = troupe("train", "<d>.vw", *BOTH, ranks=2, status=2).stderr.splitlines()[-1]
    assert message.startswith("<d>.vw:2:") and "<script>" in message
    timeline = Timeline(tmp_path / "t.json")
    assert timeline.other["outcome"] == message
    assert len(timeline.ranks) == 2
    assert Page(tmp_path / "r.html").after("Failed") == ": " + message


def test_a_stopped_search_shows_its_checkpoint_and_may_resume_untraced(troupe, tmp_path):
    search = (*SPHERE, "--evaluations", 10**12, "--checkpoint", "saved", "--time-limit", 0.2)
    troupe(*search, *BOTH, ranks=2, status=75)
    assert {e["pid"] for e in Timeline(tmp_path / "t.json").spans("checkpoint")} == {1, 2}
    assert "at its time limit" in Page(tmp_path / "r.html").after("Stopped")
    assert "Resuming" in troupe(*search, "--resume", status=75).stderr


def test_a_job_file_names_the_files_from_its_own_folder(troupe, tmp_path):
    (tmp_path / "jobs").mkdir()
    text = troupe(*SPHERE, "--evaluations", 5000, *BOTH, "--print-job").stdout
    (tmp_path / "jobs/sphere.toml").write_text(text)
    result = troupe("run", "jobs/sphere.toml", "--json", "--set", "job.trace=1").json
    assert Timeline(tmp_path / "1").spans("offload")
    page = Page(tmp_path / "jobs/r.html")
    assert "Troupe: sphere.toml" in page.texts
    assert page.after("best value (log scale)") == f"last: {result['best_value']:.6g}"
    assert len(page.curves[0]) > 5
    refused = troupe("run", "jobs/sphere.toml", "--report", "jobs/sphere.toml", status=2)
    assert "which is the job file" in refused.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--trace", "./c.txt"], "the trace would overwrite 'c.txt'"),
        (["--journal", "j", "--report", "j"], "and the report would both write 'j'"),
        (["--trace", "x", "--report", "x"], "the trace and the report would both write 'x'"),
        (["--report", "no/r.html"], "no/r.html: cannot write"),
        (["--trace", "-"], "the trace needs a file"),
    ],
)
def test_a_bad_path_is_refused_before_the_run(troupe, tmp_path, flags, cause):
    (tmp_path / "c.txt").write_text("touch ran\n")
    assert cause in troupe("farm", "c.txt", *flags, status=2).stderr
    assert os.listdir(tmp_path) == ["c.txt"]


def test_a_full_disk_fails_the_run_but_keeps_its_outputs(troupe, tmp_path):
    (tmp_path / "d.vw").write_text("1 | a\n")
    failed = troupe("train", "d.vw", "-f", "model", "--trace", "/dev/full", ranks=2, status=1)
    assert failed.stderr.count("/dev/full: cannot write") == 1
    assert (tmp_path / "model").exists()
