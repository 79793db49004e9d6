#include <set>

#include <troupe/array.hpp>

#include "tests/mortal_ranks.hpp"

namespace troupe::test {
namespace {

using testing::ElementsAre;

struct where_are_you {
  void serialize(auto&) {}
};

struct spell_to {
  caf::actor listener;
  void serialize(auto& archive) { archive(listener); }
};

struct sum_up {
  bool to_all = false;
  void serialize(auto& archive) { archive(to_all); }
};

struct ask_neighbour {
  void serialize(auto&) {}
};

struct explode {
  void serialize(auto&) {}
};

struct cell {
  void on(element<cell>& /*self*/, double more) { total += more; }
  double on(element<cell>& /*self*/, caf::atom_value /*read*/) const { return total; }
  static int on(element<cell>& self, where_are_you /*question*/) { return self.host().rank(); }
  static void on(element<cell>& /*self*/, explode /*order*/) { throw std::runtime_error{"boom"}; }

  static void on(element<cell>& self, const spell_to& order) {
    const auto bracket = [](const std::string& a, const std::string& b) {
      return '(' + a + b + ')';
    };
    self.contribute(std::to_string(self.index().x), bracket, order.listener);
  }

  void on(element<cell>& self, sum_up order) const {
    if (order.to_all)
      self.contribute(total, std::plus<>{}, self.array());
    else
      self.contribute(total, std::plus<>{}, self.array()[0]);
  }

  static void on(element<cell>& self, ask_neighbour /*order*/) {
    self.array()[self.index().x + 1].request(self, read);
  }

  void serialize(auto& archive) { archive(total); }

  static constexpr caf::atom_value read = caf::atom("read");
  double total = 0;
};

/// Hands what it gets to the cell of the same index.
struct feeder {
  static void on(element<feeder>& self, double more) {
    find_array<cell>(self.host(), "cells")[self.index()].send(more);
  }
  void serialize(auto&) {}
};

static_assert(has_handler<cell, double> && !has_handler<cell, std::string>);

class array : public cluster_test {
 protected:
  explicit array(const runtime_options& options = {.threads = 2}) : cluster_test{options} {}

  actor_array<cell> numbered(int count, const array_options& options = {}) {
    return make_array<cell>(host, "cells", count, options,
                            [](array_index at) { return cell{static_cast<double>(at.x)}; });
  }

