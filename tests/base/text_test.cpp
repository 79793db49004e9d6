#include <gmock/gmock.h>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"

namespace troupe::base {
namespace {

TEST(spelling, suggests_the_nearest_name_or_lists_them) {
  const std::vector<std::string> names{"learning_rate", "link", "loss_function"};
  EXPECT_EQ(suggest("lerning-rate", names), "; did you mean 'learning_rate'?");
  EXPECT_EQ(suggest("lnik", names), "; did you mean 'link'?");
  EXPECT_EQ(suggest("loss", names), "; did you mean 'loss_function'?");
  EXPECT_EQ(suggest("zebra", names), "; the choices are learning_rate, link, loss_function");
  EXPECT_THAT(suggest("zebra", std::vector<std::string>(1000, "x")),
              testing::EndsWith(", x and 900 more"));
}

TEST(spelling, quotes_make_any_text_printable) {
  EXPECT_EQ(quote("a\x1b[0m"), "'a\\x1b[0m'");
  EXPECT_EQ(quote(std::string(100, 'x')), "'" + std::string(60, 'x') + "...'");
  EXPECT_EQ(quote(std::string(59, 'x') + "é"), "'" + std::string(59, 'x') + "...'");
}

TEST(failure, keeps_the_status_and_message_of_an_exception) {
  try {
    throw input_error{{"a.vw", 3, 7}, "bad"};
  } catch (...) {
    const failure caught = failure::current();
    EXPECT_EQ(caught.status, exit_status::bad_input);
    EXPECT_THAT([&] { caught.raise(); },
                testing::ThrowsMessage<input_error>(testing::StrEq("a.vw:3:7: bad")));
  }
}

}  // namespace
}  // namespace troupe::base
