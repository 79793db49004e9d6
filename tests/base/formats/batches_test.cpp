#include <csignal>

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <troupe/error.hpp>

#include "base/formats/vw/batch_cache.hpp"
#include "base/formats/vw/input_files.hpp"
#include "tests/actors/learn/model/examples.hpp"
#include "tests/base/formats/batch_text.hpp"
#include "tests/scratch.hpp"

namespace troupe::formats {
namespace {

using namespace std::chrono_literals;
using test::contents;
using test::parse;
using testing::HasSubstr;
using testing::ThrowsMessage;
using flags = std::vector<std::uint8_t>;
using runs = std::vector<std::pair<std::size_t, std::size_t>>;

TEST(example_batch, a_selection_equals_those_lines_parsed_alone) {
  example_batch all = parse("1 one|a x\n2 |b y z |c w\n3 three|\n4 |a v:2\n5 five|d u\n");
  all.holdout = shared_array<std::uint8_t>::copy_of(flags{0, 0, 1, 0, 1});
  example_batch expected = parse("2 |b y z |c w\n3 three|\n5 five|d u\n1 one|a x\n");
  expected.holdout = shared_array<std::uint8_t>::copy_of(flags{0, 1, 1, 0});
  EXPECT_EQ(contents(all.select(runs{{1, 2}, {3, 0}, {4, 1}, {0, 1}})), contents(expected));
  EXPECT_EQ(all.select(runs{}).size(), 0);
}

TEST(batch_cache, gives_back_what_it_took_and_leaves_no_file) {
  const test::scratch folder;
  batch_cache cache{folder.path()};
  const example_batch named = parse("1 tag|a x y:2\n\n", {.keep_names = true});
  const example_batch plain = parse("2 |b z\n");
  const auto first = cache.store(named);
  const auto empty = cache.store(parse(""));
  const auto last = cache.store(plain);
  EXPECT_EQ(folder.entries(), 0);
  EXPECT_EQ(first.shell.bytes(), 0);
  EXPECT_EQ(contents(cache.load(last)), contents(plain));
  EXPECT_EQ(cache.load(empty).size(), 0);
  const example_batch again = cache.load(first);
  EXPECT_EQ(contents(again), contents(named));
  EXPECT_EQ(std::string(again.names.begin(), again.names.end()), "a^x\na^y\nConstant\n");
  EXPECT_EQ(again.notes.blank_lines, 1);
}

TEST(batch_cache, a_disk_without_room_is_named) {
  const test::scratch folder;
  batch_cache cache{folder.path()};
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tiny{16, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tiny);
  std::string message;
  try {
    cache.store(parse("1 | a b c"));
  } catch (const error& cause) {
    message = cause.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(message, HasSubstr(folder.path() + ": cannot write the cache"));
}

TEST(input_files, every_file_gives_a_block_in_every_pass) {
  const test::scratch folder;
  input_files input{{.paths = {folder.write("empty", ""), folder.write("empty.csv", ""),
                               folder.write("wide", "\xff\xfe"), "/dev/null",
                               folder.write("two", std::string(default_block_size + 1, '\n'))}}};
  for (int pass = 0; pass < 2; ++pass) {
    runs blocks;
    while (!input.finished()) {
      if (const auto order = input.next(1s))
        blocks.emplace_back(order->file, order->index);
    }
    EXPECT_EQ(blocks, (runs{{0, 0}, {1, 0}, {2, 0}, {3, 0}, {4, 0}, {4, 1}}));
    input.start_at();
  }
}

TEST(input_files, a_resume_goes_on_only_at_a_block_that_exists) {
  const test::scratch folder;
  const input_options options{
      .paths = {folder.write("two", std::string(default_block_size + 1, '\n')),
                folder.write("one.csv", "y\n1\n")}};
  const auto blocks_from = [&](input_position start) {
    input_files input{options};
    runs blocks;
    for (input.start_at(start); !input.finished();) {
      if (const auto order = input.next(1s))
        blocks.emplace_back(order->file, order->index);
    }
    return blocks;
  };
  EXPECT_EQ(blocks_from({1, 1}), (runs{{0, 1}, {1, 0}}));
  EXPECT_EQ(blocks_from({1, 2}), (runs{{1, 0}}));
  EXPECT_EQ(blocks_from({2, 1}), runs{});
  for (const input_position beyond : {input_position{1, 3}, {2, 2}, {3, 1}})
    EXPECT_THROW(blocks_from(beyond), input_error);
}

TEST(input_files, a_change_of_size_or_time_is_noticed) {
  const test::scratch folder;
  const std::string path = folder.write("data", "1 | a\n");
  const auto written = std::filesystem::last_write_time(path);
  const input_files input{{.paths = {path}}};
  const auto check = [&input] { input.check_unchanged(); };
  EXPECT_NO_THROW(check());
  std::filesystem::last_write_time(path, written + 1s);
  EXPECT_THAT(check, ThrowsMessage<input_error>(HasSubstr("data: the file changed")));
  std::filesystem::last_write_time(folder.write("data", "1 | ab\n"), written);
  EXPECT_THROW(check(), input_error);
}

}  // namespace
}  // namespace troupe::formats