  std::vector<int> ranks_of(const actor_array<cell>& cells) {
    std::vector<int> ranks;
    host.run([&](caf::blocking_actor*) {
      for (int at = 0; at < cells.shape().x; ++at)
        ranks.push_back(cells[at].ask(where_are_you{}));
    });
    return ranks;
  }
};

TEST_F(array, every_rank_reaches_every_element_of_three_dimensions) {
  const auto cells = make_array<cell>(host, "cells", {3, 4, 5});
  const auto for_each = [](const auto& visit) {
    for (int at = 0; at < 60; ++at)
      visit(array_index{at / 20, at / 5 % 4, at % 5}, at);
  };
  for_each([&](array_index at, int number) { cells[at].send(1.0 * number); });
  host.quiesce();
  for_each([&](array_index at, int number) {
    EXPECT_EQ(cells[at].ask(cell::read), number * host.size());
  });
}

TEST(array_in_process, the_death_of_a_rank_fails_the_run) {
  mortal_ranks ranks{3, 1};
  const auto errors = ranks.run([&](runtime& host) {
    const auto cells = make_array<cell>(host, "cells", 6);
    host.quiesce();
    host.run([&](caf::blocking_actor* self) {
      ranks.kill(2);
      self->receive([](int) {});
    });
  });
  EXPECT_THAT(errors, all_fail_with("rank 2 on .* has died, which array 'cells' cannot survive"));
}

TEST_F(array, elements_start_where_the_placement_says) {
  const int ranks = host.size();
  const auto backwards = [ranks](array_index at) {
    return ranks - 1 - static_cast<int>(at.x) % ranks;
  };
  const std::vector<std::pair<array_placement, std::function<int(int)>>> cases{
      {in_blocks, [&](int at) { return at / (6 / ranks); }},
      {cyclic, [&](int at) { return at % ranks; }},
      {backwards, backwards}};
  for (const auto& [placement, expected] : cases) {
    const auto cells = numbered(6, {placement});
    const std::vector<int> found = ranks_of(cells);
    for (int at = 0; at < 6; ++at)
      EXPECT_EQ(found[at], expected(at));
    cells.destroy();
  }
}

TEST_F(array, actors_and_elements_can_request) {
  const auto cells = numbered(5);
  std::vector<double> answers;
  host.system().spawn([&](caf::event_based_actor* self) {
    cells[3].request(self, cell::read, [&, self](double three) {
      cells[4].request(self, 0.0, [&, three] { answers.push_back(three); });
    });
  });
  if (host.rank() == 0)
    cells[1].send(ask_neighbour{});
  host.quiesce();
  EXPECT_THAT(answers, ElementsAre(3));
  EXPECT_EQ(cells[1].ask(cell::read), 1 + 2);
}

TEST_F(array, a_reduction_has_one_tree_on_any_placement_and_after_moves) {
  for (const array_placement placement : {in_blocks, cyclic}) {
    const auto cells = numbered(7, {placement});
    host.run([&](caf::blocking_actor* self) {
      for (int round = 0; round < 3; ++round) {
        if (host.rank() != host.size() - 1)
          return;
        cells[round].move_to(host.rank());
        cells.broadcast(spell_to{caf::actor_cast<caf::actor>(self)});
        self->receive([](const std::string& all) { EXPECT_EQ(all, "(((01)(23))((45)6))"); });
      }
    });
    cells.destroy();
  }
}

TEST_F(array, a_result_can_go_to_one_element_or_to_all) {
  const auto cells = numbered(5);
  for (const bool to_all : {false, true}) {
    if (host.rank() == 0)
      cells.broadcast(sum_up{to_all});
    host.quiesce();
  }
  EXPECT_EQ(cells[0].ask(cell::read), 10 + 20);
  EXPECT_EQ(cells[4].ask(cell::read), 4 + 20);
}

TEST_F(array, elements_reach_those_of_another_array) {
  const auto cells = numbered(5);
  const auto feeders = make_array<feeder>(host, "feeders", 5, {cyclic});
  feeders[2].move_to(0);
  feeders.broadcast(10.0);
  host.quiesce();
  EXPECT_EQ(cells[2].ask(cell::read), 2 + 10 * host.size());
  EXPECT_THAT([&] { find_array<feeder>(host, "cells"); }, ThrowsMessage<error>(HasSubstr("holds")));
}

TEST_F(array, an_index_out_of_range_fails_all_ranks) {
  const auto cells = make_array<cell>(host, "cells", {2, 3});
  const auto body = [&](caf::blocking_actor*) {
    if (host.rank() == host.size() - 1)
      cells[{1, 3}].send(1.0);
  };
  EXPECT_THAT([&] { host.run(body); },
              ThrowsMessage<input_error>(
                  HasSubstr("array 'cells' has the shape 2 x 3, and so no element [1, 3]")));
  EXPECT_EQ((cells[{1, 2}].ask(cell::read)), 0) << "an idle array survives";
}

TEST_F(array, bad_shapes_placements_and_names_are_refused_on_all_ranks) {
  const auto refused = [](const char* text) { return ThrowsMessage<input_error>(HasSubstr(text)); };
  EXPECT_THAT([&] { numbered(0); }, refused("array 'cells' cannot have the shape 0"));
  EXPECT_THAT([&] { numbered(5, {[](array_index at) { return at.x == 3 ? 99 : 0; }}); },
              refused("element [3] of array 'cells' cannot be on rank 99"));
  if (host.size() > 1) {
    EXPECT_THAT([&] { numbered(5 + host.rank()); }, refused("the ranks differ"));
    EXPECT_THAT([&] { numbered(5, {[&](array_index) { return host.rank(); }}); },
                refused("differ in the placement of array 'cells'"));
  }
  const auto cells = numbered(5);
  EXPECT_THAT([&] { numbered(5); }, refused("already an array 'cells'"));
  EXPECT_THAT([&] { host.run([&](caf::blocking_actor*) { cells[1].move_to(-1); }); },
              refused("cannot be on rank -1"));
  EXPECT_EQ(cells[1].ask(cell::read), 1);
}

TEST_F(array, an_element_that_throws_fails_the_run_and_its_array) {
  const auto cells = numbered(5);
  const auto body = [&](caf::blocking_actor*) {
    if (host.rank() == 0)
      cells[4].ask(explode{});
  };
  EXPECT_THAT([&] { host.run(body); },
              ThrowsMessage<error>(HasSubstr("element [4] of array 'cells': boom")));
  EXPECT_THAT([&] { cells[0].send(1.0); }, ThrowsMessage<error>(HasSubstr("did not survive")));
  cells.destroy();
  EXPECT_THAT([&] { cells[0].send(1.0); }, ThrowsMessage<error>(HasSubstr("destroyed")));
  EXPECT_EQ(numbered(5)[4].ask(cell::read), 4);
}

}  // namespace
}  // namespace troupe::test
