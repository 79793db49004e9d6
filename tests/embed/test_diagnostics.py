"""What the compiler says about small programs that use the public headers."""

import json
import shlex

import pytest

FORGETFUL = """
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <troupe/runtime.hpp>
struct point {
  int x = 0;
  template <class Archive> void serialize(Archive& archive) { archive(x); }
};
void tell(caf::event_based_actor* self, caf::actor to) { SEND; }
"""


@pytest.fixture
def compile_text(execute, build, tmp_path):
    """Checks a source text with the flags of the example `hello`."""
    entries = json.loads((build / "compile_commands.json").read_text())
    entry = next(each for each in entries if each["file"].endswith("/hello.cpp"))
    words = shlex.split(entry["command"])

    def run(text, **options):
        (tmp_path / "a.cpp").write_text(text)
        flags = words[: words.index("-o")]
        return execute(*flags, "-Wno-unused", "-fsyntax-only", "a.cpp", timeout=200, **options)

    return run


@pytest.mark.parametrize("send", ["self->send(to, point{})", "caf::make_message(point{})"])
def test_the_first_error_about_an_unknown_type_names_the_macro(compile_text, send):
    errors = compile_text(FORGETFUL.replace("SEND", send), status=1).stderr
    assert "TROUPE_MESSAGE" in next(line for line in errors.splitlines() if "error: " in line)
    assert "CAF_ALLOW_UNSAFE_MESSAGE_TYPE" not in errors


def test_gathering_handles_needs_only_the_runtime_header(compile_text):
    compile_text("""
        #include <troupe/runtime.hpp>
        auto gather(troupe::runtime& host, const caf::actor& mine) { return host.all_gather(mine); }
    """)
