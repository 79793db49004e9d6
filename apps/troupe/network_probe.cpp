#include "apps/troupe/network_probe.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <set>

#include <mntent.h>
#include <unistd.h>

#include <troupe/actors.hpp>
#include <troupe/buffer.hpp>

#include "base/files/file.hpp"

namespace troupe::apps {

namespace {

using namespace std::chrono_literals;

std::vector<int> partners_of(const runtime& host) {
  constexpr std::size_t most = 8;
  std::set<int> nodes{host.node_of_rank()[0]};
  std::vector<int> ranks;
  for (int rank = 1; rank < host.size() && ranks.size() < most; ++rank) {
    if (nodes.insert(host.node_of_rank()[rank]).second)
      ranks.push_back(rank);
  }
  return ranks.empty() && host.size() > 1 ? std::vector{1} : ranks;
}

/// Sends bytes again each time that they are acknowledged, for a moment, and answers with the
/// median time. A blocking actor would add the time that its thread takes to wake.
class link_timer final : public caf::event_based_actor {
 public:
  link_timer(caf::actor_config& config, caf::actor sink, std::size_t size)
      : event_based_actor{config}, sink_{std::move(sink)}, bytes_{size} {
    std::fill_n(bytes_.data(), size, std::byte{});
  }

 private:
  using clock = std::chrono::steady_clock;

  caf::behavior make_behavior() override {
    return {[this](caf::get_atom) {
      answer_ = make_response_promise();
      end_ = clock::now() + 100ms;
      time_once();
      return caf::delegated<double>{};
    }};
  }

  void time_once() {
    const clock::time_point began = clock::now();  // MPI may move all bytes within `request`.
    request(sink_, caf::infinite, bytes_).then([this, began](bool) {
      times_.push_back(std::chrono::duration<double>{clock::now() - began}.count());
      if (times_.size() < 3 || clock::now() < end_)
        return time_once();
      std::ranges::sort(times_);
      answer_.deliver(times_[times_.size() / 2]);
      quit();
    });
  }

  caf::actor sink_;
  buffer bytes_;
  caf::response_promise answer_;
  clock::time_point end_;
  std::vector<double> times_;
};

double time_to_deliver(caf::blocking_actor* self, const caf::actor& sink, std::size_t size) {
  double seconds = 0;
  self->request(self->spawn<link_timer>(sink, size), caf::infinite, caf::get_atom::value)
      .receive([&](double median) { seconds = median; },
               [](const caf::error&) { throw error{"a rank did not answer"}; });
  return seconds;
}

/// The type of the mount that lies deepest above the folder.
std::string file_system_of(const std::string& folder) {
  std::string type = "unknown";
  FILE* const mounts = setmntent("/proc/self/mounts", "r");
  if (mounts == nullptr)
    return type;
  std::size_t deepest = 0;
  while (const mntent* const each = getmntent(mounts)) {
    const std::string top = std::filesystem::path{each->mnt_dir} / "";
    if ((folder + '/').starts_with(top) && top.size() >= deepest) {
      deepest = top.size();
      type = each->mnt_type;
    }
  }
  endmntent(mounts);
  return type;
}

}  // namespace

std::vector<link_speed> measure_links(runtime& host) {
  constexpr std::size_t bulk = std::size_t{4} << 20;
  const std::vector<int> partners = partners_of(host);
  caf::actor sink;
  if (std::ranges::count(partners, host.rank()) > 0)
    sink = host.system().spawn([] { return caf::behavior{[](const buffer&) { return true; }}; });
  const std::vector<caf::actor> sinks = host.all_gather(sink);
  std::vector<link_speed> links;
  host.run([&](caf::blocking_actor* self) {
    for (const int rank : host.rank() == 0 ? partners : std::vector<int>{}) {
      links.push_back({rank, time_to_deliver(self, sinks[rank], 8),
                       bulk / time_to_deliver(self, sinks[rank], bulk)});
    }
  });
  return links;
}

folder_view view_working_folder(runtime& host) {
  std::error_code ignored;
  folder_view view{std::filesystem::current_path(ignored)};
  view.file_system = file_system_of(view.path);
  std::string mark = ".troupe-doctor-XXXXXX";
  if (host.rank() != 0 || !base::descriptor{mkstemp(mark.data())})
    mark.clear();
  mark = host.all_gather(mark).front();
  view.shared = mark.empty()                      ? "unknown, as rank 0 cannot write there"
                : access(mark.c_str(), F_OK) == 0 ? "yes"
                                                  : "no";
  host.agree([] {});
  if (host.rank() == 0 && !mark.empty())
    unlink(mark.c_str());
  return view;
}

}  // namespace troupe::apps
