#include <algorithm>
#include <memory>
#include <mutex>
#include <system_error>
#include <utility>

#include "actors/tasks/actors/command_variables.hpp"
#include "actors/tasks/actors/program_task.hpp"
#include "actors/tasks/actors/trials.hpp"
#include "actors/tasks/actors/worker_lines.hpp"
#include "actors/tasks/process/child.hpp"
#include "actors/tasks/process/shell_text.hpp"
#include "base/core/messages.hpp"
#include "base/core/resources.hpp"

namespace troupe::stealing {

namespace {

/// Throws `input_error`.
process::process_order worker_order(const settings& given) {
  const place& where = given.at(source_of(given, "worker")).where;
  process::process_order order{.run = given.has("shell")
                                          ? given.get<std::string>("shell")
                                          : process::command_of_words(words_of(given)),
                               .shell = process::shell_of(given),
                               .timeout = given.has("timeout") ? given.get<double>("timeout") : 0,
                               .eager = true};
  process::check_text(order.run, where);
  return order;
}

/// One long-lived program. It answers each line that it gets with one line.
class worker {
 public:
  /// Throws `machine_error`.
  explicit worker(process::process_order order) : order_{std::move(order)} {
    order_.cancelled = [this] { return dismissed_ || (cancelled_ != nullptr && *cancelled_); };
    order_.overflow = [this](const process::output_piece& piece) {
      if (output_.size() <= 2 * longest_worker_line)
        output_ += piece[0];
      tail_.add(piece);
    };
    try {
      program_.emplace(order_, true);
    } catch (const std::system_error& problem) {
      throw base::machine_error{"a worker could not start (" + problem.code().message() + ")"};
    }
  }

  [[nodiscard]] const std::vector<std::string>& variables() const { return order_.variables; }

  /// Whether it can take another trial.
  [[nodiscard]] bool is_fit() const { return !ended_; }

  /// Gives nothing if the program had answered before, and ended without looking at this trial.
  std::optional<evaluation> evaluate(const candidate& point, const std::atomic<bool>& cancelled) {
    cancelled_ = &cancelled;
    tail_ = {};
    const std::string request = trial_line(point);
    program_->set_timeout(order_.timeout);
    program_->send(request);
    std::optional<evaluation> result = converse(point);
    cancelled_ = nullptr;
    if (result) {
      has_answered_ = true;
      return result;
    }
    const bool timed_out = ended_->why == process::outcome::cause::timed_out;
    if (has_answered_ && !timed_out && program_->unread() == request.size())
      return std::nullopt;
    if (ended_->why == process::outcome::cause::not_started && !cancelled) {
      process::refuse_missing_shell(order_, *ended_);
      throw base::machine_error{"a worker " + describe(*ended_)};
    }
    return tail_.failure((timed_out ? "" : "the worker ended with ") + describe(*ended_), true);
  }

  /// The end of its input asks it to finish. It has a moment for that.
  void ask_to_leave() {
    program_->close_input();
    program_->set_timeout(2);
  }

  void await_end() {
    if (ended_)
      return;
    const process::process_result result = program_->finish();
    tail_.add(result.rest);
    ended_ = result.ended;
  }

 private:
  /// Gives nothing if the program ends first.
  std::optional<evaluation> converse(const candidate& point) {
    while (const std::optional<std::string> line = next_line()) {
      worker_reply reply = read_reply(*line, point);
      // A line too many would pass for the answer to the next trial.
      if (reply.fault.empty() && program_->unread() > 0)
        reply.fault = fmt::format("the worker's line {} came unasked", base::quote(*line));
      if (reply.result && (has_line() || !output_.empty()))
        reply.fault = fmt::format("the worker's line {} came unasked",
                                  base::quote(output_.substr(0, output_.find('\n'))));
      if (!reply.fault.empty()) {
        dismissed_ = true;
        await_end();
        return evaluation::failed_with(reply.fault);
      }
      if (reply.result)
        return reply.result;
      program_->send(point.report(*reply.step_score) ? "{\"stop\":false}\n" : "{\"stop\":true}\n");
    }
    return std::nullopt;
  }

  /// Blank lines do not count.
  bool has_line() {
    output_.erase(0, output_.find_first_not_of(" \t\r\n"));
    return output_.find('\n') != std::string::npos || output_.size() > longest_worker_line;
  }

  std::optional<std::string> next_line() {
    if (!ended_ && !program_->run_until([this] { return has_line(); }))
      await_end();
    // A program that has ended well may have left out its last newline.
    if (!has_line() && (output_.empty() || !ended_->succeeded()))
      return std::nullopt;
    std::string line = output_.substr(0, output_.find('\n'));
    output_.erase(0, line.size() + 1);
    return line;
  }

  process::process_order order_;
  std::optional<process::child> program_;
  const std::atomic<bool>* cancelled_ = nullptr;
  std::string output_;
  output_tail tail_;
  std::optional<process::outcome> ended_;
  bool has_answered_ = false;
  bool dismissed_ = false;
};

/// The workers of one rank. There are as many as trials have run at once. Any thread may use it.
class worker_pool {
 public:
  explicit worker_pool(process::process_order order) : order_{std::move(order)} {}
  worker_pool(const worker_pool&) = delete;
  worker_pool& operator=(const worker_pool&) = delete;

  ~worker_pool() {
    try {
      for (const auto& each : idle_)
        each->ask_to_leave();
      for (const auto& each : idle_)
        each->await_end();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): they are killed instead.
    }
  }

  evaluation evaluate(const candidate& point, const std::atomic<bool>& cancelled) {
    for (;;) {
      std::unique_ptr<worker> chosen = take();
      const std::optional<evaluation> result = chosen->evaluate(point, cancelled);
      if (chosen->is_fit()) {
        const std::lock_guard lock{mutex_};
        idle_.push_back(std::move(chosen));
      }
      if (result)
        return *result;
    }
  }

 private:
  /// A worker keeps the GPUs that it started with, so it suits only a trial that holds those.
  std::unique_ptr<worker> take() {
    process::process_order order = order_;
    order.variables = gpu_variables();
    std::unique_lock lock{mutex_};
    const auto suited = std::ranges::find(idle_, order.variables, &worker::variables);
    if (suited != idle_.end()) {
      std::unique_ptr<worker> found = std::move(*suited);
      idle_.erase(suited);
      return found;
    }
    lock.unlock();
    return std::make_unique<worker>(std::move(order));
  }

  const process::process_order order_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<worker>> idle_;
};

evaluator prepare_workers(const settings& given) {
  process::renew_guardian();
  const auto workers = std::make_shared<worker_pool>(worker_order(given));
  const auto run = [given, workers](std::span<const candidate> candidates,
                                    const std::atomic<bool>& cancelled) {
    return with_retries(given, candidates.front(), cancelled,
                        [&](unsigned) { return workers->evaluate(candidates.front(), cancelled); });
  };
  return {.run = run, .cores = given.get<unsigned>("cores"), .gpus = process::gpus_of(given)};
}

}  // namespace

task_kind worker_task() {
  return {
      .name = "worker",
      .help =
          "Keeps a program running in each slot, which answers a line of JSON for each candidate",
      .parameters = program_parameters("The program and its arguments", "A shell command instead"),
      .check = [](const settings& given, const std::vector<variable>&) { worker_order(given); },
      .prepare = prepare_workers};
}

}  // namespace troupe::stealing
