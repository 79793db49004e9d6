#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "actors/job/run/status_line.hpp"

namespace troupe::sort {

inline double share_of(std::uint64_t done, std::uint64_t all) {
  return done < all ? static_cast<double>(done) / static_cast<double>(all) : 1;
}

/// Shows lines such as `sort: merging, 40%, 0:30 left`. The time is that of the phase.
class progress_meter {
 public:
  progress_meter(std::string actor, std::function<void(const std::string&)> write)
      : actor_{std::move(actor)}, line_{std::move(write)} {}

  void show(std::string_view phase, std::optional<double> done) {
    const double now = std::chrono::duration<double>{clock::now() - start_}.count();
    if (phase != phase_ || done < done_) {
      phase_ = phase;
      phase_start_ = now;
      first_done_ = done.value_or(0);
    } else if (now < shown_ + 0.1) {
      return;
    }
    shown_ = now;
    done_ = done;
    std::string text = fmt::format("{}: {}", actor_, phase);
    if (done)
      text += fmt::format(", {:.0f}%", 100 * *done);
    if (done && *done > first_done_) {
      const double pace = (now - phase_start_) / (*done - first_done_);
      text += fmt::format(", {} left", jobs::clock_time(pace * (1 - *done)));
    }
    line_.show(text, now, done);
  }

  void clear() { line_.clear(); }
  [[nodiscard]] bool on_terminal() const { return line_.on_terminal(); }

 private:
  using clock = std::chrono::steady_clock;

  std::string actor_;
  jobs::status_line line_;
  clock::time_point start_ = clock::now();
  std::string phase_;
  double phase_start_ = 0;
  double first_done_ = 0;
  std::optional<double> done_;
  double shown_ = 0;
};

}  // namespace troupe::sort
