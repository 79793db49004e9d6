#include <limits>

#include "tests/actors/job/toy_kinds.hpp"
#include "tests/scratch.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;
using test::refusal;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using texts = std::vector<std::string>;

/// Two lines, so that a case's own text starts on line 3.
const std::string source = "[actors.a]\nkind = 'source'\n";

/// Runs each test in a folder of its own.
class job_file : public testing::Test {
 protected:
  job_file() {
    test::register_toy_kinds();
    fs::current_path(folder.path());
  }
  ~job_file() override { fs::current_path(before_); }

  job read(const std::string& text, const texts& overrides = {}, const std::string& name = "j") {
    folder.write(name, text);
    return job::read(name, overrides);
  }

  std::string mistake(const std::string& text, const texts& overrides = {}) {
    return refusal([&] { read(text, overrides).check(); });
  }

  void expect_mistakes(const std::vector<std::pair<std::string, std::string>>& cases) {
    for (const auto& [text, message] : cases)
      EXPECT_THAT(mistake(source + text), StartsWith(message)) << text;
  }

  test::scratch folder;

 private:
  fs::path before_ = fs::current_path();
};

TEST_F(job_file, reads_every_table) {
  const job work = read(
      "[job]\nseed = 7\nquiet = true\n[runtime]\nthreads = 2\nmailbox_limit = 0.5\n"
      "slow_handler = 0.25\ndrain_timeout = 9\nmax_throughput = 5\n"
      "[actors.z]\nkind = 'server'\n" +
      source);
  EXPECT_EQ(work.options.seed, 7U);
  EXPECT_TRUE(work.options.quiet);
  EXPECT_EQ(work.runtime_settings.threads, 2U);
  EXPECT_EQ(work.runtime_settings.mailbox_limit, 512U << 10);
  EXPECT_EQ(work.runtime_settings.slow_handler.count(), 0.25);
  EXPECT_EQ(work.runtime_settings.drain_timeout.count(), 9);
  EXPECT_EQ(work.runtime_settings.max_throughput, 5U);
  ASSERT_EQ(work.actors.size(), 2U);
  EXPECT_EQ(work.actors[0].name, "z");
}

TEST_F(job_file, accepts_what_windows_saves) {
  EXPECT_EQ(read("\xef\xbb\xbf[actors.a]\r\nkind = 'source'\r\n").to_toml(),
            read(source).to_toml());
  EXPECT_THAT(mistake("\xff\xfe["), HasSubstr("save the job file as UTF-8"));
}

TEST_F(job_file, names_mistakes_in_tables) {
  expect_mistakes({
      {"[actor.b]", "j:3:2: unknown table 'actor'; did you mean 'actors'?"},
      {"[b]\nkind = 'relay'", "j:3:2: unknown table 'b'; did you mean 'actors.b'?"},
      {"[job]\nsed = 1", "j:4:1: unknown key 'sed' for [job]; did you mean 'seed'?"},
      {"[job]\nseed = -1", "j:4:1: 'seed' must be at least 0, not -1"},
      {"[job]\nplugins = 'no.so'", "j:4:1: cannot load plug-in 'no.so': cannot open"},
      {"[runtime]\nthread = 1",
       "j:4:1: unknown key 'thread' for [runtime]; did you mean 'threads'"},
      {"[actors.b]\nkind = 'relax'", "j:4:1: unknown kind 'relax'; did you mean 'relay'?"},
      {"[actors.b]\nknid = 'relay'", "j:4:1: unknown key 'knid'; did you mean 'kind'?"},
      {"[actors.b]", "j:3:9: actor 'b' needs a 'kind'"},
      {"[actors.'b c']\nkind = 'server'", "j:3:9: 'b c' cannot name an actor"},
      {"count = 1\ncount = 2", "j:4:"},
      {"order = 2024-01-01", "j:3:1: no setting takes a date"},
  });
  EXPECT_THAT(mistake(source + "order = rising"), HasSubstr("text needs straight quotes"));
  EXPECT_THAT(mistake(source + "data = \"C:\\data\""), HasSubstr("needs single quotes"));
  EXPECT_THAT(mistake("seed = 1\n" + source), StartsWith("j:1:1: key 'seed' belongs under [job]"));
  EXPECT_THAT(mistake("# nothing\n"), StartsWith("j:1:1: the job has no actors"));
  EXPECT_THAT(mistake(std::string(2 << 20, '#')), HasSubstr("too large for a job file"));
  EXPECT_THAT(refusal([] { job::read("absent"); }), StartsWith("absent: cannot open"));
}

