#include "actors/tasks/stealing/gpu_pool.hpp"

#include <cerrno>
#include <chrono>
#include <thread>

#include <fcntl.h>

#include "actors/tasks/stealing/record.hpp"
#include "actors/tasks/stealing/running.hpp"
#include "base/core/messages.hpp"
#include "base/core/resources.hpp"
#include "cluster/launch/handshake.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::stealing {

namespace {

/// Every host has its own, and no job has to make or remove it. A byte of it stands for a
/// thousandth of a GPU.
constexpr const char* lock_file = "/dev/null";

bool try_lock(int file, std::uint64_t gpu, unsigned start, unsigned length) {
  struct flock range{};
  range.l_type = F_WRLCK;
  range.l_whence = SEEK_SET;
  range.l_start = static_cast<off_t>((gpu >> 12) * whole_gpu + start);
  range.l_len = length;
  if (fcntl(file, F_OFD_SETLK, &range) == 0)
    return true;
  if (errno != EAGAIN && errno != EACCES)
    throw base::machine_error{base::describe_errno(lock_file, "lock it to hold a GPU")};
  return false;
}

}  // namespace

void require_gpus(const runtime& host, std::span<const int> ranks, double wanted,
                  const place& where) {
  const std::vector<cluster::gpu_view>& views = cluster::local_rank::of(host).layout().gpus;
  std::size_t most = 0;
  for (const int rank : ranks)
    most = std::max(most, views.empty() ? 0 : views[rank].size());
  if (wanted > static_cast<double>(most)) {
    base::refuse(where,
                 "a task asks for {:g} GPU{}, but no host {}; CUDA_VISIBLE_DEVICES lists them "
                 "where it is set",
                 wanted, wanted > 1 ? "s" : "",
                 most == 0 ? "has any" : fmt::format("has more than {}", most));
  }
}

gpu_pool::gpu_pool(const runtime& host, const std::vector<int>& ranks, int self)
    : identity_{cluster::local_rank::of(host).layout().identity}, self_{self} {
  const cluster::cluster_layout& layout = cluster::local_rank::of(host).layout();
  if (layout.gpus.empty())
    return;
  gpus_ = base::visible_gpus();
  if (gpus_.size() != layout.gpus[host.rank()].size())
    throw error{"the visible GPUs have changed since the runtime started"};
  for (int number = 0; const int rank : ranks) {
    seen_.push_back(static_cast<unsigned>(layout.gpus[rank].size()) * whole_gpu);
    if (layout.node_of_rank[rank] == layout.node_of_rank[host.rank()] &&
        layout.gpus[rank] == layout.gpus[host.rank()])
      sharers_.push_back(number);
    ++number;
  }
  share_out();
}

void gpu_pool::share_out() {
  const auto position =
      static_cast<std::size_t>(std::ranges::find(sharers_, self_) - sharers_.begin());
  first_ = static_cast<unsigned>(position * gpus_.size() / sharers_.size());
  own_ =
      std::max(1U, static_cast<unsigned>((position + 1) * gpus_.size() / sharers_.size()) - first_);
}

void gpu_pool::lose(int scheduler) {
  if (seen_.empty())
    return;
  seen_[scheduler] = 0;
  std::erase(sharers_, scheduler);
  share_out();
}

unsigned gpu_pool::most_seen() const {
  return seen_.empty() ? 0 : std::ranges::max(seen_);
}

unsigned gpu_pool::room() const {
  const unsigned part = own_ * whole_gpu;
  return in_use == 0 ? seen_by(self_) : part - std::min(part, in_use);
}

unsigned gpu_pool::startable(unsigned amount) const {
  if (amount > room())
    return 0;
  // Of a GPU that holds three tasks of 0.3, the rest is of no use.
  const unsigned all = amount < whole_gpu ? own_ * (whole_gpu / amount) : own_ * whole_gpu / amount;
  return in_use == 0 ? std::max(1U, all) : all - std::min(all, (in_use + amount - 1) / amount);
}

gpu_pool::lease gpu_pool::try_to_take(unsigned amount) const {
  lease made{base::descriptor{open(lock_file, O_WRONLY | O_CLOEXEC)}, {}};
  if (!made.locks)
    throw base::machine_error{base::describe_errno(lock_file, "open")};
  const unsigned length = std::min(amount, whole_gpu);
  // Its own part comes first. Fractions spread over the GPUs before they share one.
  for (const std::size_t tried : {std::size_t{own_}, gpus_.size()}) {
    for (unsigned start = 0; start + length <= whole_gpu; start += length) {
      for (std::size_t step = 0; step < tried; ++step) {
        const auto gpu = static_cast<int>((first_ + step) % gpus_.size());
        if (std::ranges::count(made.gpus, gpu) == 0 &&
            try_lock(made.locks.get(), identity_ ^ gpus_[gpu].identity, start, length))
          made.gpus.push_back(gpu);
        if (made.gpus.size() * length == amount) {
          std::ranges::sort(made.gpus);
          return made;
        }
      }
    }
  }
  return {};
}

gpu_pool::lease gpu_pool::take(unsigned amount, const std::atomic<bool>& cancelled) const {
  lease made = try_to_take(amount);
  for (; made.gpus.empty() && !cancelled; made = try_to_take(amount))
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
  return made;
}

std::string gpu_pool::names_of(std::span<const int> gpus) const {
  return fmt::to_string(
      fmt::join(base::texts_of(gpus, [this](int gpu) { return gpus_[gpu].name; }), ","));
}

}  // namespace troupe::stealing
