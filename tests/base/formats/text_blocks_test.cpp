#include "base/formats/bytes/text_blocks.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <troupe/error.hpp>

#include "tests/actors/learn/model/examples.hpp"
#include "tests/scratch.hpp"

namespace troupe::formats {
namespace {

using namespace std::chrono_literals;
using texts = std::vector<std::string>;

texts from_file(const std::string& path, std::size_t block_size) {
  const block_file file{path, block_size};
  texts blocks;
  for (std::uint64_t index = 0; index < file.blocks(); ++index)
    blocks.emplace_back(file.read(index).text());
  return blocks;
}

texts from_stream(const std::string& path, std::size_t block_size) {
  block_stream stream{byte_source{path}, block_size};
  texts blocks;
  while (!stream.finished()) {
    if (const auto block = stream.next(1s)) {
      EXPECT_EQ(block->index, blocks.size());
      blocks.emplace_back(block->text());
    }
  }
  return blocks;
}

TEST(text_blocks, a_block_owns_the_lines_that_start_in_it) {
  const test::scratch folder;
  test::dice dice{1};
  for (int round = 0; round < 300; ++round) {
    const std::size_t block_size = 1 + dice.below(24);
    std::string text;
    for (unsigned left = dice.below(120); left > 0; --left)
      text += dice.below(9) == 0 ? '\n' : static_cast<char>('a' + dice.below(26));
    texts expected((text.size() + block_size - 1) / block_size);
    for (std::size_t at = 0, line_start = 0; at < text.size(); ++at) {
      expected[line_start / block_size] += text[at];
      line_start = text[at] == '\n' ? at + 1 : line_start;
    }
    const std::string path = folder.write("data", text);
    EXPECT_EQ(from_file(path, block_size), expected);
    // A stream may leave out empty blocks at its end.
    texts streamed = from_stream(path, block_size);
    streamed.resize(std::max(streamed.size(), expected.size()));
    EXPECT_EQ(streamed, expected);
  }
}

TEST(text_blocks, only_a_line_over_the_limit_is_refused) {
  const test::scratch folder;
  for (const std::size_t size : {longest_line, longest_line + 1, 2 * longest_line}) {
    const std::string path =
        folder.write("data", "1 | a\n1 | " + std::string(size - 4, 'x') + "\n1 | b\n");
    for (const auto read : {from_file, from_stream}) {
      std::size_t examples = 0;
      std::string causes;
      for (const std::string& block : read(path, default_block_size)) {
        EXPECT_LT(block.size(), longest_line + 2 * default_block_size);
        const example_batch batch = test::parse(block, {.skip_bad_lines = true});
        examples += batch.size();
        causes += batch.notes.bad_cause;
      }
      EXPECT_EQ(examples, size == longest_line ? 3 : 2);
      EXPECT_EQ(causes, size == longest_line ? "" : "the line is longer than 4 MiB");
    }
  }
}

TEST(text_blocks, the_blocks_after_an_overlong_line_are_those_of_the_file) {
  const test::scratch folder;
  std::string text = "1 | a\n" + std::string(longest_line + 3 * default_block_size / 2, 'x');
  while (text.size() < longest_line + 3 * default_block_size)
    text += "\n1 | b";
  const std::string path = folder.write("data", text + "\n");
  texts streamed = from_stream(path, default_block_size);
  texts expected = from_file(path, default_block_size);
  streamed.resize(std::max(streamed.size(), expected.size()));
  streamed.front() = expected.front() = "";
  EXPECT_TRUE(streamed == expected);
}

TEST(text_blocks, a_silent_pipe_gives_control_back) {
  const test::scratch folder;
  const std::string path = folder.path("pipe");
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_TRUE(is_stream(path));
  block_stream stream{byte_source{path}};
  EXPECT_FALSE(stream.next(1ms));
  {
    const base::descriptor writer{open(path.c_str(), O_WRONLY)};
    base::write_fully(writer.get(), std::as_bytes(std::span{"1 | a", 5}), path);
    EXPECT_FALSE(stream.next(1ms));
    EXPECT_FALSE(stream.finished());
  }
  EXPECT_EQ(stream.next(10s).value().text(), "1 | a");
  EXPECT_TRUE(stream.finished());
}

TEST(text_blocks, a_file_that_shrinks_is_an_error) {
  const test::scratch folder;
  const block_file file{folder.write("data", "1 | a\n1 | b\n")};
  folder.write("data", "1 | a\n");
  EXPECT_THROW((void)file.read(0), error);
}

}  // namespace
}  // namespace troupe::formats
