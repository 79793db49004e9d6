#include "base/trace/trace.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <mutex>
#include <thread>
#include <utility>

#include <pthread.h>

#include "base/system/waiting.hpp"

namespace troupe::base::trace {

/// One thread's part of a recording. Only `finish` ever contends for the lock.
struct lane {
  nanoseconds origin = 0;
  std::size_t limit = 0;

  spin_lock lock{};
  bool closed = false;
  unsigned depth = 0;  // Of the open spans that count as busy time.
  bool waits = false;
  nanoseconds busy_since = 0;
  thread_log log{};
  totals sums{};

  /// The origin comes from another rank's clock, so it may lie a little ahead.
  [[nodiscard]] nanoseconds elapsed() const { return std::max<nanoseconds>(now() - origin, 0); }

  void keep(nanoseconds start, nanoseconds length, activity doing, std::string_view name);
};

struct session {
  struct growing_curve {
    curve kept;
    std::uint64_t offered = 0;
    std::uint64_t next_kept = 0;
    bool last_is_spare = false;
  };

  const std::vector<const void*> sources;
  const nanoseconds origin;
  const std::size_t limit;

  std::mutex mutex{};
  bool closed = false;
  std::map<std::thread::id, std::shared_ptr<lane>> lanes{};
  std::vector<growing_curve> curves{};

