#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

/// Records what a rank's threads do, for `--trace` and `--report`.
///
/// Code that does something notable names its *source*: the address of the pool, actor system or
/// runtime that it works for. A `recording` takes the events of its own sources alone, so runtimes
/// in one process do not mix. While nothing records, an event costs one load and one branch.
namespace troupe::base::trace {

using nanoseconds = std::int64_t;

/// This host's steady clock.
nanoseconds now();

enum class activity : std::uint8_t { handler, pool, offload, task, command, checkpoint };

/// Amounts over time in constant space: when time outgrows the buckets, they double in width.
class series {
 public:
  void add(nanoseconds at, double amount);

  /// Adds to each bucket the part of the interval that falls into it.
  void cover(nanoseconds from, nanoseconds to);

  void merge(const series& other);

  /// The amounts in equal parts of the time until `end`. The last part takes all that came later.
  [[nodiscard]] std::vector<double> resampled(nanoseconds end, std::size_t parts) const;

 private:
  void reach(nanoseconds at);

  std::vector<double> buckets_;
  nanoseconds width_ = 1024;
};

struct interval {
  nanoseconds start = 0;
  nanoseconds length = 0;
  activity doing = activity::handler;
  std::string name;
};

struct steal {
  nanoseconds at = 0;
  int victim = 0;
  std::uint64_t tasks = 0;
};

/// A thread that reaches its limit drops the shorter half of its spans, and from then on all that
/// are as short. Of its steals it keeps the first.
struct thread_log {
  std::string name;
  std::vector<interval> spans;
  std::vector<steal> steals;
  std::uint64_t dropped_spans = 0;
  std::uint64_t dropped_steals = 0;
  nanoseconds longest_dropped = -1;
};

/// What a rank sent to another, and stole from it.
struct dealings {
  std::uint64_t bytes = 0;
  std::uint64_t packets = 0;
  std::uint64_t steals = 0;
  std::uint64_t stolen_tasks = 0;

  dealings& operator+=(const dealings& more);

  void serialize(auto& archive) { archive(bytes, packets, steals, stolen_tasks); }
};

/// Sums that count every event, dropped or not.
struct totals {
  series busy;  ///< Nanoseconds in handlers and pool tasks, without their waits.
  series sent;
  series received;
  std::map<int, dealings> peers;
  std::uint64_t tasks = 0;
};

struct point {
  nanoseconds at = 0;
  double x = 0;
  double y = 0;

  void serialize(auto& archive) { archive(at, x, y); }
};

/// Holds the first points and the last. Between them, the gaps grow to a 64th of the points so far.
struct curve {
  std::string actor;
  std::string x_name;
  std::string y_name;
  std::vector<point> points{};

  void serialize(auto& archive) { archive(actor, x_name, y_name, points); }
};

struct rank_log {
  std::vector<thread_log> threads;
  totals sums;
  std::vector<curve> curves;
};

struct lane;
struct session;

class recording {
 public:
  /// Times count from `origin`, a reading of `now`. Each thread keeps at most `limit` spans, and as
  /// many steals.
  recording(std::vector<const void*> sources, nanoseconds origin, std::size_t limit);
  recording(const recording&) = delete;
  recording& operator=(const recording&) = delete;
  ~recording();

  /// Stops, and hands over what was recorded. A span that is still open only counts as busy time.
  rank_log finish();

 private:
  std::shared_ptr<session> session_;
};

extern std::atomic<unsigned> recordings;

inline bool any_recording() {
  return recordings.load(std::memory_order_relaxed) != 0;
}

/// As a source: that of the span that is open on this thread, if any.
inline constexpr const void* enclosing = nullptr;

/// Records its own lifetime. `name` must last as long, and is cut at 200 bytes. A span without a
/// name only counts as busy time.
class span {
 public:
  span(const void* source, activity doing, std::string_view name) : doing_{doing}, name_{name} {
    if (any_recording()) [[unlikely]]
      open(source);
  }
  span(const span&) = delete;
  span& operator=(const span&) = delete;
  ~span() {
    if (lane_) [[unlikely]]
      close();
  }

 private:
  void open(const void* source);
  void close();

  std::shared_ptr<lane> lane_;
  lane* outer_ = nullptr;
  nanoseconds start_ = 0;
  activity doing_;
  std::string_view name_;
};

/// Takes its lifetime out of the busy time of the span that is open on this thread.
class waiting {
 public:
  waiting();
  waiting(const waiting&) = delete;
  waiting& operator=(const waiting&) = delete;
  ~waiting();

 private:
  lane* lane_;
};

void note_sent(const void* source, int to, std::size_t bytes);
void note_received(const void* source, std::size_t bytes);
void note_steal(const void* source, int victim, std::size_t tasks);

/// A point that is not finite is left out.
void note_point(const void* source, std::string_view actor, std::string_view x_name, double x,
                std::string_view y_name, double y);

}  // namespace troupe::base::trace
