#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "actors/evolve/trials/trial.hpp"
#include "actors/job/plan/plan.hpp"
#include "base/files/record_file.hpp"

namespace troupe::engines {

/// The trials of earlier runs.
struct past_trials {
  std::vector<std::vector<double>> points;  ///< By number.
  std::map<std::uint64_t, trial_result> results;

  /// What happened, in order: the result of the trial with this number, or else the next proposal.
  std::deque<std::optional<std::uint64_t>> events;
};

/// The record of a search's proposals and results, from which it can be replayed. It is kept in a
/// file, or in checkpoints, or not at all. docs/reference/formats.md has the layout.
class study {
 public:
  explicit study(const problem& spec) : problem_{spec} {}

  /// Opens or creates the file, and reads its trials. `algorithm` becomes the one that the study
  /// began with. Throws `input_error`, with the file untouched, if it is in use or damaged, or is
  /// about another search than the actor's.
  void open(const std::string& path, const std::vector<jobs::planned_actor>& plan,
            std::size_t actor, search_algorithm& algorithm);

  /// For a search without a file, whose checkpoints must hold the trials.
  void keep_in_memory() { kept_.emplace(); }

  [[nodiscard]] std::vector<std::string> warnings() const;

  past_trials past;

  /// Once one of these returns, the event survives the death of the process. They throw `error`.
  void add_proposal(std::span<const double> point);
  void add_result(std::uint64_t number, const trial_result& result);

  /// Takes back all that came after the last success, so that those trials run again.
  void withdraw_failures();

  /// Makes the events survive the death of the machine.
  void sync();

  /// A checkpoint leaves out the failures that no success has followed. A file has them anyway.
  void save(const checkpoint_writer& out);
  void load(const checkpoint_reader& in);

 private:
  void append(const std::string& message);
  void add_event(std::string message, bool is_success);
  void read_events(const std::vector<std::string>& messages, const place& where);

  const problem& problem_;
  std::optional<base::record_file> file_;
  std::optional<std::vector<std::string>> kept_;
  std::uint64_t events_ = 0;
  std::uint64_t confirmed_ = 0;  // The events up to the last success.
  std::chrono::steady_clock::time_point synced_;
};

}  // namespace troupe::engines
