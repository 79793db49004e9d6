#include "actors/evolve/engines/host_engine.hpp"

#include <algorithm>

namespace troupe::engines {

host_engine::host_engine(const problem& spec, search_log& record, pool& threads,
                         const std::optional<device_options>& gpu)
    : problem_{spec},
      log_{record},
      search_{spec.space, spec.options},
      formulas_{spec, gpu},
      loop_{threads,
            search_,
            as_function(),
            {.degree = gpu ? 1U : 0U,
             .part_size = gpu ? 0 : formulas_.part_size(),
             .on_batch = [this](const point_batch& points, std::span<const double> values,
                                std::span<const double> violations) {
               log_.add(points, values, violations);
             }}} {}

search_function host_engine::as_function() {
  if (problem_.constraints.empty()) {
    return [this](const point_batch& part, std::span<double> values) {
      evaluate_part(part, values, {});
    };
  }
  return [this](const point_batch& part, std::span<double> values, std::span<double> violations) {
    evaluate_part(part, values, violations);
  };
}

std::string_view host_engine::algorithm() const {
  return to_string(search_.algorithm());
}

std::unique_ptr<search::generations> host_engine::copy_search() const {
  if (!now_.finished.empty())
    return nullptr;
  if (search_.generations() > 0)
    return search::generations::load(problem_.space, problem_.options, false, search_.save());
  return std::make_unique<search::generations>(problem_.space, problem_.options, false,
                                               search_.algorithm());
}

void host_engine::open() {
  if (!now_.finished.empty())
    return;
  asked_ = search_.ask();
  now_.finished.assign(asked_.size(), 0);
  now_.values.resize(asked_.size());
  now_.violations.assign(asked_.size(), 0);
}

void host_engine::run_until(clock::time_point deadline) {
  // Taking up a generation again passes over all of it, which in a huge one would fill a slice.
  constexpr std::chrono::nanoseconds least_per_point{100};
  deadline_ = std::max(deadline, clock::now() + least_per_point * std::ssize(now_.finished));
  advanced_ = false;
  try {
    do {
      open();
      loop_.step();
      settle();
    } while (!log_.ended() && !log_.is_full() && clock::now() < deadline);
  } catch (const slice_over&) {
    if (must_cut_short())
      cut_short();
  }
}

void host_engine::evaluate_part(const point_batch& part, std::span<double> values,
                                std::span<double> violations) {
  const std::size_t first = part.first - asked_.first;
  const std::span finished = std::span{now_.finished}.subspan(first, part.size());
  const std::span kept_values = std::span{now_.values}.subspan(first, values.size());
  const std::span kept_violations = std::span{now_.violations}.subspan(first, violations.size());
  if (std::ranges::count(finished, 0) > 0) {
    // `run_until` has looked at the clock for a generation's first part.
    if (first > 0 && advanced_.load(std::memory_order_relaxed) && clock::now() >= deadline_)
      throw slice_over{};
    formulas_.evaluate(part, kept_values, kept_violations);
    std::ranges::fill(finished, 1);
    advanced_.store(true, std::memory_order_relaxed);
  }
  std::ranges::copy(kept_values, values.begin());
  std::ranges::copy(kept_violations, violations.begin());
}

void host_engine::settle() {
  now_.finished.clear();
  settle_generation(search_, search_.generations(), told_, log_);
}

/// A search ends with a result, so the wall time waits for the first evaluation that succeeds.
bool host_engine::must_cut_short() const {
  return log_.out_of_time() && !status().best.x.empty();
}

void host_engine::cut_short() {
  const search_status end = status();
  for (std::size_t row = 0; row < now_.finished.size(); ++row) {
    if (now_.finished[row] != 0)
      log_.add(entry_at(row));
  }
  now_.finished.clear();
  if (end.evaluations > log_.status().evaluations)
    log_.mark(end.evaluations, end.best.value);
  log_.settle(end, "wall_time");
}

log_entry host_engine::entry_at(std::size_t row) const {
  return {asked_.first + row, asked_[row], {&now_.values[row], 1}, now_.violations[row]};
}

search_status host_engine::status() const {
  search_status now = log_.status();
  for (std::size_t row = 0; row < now_.finished.size(); ++row) {
    if (now_.finished[row] != 0)
      count_entry(entry_at(row), problem_.options.maximize, now);
  }
  return now;
}

void host_engine::save(const checkpoint_writer& out) {
  log_.save(out);
  out.save("optimizer", search_.save());
  now_.save(out);
}

void host_engine::load(const checkpoint_reader& in) {
  log_.load(in);
  std::string bytes;
  in.load("optimizer", bytes);
  search_.load(bytes);
  now_.load(in);
  if (now_.finished.empty())
    return;
  asked_ = search_.ask();
  now_.require_fit(asked_);
}

}  // namespace troupe::engines
