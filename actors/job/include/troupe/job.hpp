#pragma once

#include <any>
#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <troupe/kind.hpp>
#include <troupe/runtime_options.hpp>
#include <troupe/settings.hpp>

namespace troupe {

class runtime;

/// One `[actors.NAME]` table. Nothing is checked until the job is checked or run.
struct actor_spec {
  /// Sets a parameter of the kind.
  actor_spec& set(const std::string& key, value setting);

  /// Feeds an input port from `ACTOR.PORT`. A port can have several sources.
  actor_spec& in(const std::string& port, const std::string& source);

  /// Names the actor that answers one of the kind's calls.
  actor_spec& uses(const std::string& call, const std::string& actor);

  actor_spec& on(const placement& ranks);

  std::string name;
  value::table keys;  ///< As in a job file: `kind`, `on`, `instances`, `device`, `in`, `uses`,
                      ///< `after` and parameters.
  place where;

  /// What no job file can hold, such as a function. The kind reads it with `settings::attached`.
  /// Each rank keeps its own, and neither `to_toml` nor a checkpoint sees it.
  std::any attached{};
};

/// A C++ type that stands for a kind and its parameters, such as `tasks`. `describe` sets the
/// actor's keys, `kind` included. If there is a `static Result read(const value::table& reports)`,
/// that gives the actor's result.
template <class T>
concept actor_description =
    requires(const T& description, actor_spec& actor) { description.describe(actor); };

/// An actor that was added from a description. It is valid as long as the job, and converts to the
/// actor's name.
template <class Description>
class added_actor {
 public:
  explicit added_actor(actor_spec& spec) : spec_{&spec} {}

  actor_spec* operator->() const { return spec_; }
  operator const std::string&() const { return spec_->name; }

 private:
  actor_spec* spec_;
};

/// The `[job]` table.
struct job_options {
  std::uint64_t seed = 0;

  /// Shared libraries that register more kinds when they are loaded.
  std::vector<std::string> plugins{};

  /// Leaves out progress. Warnings and errors still appear.
  bool quiet = false;

  /// A folder for checkpoints, which all ranks must see. A job that completes empties it.
  std::string checkpoint{};

  /// From the end of one checkpoint to the next. The default is a minute.
  std::optional<runtime_options::seconds> checkpoint_every{};

  /// Goes on from the folder's checkpoint, if it has one. Without this, such a folder is refused.
  bool resume = false;

  /// After this long, or once `*stop` is true on any rank, the job takes a checkpoint and throws
  /// `stopped`. Without a checkpoint, it fails. A signal handler may set `*stop`.
  std::optional<runtime_options::seconds> time_limit{};
  const std::atomic<bool>* stop = nullptr;

  /// Files for a timeline of all ranks that Perfetto opens, and for a page of HTML about the run.
  std::string trace{};
  std::string report{};
};

/// What a job's actors reported. Every rank gets the same.
struct job_result {
  /// The reports of the actor of that name. Throws `error` if the job had no such actor.
  const value::table& operator[](std::string_view actor) const;
  const value::table& operator[](const actor_spec& actor) const { return (*this)[actor.name]; }

  /// The result of the description's own type, if it has one, or else the reports.
  template <class Description>
  auto operator[](const added_actor<Description>& actor) const {
    const value::table& reports = (*this)[actor->name];
    if constexpr (requires { Description::read(reports); })
      return Description::read(reports);
    else
      return reports;
  }

  std::map<std::string, value::table, std::less<>> actors;
  int ranks = 0;
  double seconds = 0;
  std::string device;  ///< `cuda` if an actor with a GPU path reported that `device`, else `cpu`.
  int lost_ranks = 0;  ///< How many of the `ranks` have died; see `runtime_options::survive`.
};

/// A graph of named actors. Build it in C++ or read it from TOML, then pass it to `runtime::run`.
class job {
 public:
  job(job_options chosen = {}) : options{std::move(chosen)} {}

  /// Reads a job file; its paths become relative to the working folder. Each override is
  /// `KEY=VALUE` with a dotted key, as for `--set`. Throws `input_error`.
  static job read(const std::string& path, const std::vector<std::string>& overrides = {});

  /// The reference stays valid as long as the job. Throws `input_error` if the name is taken.
  actor_spec& add(const std::string& name, const std::string& kind_name);
  actor_spec& add(const std::string& name, const std::string& kind_name, const placement& ranks) {
    return add(name, kind_name).on(ranks);
  }

  template <actor_description Description>
  added_actor<Description> add(const std::string& name, const Description& description) {
    actor_spec& actor = add(name, "");
    description.describe(actor);
    return added_actor<Description>{actor};
  }

  template <actor_description Description>
  added_actor<Description> add(const std::string& name, const Description& description,
                               const placement& ranks) {
    const added_actor<Description> actor = add(name, description);
    actor->on(ranks);
    return actor;
  }

  /// Throws `input_error` if there is no such actor.
  actor_spec& operator[](std::string_view name);

  /// Throws `input_error` at the first mistake that shows without knowing the ranks.
  void check() const;

  /// The job as a job file that gives the same run from the working folder.
  [[nodiscard]] std::string to_toml() const;

  /// What `runtime::run(job)` calls.
  job_result run_on(runtime& host) const;

  job_options options;

  /// The `[runtime]` table. Pass it to the runtime's constructor; `run` cannot apply it.
  runtime_options runtime_settings;

  std::deque<actor_spec> actors;
};

}  // namespace troupe
