#include <numeric>

#include <troupe/array.hpp>

#include "cluster/runtime/simulation.hpp"
#include "tests/cluster/fixture.hpp"
#include "tests/scratch.hpp"

namespace troupe::test {

/// A saved file has this name, so it is not in the anonymous namespace.
struct keepsake {
  std::string on(element<keepsake>& /*self*/, bool /*show*/) const {
    return text + ' ' + std::to_string(std::reduce(numbers.begin(), numbers.end()));
  }

  static void on(element<keepsake>& self, const caf::actor& to) {
    self.contribute(1, std::plus<>{}, to);
  }

  void serialize(auto& archive) { archive(text, numbers); }

  std::string text;
  shared_array<int> numbers;
};

namespace {

/// One element has an array that is too long to be copied into a packet.
keepsake make_keepsake(array_index at) {
  shared_array<int> numbers{at == array_index{2, 3} ? 5000U : 2U};
  std::ranges::fill(numbers, 3);
  return {std::to_string(at.x) + ',' + std::to_string(at.y), numbers};
}

void expect_keepsakes(const actor_array<keepsake>& all) {
  for (int x = 0; x < all.shape().x; ++x) {
    for (int y = 0; y < all.shape().y; ++y) {
      const std::string sum = x == 2 && y == 3 ? " 15000" : " 6";
      EXPECT_EQ((all[{x, y}].ask(true)), make_keepsake({x, y}).text + sum);
    }
  }
}

struct stranger {
  caf::actor handle;
  void serialize(auto& archive) { archive(handle); }
};

TEST(saved_array_in_process, loads_on_any_number_of_ranks) {
  const scratch folder;
  for (const auto& [saving, loading] : {std::pair{1, 4}, {5, 2}, {23, 1}, {2, 23}}) {
    cluster::run_in_process({saving}, {.threads = 1}, [&](runtime& host) {
      const auto all = make_array<keepsake>(host, "a", {4, 5}, {}, make_keepsake);
      all[{host.rank() % 4, 1}].move_to(host.rank());
      all.save(folder.path("state"));
    });
    cluster::run_in_process({loading}, {.threads = 1}, [&](runtime& host) {
      expect_keepsakes(load_array<keepsake>(host, "b", {4, 5}, folder.path("state"), {cyclic}));
    });
    EXPECT_EQ(folder.entries(), 1);
  }
}

TEST(saved_array_in_process, is_refused_if_any_byte_is_changed_or_missing) {
  const scratch folder;
  cluster::run_in_process({}, {.threads = 1}, [&](runtime& host) {
    const std::string whole = base::try_read_text(FIXTURES "/version-1.array").value();
    for (std::size_t at = 0; at < whole.size(); ++at) {
      std::string changed = whole;
      changed[at] ^= 0x10;
      for (const std::string& bytes : {changed, whole.substr(0, at), whole + whole.substr(at)}) {
        EXPECT_THAT([&] { load_array<keepsake>(host, "a", {2, 2}, folder.write("bad", bytes)); },
                    ThrowsMessage<input_error>(HasSubstr("array 'a'")))
            << "at byte " << at;
      }
    }
  });
}

class saved_on_all_ranks : public cluster_test {
 protected:
  const scratch folder;
  const std::string path = host.all_gather(folder.path("state")).front();
};

TEST_F(saved_on_all_ranks, a_file_of_version_1_loads) {
  expect_keepsakes(load_array<keepsake>(host, "a", {2, 2}, FIXTURES "/version-1.array"));
}

TEST_F(saved_on_all_ranks, another_shape_or_type_is_refused) {
  host.run([&](caf::blocking_actor*) {
    make_array<keepsake>(host, "a", {4, 5}, {}, make_keepsake).save(path);
  });
  EXPECT_THAT(
      [&] { load_array<keepsake>(host, "b", {5, 4}, path); },
      ThrowsMessage<input_error>(HasSubstr("its shape is 4 x 5, not 5 x 4 (loading array 'b')")));
  EXPECT_THAT([&] { load_array<stranger>(host, "b", {4, 5}, path); },
              ThrowsMessage<input_error>(HasSubstr("of type troupe::test::keepsake, not")));
  EXPECT_THAT([&] { load_array<keepsake>(host, "b", {4, 5}, path + "x"); },
              ThrowsMessage<input_error>(HasSubstr("cannot open")));
}

TEST_F(saved_on_all_ranks, a_save_that_fails_keeps_the_old_file) {
  const auto all = make_array<keepsake>(host, "a", {4, 5}, {}, make_keepsake);
  all.save(path);
  const caf::actor some = host.system().spawn(mirror);
  const auto holders = make_array<stranger>(
      host, "h", 6, {}, [&](array_index at) { return stranger{at.x == 5 ? some : nullptr}; });
  EXPECT_THAT([&] { holders.save(path); }, ThrowsMessage<error>(HasSubstr("saving array 'h'")));
  if (host.rank() == 0)
    all[{0, 0}].send(some);
  EXPECT_THAT([&] { all.save(path); }, ThrowsMessage<error>(HasSubstr("yet to contribute")));
  expect_keepsakes(load_array<keepsake>(host, "b", {4, 5}, path));
  EXPECT_EQ(folder.entries(), host.rank() == 0 ? 1 : 0);
}

}  // namespace
}  // namespace troupe::test
