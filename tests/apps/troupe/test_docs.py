"""Runs the examples of the manual, each page from top to bottom in one scratch folder.

The folder looks like a built checkout, and `troupe` is on the PATH. A fence's first line says what
becomes of the block:

    ```sh                       runs, and must succeed
    ```console                  each `$ ` command runs, and must print what follows it, where
                                `...` stands for any text; it may fail only if the block's next
                                command is `echo $?`
    ```toml                     must pass `troupe check`
    ```text title="a.vw"        is saved under that name, in any language. C++ must compile as
                                a part of the library that the name places it in
    ```cpp from="apps/a.cpp"    must be an excerpt of that file, which is built or run elsewhere

Commands that start with `scripts/` install packages and build, so they are left to .ci/run; here
the script only has to exist.
"""

import os
import re
import shutil

import pytest
from conftest import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
SCRIPT = re.compile(r"^((?:scripts|\.ci)/[\w-]+).*$", re.MULTILINE)


def blocks(page):
    for indent, language, info, body in FENCE.findall(page.read_text()):
        attributes = dict(re.findall(r'(\w+)="([^"]*)"', info))
        yield language, attributes, re.sub(f"(?m)^{indent}", "", body)


def steps(transcript):
    """The commands of a console block, each with the output that is shown for it."""
    found = re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", transcript)
    assert found, f"a console block needs commands that start with '$ ':\n{transcript}"
    return found


def squeezed(text):
    return " ".join(text.split())


def shows(shown, printed):
    pattern = ".*".join(re.escape(part.strip()) for part in squeezed(shown).split("..."))
    return re.fullmatch(pattern, squeezed(printed)) is not None


@pytest.fixture
def shell(execute, troupe_binary):
    def run(commands, **options):
        for script in SCRIPT.findall(commands):
            assert os.access(ROOT / script, os.X_OK), f"there is no {script}"
        path = {"PATH": f"{troupe_binary.parent}{os.pathsep}{os.environ['PATH']}"}
        text = "exec 2>&1\n" + SCRIPT.sub(":", commands)
        return execute("bash", "-euo", "pipefail", "-c", text, env=path, timeout=180, **options)

    return run


def run_transcript(shell, transcript):
    status = 0
    for command, shown in steps(transcript):
        if command == "echo $?":
            assert shown.strip() == str(status), transcript
            status = 0
            continue
        assert status == 0, f"a command failed in:\n{transcript}"
        result = shell(command, status=None)
        status = result.returncode
        if not SCRIPT.match(command):
            assert shows(shown, result.stdout), f"$ {command}\n{result.stdout}"
    assert status == 0, f"the last command failed in:\n{transcript}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, request, tmp_path, shell, troupe, troupe_binary, compile_as):
    (tmp_path / "build/data").mkdir(parents=True)
    (tmp_path / "build/bin").symlink_to(troupe_binary.parent)
    (tmp_path / "build/lib").symlink_to(troupe_binary.parent.parent / "lib")
    if re.search("glosses|configs/", page.read_text()):
        shutil.copytree(ROOT / "configs", tmp_path / "configs")
        shutil.copy(request.getfixturevalue("glosses"), tmp_path / "build/data")

    for language, attributes, body in blocks(page):
        if "from" in attributes:
            source = (ROOT / attributes["from"]).read_text()
            assert shows(f"...{body}...", source), f"not in {attributes['from']}:\n{body}"
        elif "title" in attributes or language == "toml":
            file = tmp_path / attributes.get("title", "example.toml")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(body)
            if language == "toml":
                troupe("check", file)
            elif language == "cpp":
                module = "search" if "/search/" in attributes["title"] else file.parts[-3]
                compile_as(module, "-fsyntax-only", file)
        elif language in ("sh", "bash", "shell"):
            shell(body)
        elif language == "console":
            run_transcript(shell, body)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_page_is_in_the_readme():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if str(page.relative_to(ROOT)) not in readme] == [
        "README.md"
    ]


def test_shown_output_is_compared():
    assert shows("loss ...\nend\n", "loss   0.5\nmore\nend")
    assert not shows("loss 0.4\n", "loss 0.5\n")
    assert not shows("", "a surprise\n")


def test_a_failing_example_is_noticed(shell):
    run_transcript(shell, "$ exit 3\n$ echo $?\n3\n")
    with pytest.raises(AssertionError):
        run_transcript(shell, "$ exit 3\n")
