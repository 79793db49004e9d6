// Very many actors on rank 0, or spawned from it, and their partner on rank 1.
#include <chrono>
#include <filesystem>
#include <map>
#include <thread>

#include <caf/send.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <malloc.h>

#include <troupe/actors.hpp>
#include <troupe/outlet.hpp>

namespace {

using namespace troupe;
using steady = std::chrono::steady_clock;
using figures = std::map<std::string, double>;

double seconds_since(steady::time_point start) {
  return std::chrono::duration<double>{steady::now() - start}.count();
}

caf::behavior idler() {
  return {[](int) {}};
}

/// The seconds for so many spawns that are all outstanding at once.
figures spawns(runtime& host, int count) {
  const auto start = steady::now();
  double seconds = 0;
  std::vector<caf::actor> made;
  host.system().spawn([&](caf::event_based_actor* self) {
    for (int each = 0; host.rank() == 0 && each < count; ++each) {
      spawn(self, {1, "idler"}, [&](const caf::actor& handle) {
        made.push_back(handle);
        seconds = seconds_since(start);
      });
    }
  });
  host.quiesce();
  return {{"seconds", seconds}};
}

/// The heap that each rank has in use while the partner keeps the senders' handles, and after.
figures senders(runtime& host, int count) {
  const auto megabytes = [&] {
    host.quiesce();
    const struct mallinfo2 heap = mallinfo2();
    return host.all_gather(static_cast<double>(heap.uordblks + heap.hblkhd) / 1e6);
  };
  std::vector<caf::strong_actor_ptr> kept;
  const auto keep = [&](caf::event_based_actor* self) -> caf::behavior {
    return {[&, self](int) { kept.push_back(self->current_sender()); }};
  };
  const caf::actor partner = host.all_gather(host.system().spawn(keep)).back();
  const std::vector<double> before = megabytes();
  for (int each = 0; host.rank() == 0 && each < count; ++each) {
    host.system().spawn([&](caf::event_based_actor* self) {
      self->send(partner, 1);
      return idler();
    });
  }
  const std::vector<double> full = megabytes();
  kept = std::vector<caf::strong_actor_ptr>{};
  const std::vector<double> after = megabytes();
  figures found;
  for (int rank = 0; rank < host.size(); ++rank) {
    found[fmt::format("taken_{}", rank)] = full[rank] - before[rank];
    found[fmt::format("left_{}", rank)] = after[rank] - before[rank];
  }
  return found;
}

/// Producers of 64 KiB batches behind one slow consumer: the longest push, and the threads.
figures producers(runtime& host, int count) {
  const auto threads = [] {
    return static_cast<double>(
        std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {}));
  };
  const auto consume = []() -> caf::behavior {
    return {[](const buffer&) { std::this_thread::sleep_for(std::chrono::microseconds{200}); }};
  };
  const caf::actor consumer = host.all_gather(host.system().spawn(consume)).back();
  const buffer batch = buffer::copy_of(std::vector<std::byte>(64 << 10));
  std::atomic<double> longest{0};
  const double before = threads();
  for (int each = 0; host.rank() == 0 && each < count; ++each) {
    host.system().spawn([&](caf::event_based_actor* self) {
      const auto out = std::make_shared<outlet>(self, consumer);
      const auto pump = [&, out, left = std::make_shared<int>(8)] {
        for (; *left > 0 && out->has_room(); --*left) {
          const auto start = steady::now();
          out->push(batch);
          longest = std::max<double>(longest, seconds_since(start));
        }
      };
      self->attach_functor([out] { out->on_credit({}); });
      out->on_credit(pump);
      pump();
    });
  }
  host.quiesce();
  // A thread that the scheduler has started stays until the end.
  return {{"longest_push", longest}, {"threads_before", before}, {"threads_after", threads()}};
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, figures (*)(runtime&, int)> cases{
      {"spawns", spawns}, {"senders", senders}, {"producers", producers}};
  register_actor("idler", idler);
  runtime host;
  if (count != 3 || !cases.contains(arguments[1]) || host.size() != 2) {
    fmt::print(stderr, "usage: mpirun -n 2 bench_crowds spawns|senders|producers COUNT\n");
    return 2;
  }
  const figures found = cases.at(arguments[1])(host, std::stoi(arguments[2]));
  if (host.rank() == 0)
    fmt::print("{}\n", found);
}