TEST_F(job_file, names_mistakes_in_parameters) {
  expect_mistakes({
      {"  cuont = 1", "j:3:3: unknown key 'cuont' for kind 'source'; did you mean 'count'?"},
      {"devcie = 1", "j:3:1: unknown key 'devcie' for kind 'source'; did you mean 'device'?"},
      {"count = '2'", "j:3:1: 'count' must be an integer, not the text '2'"},
      {"count = 2.0", "j:3:1: 'count' must be an integer, not 2.0"},
      {"count = [2]", "j:3:1: 'count' must be an integer, not a list"},
      {"count = 0", "j:3:1: 'count' must be at least 1, not 0"},
      {"count = 10", "j:3:1: 'count' must be at most 9, not 10"},
      {"scale = nan", "j:3:1: 'scale' must be a finite number, not nan"},
      {"loud = 1", "j:3:1: 'loud' must be true or false, not 1"},
      {"tags = ['a', 1]", "j:3:14: 'tags' must be text, not 1"},
      {"data = ''", "j:3:1: 'data' must be a path"},
      {"order = 'rizing'", "j:3:1: 'order' cannot be 'rizing'; did you mean 'rising'?"},
      {"scale = 1\ncount = 3", "j:4:1: a scale needs another count"},
      {"scale = 1", "j:1:9: a scale needs another count"},
      {"[actors.b]\nkind = 'sink'", "j:3:9: kind 'sink' needs 'output': The file"},
      {"device = 'cuda'", "j:3:1: kind 'source' has no GPU path"},
      {"device = 'gpu'", "j:3:1: 'device' cannot be 'gpu'"},
      {"device = 'cpu'", "<accepted>"},
  });
}

TEST_F(job_file, names_mistakes_in_placement) {
  const std::string sink = "[actors.b]\nkind = 'sink'\nin.numbers = 'a.numbers'\n";
  expect_mistakes({
      {"on = 'each_rank'", "j:3:1: 'on' cannot be 'each_rank'; did you mean 'each-rank'?"},
      {"on = -1", "j:3:1: 'on' must be at least 0"},
      {"on = []", "j:3:1: 'on' needs at least one value"},
      {"on = [1, 0, 1]", "j:3:1: rank 1 is listed twice"},
      {sink + "on = [0, 1]\noutput = '-'", "j:6:1: kind 'sink' has a single instance"},
      {sink + "on = 'each-node'\noutput = '-'", "j:6:1: kind 'sink' has a single instance"},
      {sink + "output = 'j'", "j:6:1: 'b.output' would overwrite 'j', which is the job file"},
  });
}

TEST_F(job_file, names_mistakes_in_wiring) {
  const std::string relay = "[actors.b]\nkind = 'relay'\n";
  const std::string client = "[actors.b]\nkind = 'client'\n";
  expect_mistakes({
      {relay, "j:3:9: input 'numbers' of actor 'b' is not connected"},
      {relay + "in = 'a.numbers'", "j:5:1: 'in' must name the input, as in in.numbers ="},
      {relay + "in.number = 'a.numbers'",
       "j:5:4: unknown input 'number' for kind 'relay'; did you"},
      {relay + "in.numbers = 'aa.numbers'", "j:5:4: unknown actor 'aa'; did you mean 'a'?"},
      {relay + "in.numbers = 'a.word'", "j:5:4: unknown output 'word' for kind 'source'; did you"},
      {relay + "in.numbers = 'a'",
       "j:5:4: a source is written ACTOR.PORT; did you mean 'a.numbers'"},
      {relay + "in.numbers = 'a.words'",
       "j:5:4: input 'numbers' takes numbers, but 'a.words' gives words"},
      {relay + "in.numbers = []", "j:5:4: 'in.numbers' needs at least one value"},
      {relay + "in.numbers = ['a.numbers', 'a.numbers']",
       "j:5:28: source 'a.numbers' is listed twice"},
      {relay + "in.numbers = 'b.numbers'", "j:5:4: the streams form a cycle: b -> b;"},
      {relay + "in.numbers = ['a.numbers', 'd.numbers']\n"
               "[actors.c]\nkind = 'relay'\nin.numbers = 'b.numbers'\n"
               "[actors.d]\nkind = 'relay'\nin.numbers = 'c.numbers'",
       "j:8:4: the streams form a cycle: b -> c -> d -> b;"},
      {client, "j:3:9: call 'lookup' of actor 'b' is not connected"},
      {client + "uses.lokup = 'a'", "j:5:6: unknown call 'lokup' for kind 'client'; did you mean"},
      {client + "uses.lookup = 'a'",
       "j:5:6: call 'lookup' needs an actor that serves 'dictionary'"},
  });
}

