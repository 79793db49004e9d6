#pragma once

#include <functional>
#include <optional>
#include <string>
#include <typeindex>
#include <vector>

#include <caf/fwd.hpp>

#include <troupe/settings.hpp>

namespace troupe {

struct job_context;
struct variable;

/// One setting of a kind. Validation, `--help` and the reference page all come from this.
struct parameter {
  enum class type {
    boolean,
    integer,
    real,
    text,
    input_path,
    output_path,
    table,
    task,  ///< A table that names a task kind and sets its parameters. Read it with `named_task`.
    program,  ///< A list of a program and its arguments. With a slash, the program is an input
              ///< path.
  };

  std::string name;
  type holds = type::text;
  std::string help;
  std::optional<value> fallback{};  ///< The default. Without one, the parameter may be absent.
  bool required = false;
  bool list = false;  ///< Takes several values. A single one is read as a list of one.
  std::optional<double> least{};
  std::optional<double> most{};
  std::vector<std::string> choices{};  ///< The allowed texts, if they are limited.
  std::vector<std::string> flags{};    ///< Command-line names besides `--NAME`, such as `-b`.
  bool free_on_resume = false;         ///< It may differ from the run that wrote the checkpoint.
};

/// One end of a stream. Only ports of the same record type connect.
struct port {
  std::string name;
  std::type_index record;
  std::string record_name;
  std::string help;
  bool needs_reader = false;  ///< For an output: the actor cannot finish unless something reads it.
  bool optional = false;      ///< For an input: it may stay unconnected, and then ends at once.
};

/// A port for batches of type `Record`, which must be a message type.
template <class Record>
port port_of(std::string name, std::string record_name, std::string help) {
  return {std::move(name), typeid(Record), std::move(record_name), std::move(help)};
}

/// An actor that a kind sends requests to: `uses.NAME = "ACTOR"` in a job file.
struct call {
  std::string name;
  std::string protocol;  ///< The other actor's kind must serve it.
  std::string help;
  bool optional = false;

  /// For the protocol "evaluate": the variables that the caller's candidates will have.
  std::function<std::vector<variable>(const settings&)> proposes{};
};

/// The ranks that run an actor. Each has one instance, unless the actor has the key `instances`.
struct placement {
  enum class rule { listed, each_rank, each_node };

  placement(int rank = 0) : ranks{rank} {}
  placement(std::vector<int> listed) : ranks{std::move(listed)} {}
  placement(rule spread) : how{spread} {}

  rule how = rule::listed;
  std::vector<int> ranks;
};

inline constexpr placement::rule each_rank = placement::rule::each_rank;
inline constexpr placement::rule each_node = placement::rule::each_node;

/// A type of actor that jobs can name.
struct kind {
  std::string name;
  std::string help;
  std::vector<parameter> parameters{};
  std::vector<port> inputs{};  ///< Each must be connected, unless it is optional.
  std::vector<port> outputs{};
  std::vector<call> calls{};          ///< The same.
  std::vector<std::string> serves{};  ///< The protocols that it answers.
  placement on{};                     ///< The default placement.
  bool single = false;                ///< It cannot have several instances.
  bool gpu = false;                   ///< It has a GPU path, so `device` may be `cuda`.
  bool checkpoints = false;  ///< Its actors save their state for checkpoints, or have none.

  /// Checks what no single parameter can, before any work starts. `settings::connected` tells it
  /// which optional inputs and calls the actor has. Throws `input_error`.
  std::function<void(const settings&)> check{};

  /// For a kind that serves "evaluate": refuses a caller's variables by throwing `input_error`.
  std::function<void(const settings&, const std::vector<variable>&)> accepts{};

  /// Creates one instance. Use `spawner<YourActor>` from <troupe/job_actor.hpp>.
  std::function<caf::actor(caf::actor_system&, job_context)> spawn{};

  /// The files that it reads besides those of its `input_path` parameters, so that no output of the
  /// job overwrites them.
  std::function<std::vector<value>(const settings&)> other_inputs{};
};

/// Makes a kind available to every job in this process. Throws `error` if the name is taken.
void register_kind(kind added);

/// The kind of that name, or null. A kind stays valid until the process ends.
const kind* find_kind(std::string_view name);

/// The names of all kinds, sorted.
std::vector<std::string> kind_names();

}  // namespace troupe