  std::shared_ptr<lane> own_lane();
};

std::atomic<unsigned> recordings{0};

namespace {

constexpr nanoseconds most_buckets = 2048;
constexpr std::size_t longest_name = 200;

std::mutex sessions_mutex;
std::vector<std::shared_ptr<session>> sessions;
std::atomic<std::uint64_t> sessions_version{0};

struct membership {
  std::shared_ptr<session> in;
  std::shared_ptr<lane> own{};
};

thread_local lane* open_lane = nullptr;

/// Each thread has a copy of the list of sessions, so that an event takes no shared lock.
membership* find(const void* source) {
  thread_local std::vector<membership> known;
  thread_local std::uint64_t known_version = 0;
  if (known_version != sessions_version) {
    const std::lock_guard lock{sessions_mutex};
    std::erase_if(known,
                  [](const membership& old) { return std::ranges::count(sessions, old.in) == 0; });
    for (const auto& each : sessions)
      if (std::ranges::count(known, each, &membership::in) == 0)
        known.push_back({each});
    known_version = sessions_version;
  }
  for (membership& each : known) {
    if (source == enclosing) {
      if (each.own && each.own.get() == open_lane)
        return &each;
    } else if (std::ranges::count(each.in->sources, source) > 0) {
      if (!each.own)
        each.own = each.in->own_lane();
      return &each;
    }
  }
  return nullptr;
}

template <class Change>
void change_lane(const void* source, Change change) {
  if (const membership* found = any_recording() ? find(source) : nullptr) {
    const std::lock_guard lock{found->own->lock};
    if (!found->own->closed)
      change(*found->own);
  }
}

/// The thread that takes a checkpoint only waits for the actors and the disk.
bool is_work(activity doing) {
  return doing != activity::checkpoint;
}

}  // namespace

nanoseconds now() {
  return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

void series::reach(nanoseconds at) {
  buckets_.resize(most_buckets);
  for (; at >= width_ * most_buckets; width_ *= 2) {
    for (std::size_t i = 0; i < buckets_.size(); ++i)
      buckets_[i] = 2 * i < buckets_.size() ? buckets_[2 * i] + buckets_[2 * i + 1] : 0;
  }
}

void series::add(nanoseconds at, double amount) {
  reach(at);
  buckets_[at / width_] += amount;
}

void series::cover(nanoseconds from, nanoseconds to) {
  reach(to);
  for (nanoseconds bucket = from / width_; from < to; ++bucket) {
    const nanoseconds edge = std::min(to, (bucket + 1) * width_);
    buckets_[bucket] += static_cast<double>(edge - from);
    from = edge;
  }
}

void series::merge(const series& other) {
  reach(other.width_ * most_buckets - 1);
  for (std::size_t i = 0; i < other.buckets_.size(); ++i)
    buckets_[i * other.width_ / width_] += other.buckets_[i];
}

std::vector<double> series::resampled(nanoseconds end, std::size_t parts) const {
  std::vector<double> result(parts);
  const auto count = static_cast<double>(parts);
  const double parts_per_bucket =
      static_cast<double>(width_) * count / static_cast<double>(std::max<nanoseconds>(end, 1));
  for (std::size_t i = 0; i < buckets_.size(); ++i) {
    const double from = static_cast<double>(i) * parts_per_bucket;
    const double to = std::min(from + parts_per_bucket, count);
    if (from >= count)
      result.back() += buckets_[i];
    for (double at = from; at < to;) {
      const double edge = std::min(to, std::floor(at) + 1);
      result[static_cast<std::size_t>(at)] += buckets_[i] * (edge - at) / (to - from);
      at = edge;
    }
  }
  return result;
}

dealings& dealings::operator+=(const dealings& more) {
  bytes += more.bytes;
  packets += more.packets;
  steals += more.steals;
  stolen_tasks += more.stolen_tasks;
  return *this;
}

void lane::keep(nanoseconds start, nanoseconds length, activity doing, std::string_view name) {
  if (length > log.longest_dropped && log.spans.size() >= limit) {
    const auto middle = log.spans.begin() + std::ssize(log.spans) / 2;
    std::ranges::nth_element(log.spans, middle, std::greater{}, &interval::length);
    log.longest_dropped = middle->length;
    log.dropped_spans += log.spans.end() - middle;
    log.spans.erase(middle, log.spans.end());
  }
  if (length > log.longest_dropped)
    log.spans.push_back({start, length, doing, std::string{name.substr(0, longest_name)}});
  else
    ++log.dropped_spans;
}

/// A thread that gets the id of one that has ended goes on in its lane.
std::shared_ptr<lane> session::own_lane() {
  const std::lock_guard lock{mutex};
  std::shared_ptr<lane>& own = lanes[std::this_thread::get_id()];
  if (!own) {
    own.reset(new lane{.origin = origin, .limit = limit, .closed = closed});
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    own->log.name = name.data();
  }
  return own;
}

recording::recording(std::vector<const void*> sources, nanoseconds origin, std::size_t limit)
    : session_{new session{std::move(sources), origin, limit}} {
  const std::lock_guard lock{sessions_mutex};
  sessions.push_back(session_);
  ++sessions_version;
  ++recordings;
}

recording::~recording() {
  if (session_)
    finish();
}

rank_log recording::finish() {
  const std::shared_ptr<session> ended = std::exchange(session_, nullptr);
  {
    const std::lock_guard lock{sessions_mutex};
    std::erase(sessions, ended);
    ++sessions_version;
    --recordings;
  }
  rank_log result;
  const std::lock_guard lock{ended->mutex};
  ended->closed = true;
  for (const auto& [id, each] : ended->lanes) {
    const std::lock_guard held{each->lock};
    each->closed = true;
    totals sums = std::exchange(each->sums, {});
    if (each->depth > 0 && !each->waits)
      sums.busy.cover(each->busy_since, each->elapsed());
    result.sums.busy.merge(sums.busy);
    result.sums.sent.merge(sums.sent);
    result.sums.received.merge(sums.received);
    result.sums.tasks += sums.tasks;
    for (const auto& [peer, dealt] : sums.peers)
      result.sums.peers[peer] += dealt;
    if (!each->log.spans.empty() || !each->log.steals.empty())
      result.threads.push_back(std::exchange(each->log, {}));
  }
  std::ranges::sort(result.threads, {}, &thread_log::name);
  for (session::growing_curve& each : std::exchange(ended->curves, {}))
    result.curves.push_back(std::move(each.kept));
  return result;
}

void span::open(const void* source) {
  const membership* found = find(source);
  if (found == nullptr)
    return;
  lane_ = found->own;
  outer_ = std::exchange(open_lane, lane_.get());
  start_ = lane_->elapsed();
  const std::lock_guard lock{lane_->lock};
  if (is_work(doing_) && lane_->depth++ == 0)
    lane_->busy_since = start_;
}

void span::close() {
  open_lane = outer_;
  const nanoseconds end = lane_->elapsed();
  const std::lock_guard lock{lane_->lock};
  if (lane_->closed)
    return;
  if (is_work(doing_) && --lane_->depth == 0)
    lane_->sums.busy.cover(lane_->busy_since, end);
  lane_->sums.tasks += doing_ == activity::task ? 1 : 0;
  if (!name_.empty())
    lane_->keep(start_, end - start_, doing_, name_);
}

waiting::waiting() : lane_{any_recording() ? open_lane : nullptr} {
  if (lane_ == nullptr)
    return;
  const std::lock_guard lock{lane_->lock};
  if (!std::exchange(lane_->waits, true) && lane_->depth > 0 && !lane_->closed)
    lane_->sums.busy.cover(lane_->busy_since, lane_->elapsed());
}

waiting::~waiting() {
  if (lane_ == nullptr)
    return;
  const std::lock_guard lock{lane_->lock};
  lane_->waits = false;
  lane_->busy_since = lane_->elapsed();
}

void note_sent(const void* source, int to, std::size_t bytes) {
  change_lane(source, [&](lane& own) {
    own.sums.sent.add(own.elapsed(), static_cast<double>(bytes));
    own.sums.peers[to] += {.bytes = bytes, .packets = 1};
  });
}

void note_received(const void* source, std::size_t bytes) {
  change_lane(source,
              [&](lane& own) { own.sums.received.add(own.elapsed(), static_cast<double>(bytes)); });
}

void note_steal(const void* source, int victim, std::size_t tasks) {
  change_lane(source, [&](lane& own) {
    own.sums.peers[victim] += {.steals = 1, .stolen_tasks = tasks};
    if (own.log.steals.size() < own.limit)
      own.log.steals.push_back({own.elapsed(), victim, tasks});
    else
      ++own.log.dropped_steals;
  });
}

void note_point(const void* source, std::string_view actor, std::string_view x_name, double x,
                std::string_view y_name, double y) {
  const membership* found = any_recording() ? find(source) : nullptr;
  if (found == nullptr || !std::isfinite(x) || !std::isfinite(y))
    return;
  const std::lock_guard lock{found->in->mutex};
  auto& curves = found->in->curves;
  auto own = std::ranges::find_if(curves, [&](const session::growing_curve& each) {
    return each.kept.actor == actor && each.kept.x_name == x_name && each.kept.y_name == y_name;
  });
  if (own == curves.end()) {
    const curve named{std::string{actor}, std::string{x_name}, std::string{y_name}};
    own = curves.insert(own, session::growing_curve{named});
  }
  if (own->last_is_spare)
    own->kept.points.pop_back();
  own->kept.points.push_back({found->own->elapsed(), x, y});
  own->last_is_spare = own->offered++ < own->next_kept;
  if (!own->last_is_spare)
    own->next_kept = own->offered + own->offered / 64;
}

}  // namespace troupe::base::trace