TEST_F(job_file, paths_start_at_the_file_but_overrides_at_the_working_folder) {
  const std::string text = source + "order = 'rising'\ndata = ['x', '../y', '-', '/z', '../-']\n";
  job work = read(text, {}, "sub/j");
  EXPECT_THAT(work["a"].keys["data"].as<texts>(), ElementsAre("sub/x", "y", "-", "/z", "sub/../-"));
  EXPECT_EQ(work["a"].keys["order"].as<std::string>(), "rising");
  EXPECT_EQ(read(text, {"a.data=x"}, "sub/j")["a"].keys["data"].as<std::string>(), "x");
}

TEST_F(job_file, a_path_leaves_a_linked_folder_as_the_system_would) {
  folder.write("deep/down/j", source + "data = '../y'");
  folder.write("deep/y", "found");
  fs::create_directory_symlink("deep/down", "link");
  EXPECT_EQ(folder.read(job::read("link/j")["a"].keys["data"].as<std::string>()), "found");
}

TEST_F(job_file, plugins_start_at_the_file) {
  const std::string text = "[job]\nplugins = ['p.so']\n[actors.p]\nkind = 'plugged'\n";
  fs::create_directory("sub");
  fs::create_symlink(GOOD_PLUGIN, "sub/p.so");
  job work = read(text, {"p.label=12"}, "sub/j");
  EXPECT_THAT(work.options.plugins, ElementsAre("sub/p.so"));
  EXPECT_EQ(work["p"].keys["label"].as<std::string>(), "12");
}

TEST_F(job_file, overrides_set_any_key) {
  const texts overrides{
      "a.count=4",         "actors.a.count=5",       "a.order=falling", "a.on=each-node",
      "a.data=2024",       "a.tags=['x', 'y=']",     "a.space.x=[1,2]", "job.seed=9",
      "runtime.threads=3", "b.in.numbers=a.numbers", "b.kind=relay",    "b.on=1"};
  EXPECT_EQ(read(source + "count = 1", overrides).to_toml(), R"([job]
seed = 9

[runtime]
threads = 3

[actors.a]
kind = "source"
on = "each-node"
count = 5
data = "2024"
order = "falling"
space.x = [1, 2]
tags = ["x", "y="]

[actors.b]
kind = "relay"
on = 1
in.numbers = "a.numbers"
)");
}

TEST_F(job_file, names_mistakes_in_overrides) {
  const std::map<std::string, std::string> cases{
      {"a.count", "--set: expected KEY=VALUE"},
      {"count=1", "--set count: the key must be ACTOR.KEY"},
      {"aa.count=1", "--set aa.count: unknown actor 'aa'; did you mean 'a'?"},
      {"runtim.threads=1", "--set runtim.threads: unknown actor 'runtim'; did you mean 'runtime'?"},
      {"a.cont=1", "--set a.cont: unknown key 'cont' for kind 'source'; did you mean 'count'?"},
      {"a.count=two", "--set a.count: 'count' must be an integer, not the text 'two'"},
      {"a.count=2#3", "--set a.count: 'count' must be an integer, not the text '2#3'"},
      {"a.tags=['x'", "--set a.tags: bad array"},
      {"a..count=1", "--set a..count: bad key"},
      {"a.kind.x=1", "--set a.kind.x: 'kind' is the text 'source', not a table"},
      {"job.seed=x", "--set job.seed: 'seed' must be an integer"}};
  for (const auto& [text, message] : cases)
    EXPECT_THAT(mistake(source, {text}), StartsWith(message));
}

TEST_F(job_file, a_printed_job_reads_back_the_same) {
  const std::string awkward = "\"quoted\" \\ \t\n\x7f é";
  job built{{.seed = std::numeric_limits<std::uint64_t>::max(), .quiet = true}};
  built.runtime_settings.mailbox_limit = 123457;
  built.runtime_settings.drain_timeout = runtime_options::seconds{0.1};
  const value::list numbers{1.0, 0.1 + 0.2, 1e300, -0.0, std::numeric_limits<std::int64_t>::min()};
  built.add("z", "source", std::vector{2, 0})
      .set("tags", awkward)
      .set("space", value::table{{awkward, numbers}, {"", value::table{{"x", value::table{}}}}});
  built.add("a", "relay").in("numbers", "z.numbers");

  job again = read(built.to_toml());
  again.check();
  EXPECT_EQ(again.to_toml(), built.to_toml());
  EXPECT_EQ(again.options.seed, built.options.seed);
  EXPECT_EQ(again.runtime_settings.mailbox_limit, 123457U);
  EXPECT_EQ(again["z"].keys["tags"].as<std::string>(), awkward);
  const auto items = again["z"].keys["space"].as<value::table>()[awkward].as<value::list>();
  EXPECT_TRUE(std::holds_alternative<double>(items.at(0).data));
  EXPECT_EQ(items.at(1).as<double>(), 0.1 + 0.2);
}

}  // namespace
}  // namespace troupe
