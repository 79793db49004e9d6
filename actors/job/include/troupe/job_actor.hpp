#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <caf/actor_system.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/message_handler.hpp>

#include <troupe/atomic_file.hpp>
#include <troupe/checkpoint.hpp>
#include <troupe/device.hpp>
#include <troupe/kind.hpp>
#include <troupe/message.hpp>
#include <troupe/pool.hpp>
#include <troupe/runtime.hpp>

namespace troupe {

struct job_options;

namespace jobs {
class run_state;
}

/// Says which instance of which actor is being created. Pass it on to `job_actor`.
struct job_context {
  std::shared_ptr<jobs::run_state> run;
  std::size_t actor = 0;
  std::size_t instance = 0;
};

/// The base of every kind: an ordinary CAF actor with ports, parameters and a way to the pool.
///
/// An instance is *done* when its inputs have ended, its generators are spent, and it has no hold
/// and no offloaded work. Its outputs then end. It still answers messages until all actors are done
/// and no message is left in flight, so one that only serves calls needs to do nothing special.
///
/// An exception from any handler or offloaded work fails the job on all ranks. Call the members
/// from the actor's own handlers, unless they say otherwise. None of them blocks.
class job_actor : public caf::event_based_actor {
 public:
  /// Keeps the actor from being done, until the last copy is reset or destroyed.
  using hold_token = std::shared_ptr<void>;

  job_actor(caf::actor_config& config, job_context context);
  ~job_actor() override;

  const char* name() const override;

 protected:
  /// Called once every instance of every actor exists and those in its `after` are done, before any
  /// message or batch arrives. Sets up the ports, and returns handlers for the actor's own
  /// messages, if it has any.
  virtual caf::message_handler start() = 0;

  /// These seven may be called from any thread.
  [[nodiscard]] const settings& parameters() const;
  [[nodiscard]] std::uint64_t seed() const;
  [[nodiscard]] std::size_t instance() const;
  [[nodiscard]] std::size_t instances() const;
  [[nodiscard]] runtime& host() const;

  /// The actor's `device` key, and this rank's share of its node's GPUs.
  [[nodiscard]] device_options device() const;

  /// Set when the job has failed. Long offloaded work should look at it and return.
  [[nodiscard]] const std::atomic<bool>& cancelled() const;

  /// The instances of this actor, of the actor behind a call, and of an input's sources. There
  /// are none behind an optional call or input that is not connected.
  [[nodiscard]] std::vector<caf::actor> peers() const;
  [[nodiscard]] std::vector<caf::actor> used(std::string_view call) const;
  [[nodiscard]] std::vector<caf::actor> sources(std::string_view input) const;

  /// One of `peers`, in a time that does not grow with their number.
  [[nodiscard]] caf::actor peer(std::size_t number) const;

  /// Handles an input's batches. The source gets its credit back once `handler` has returned, the
  /// work that it offloaded has finished, and this actor's outputs have room.
  template <class Record, class Handler>
  void on_batch(std::string_view input, Handler handler) {
    listen(input, typeid(Record), [handler](caf::message& batch) mutable {
      handler(std::move(batch.get_mutable_as<Record>(0)));
    });
  }

  /// Calls `handler` when every source of an input has ended, and the batches have been handled.
  void on_end(std::string_view input, std::function<void()> handler);

  /// Sends a batch to each actor that reads this output. Where that actor has several instances,
  /// they take turns. Without credit the batch waits here, so a source asks `has_room` first.
  template <class Record>
  void emit(std::string_view output, Record batch) {
    push(output, typeid(Record), caf::make_message(std::move(batch)));
  }

  /// Whether any actor reads this output.
  [[nodiscard]] bool is_read(std::string_view output) const;

  /// Whether no batch is waiting for credit on any output.
  [[nodiscard]] bool has_room() const;

  /// Calls `handler` each time `has_room` becomes true again.
  void on_room(std::function<void()> handler);

  /// Emits what `next` returns whenever there is room, until it returns an empty optional.
  template <class Next>
  void generate(const std::string& output, Next next) {
    drive([this, output, next]() mutable {
      auto batch = next();
      const bool more = batch.has_value();
      if (more)
        emit(output, std::move(*batch));
      return more;
    });
  }

  [[nodiscard]] hold_token hold();

  /// Runs `work` on the pool, and then `then` with its result as one of this actor's handlers.
  /// `where` is a `priority`, or a `strand` for work that must run in order. The actor's members
  /// outlive the work, even if the job fails. After a failure, queued work is skipped.
  template <class Where, class Work, class Then>
  void offload(const Where& where, Work work, Then then) {
    submit(where,
           [work = std::move(work), then = std::move(then)]() mutable -> std::function<void()> {
             if constexpr (std::is_void_v<decltype(work())>) {
               work();
               return then;
             } else {
               return [result = std::make_shared<decltype(work())>(work()), then]() mutable {
                 then(std::move(*result));
               };
             }
           });
  }

  /// For a checkpoint, all instances of all actors first come to rest, then save, then go on. An
  /// instance is at rest when its generators are paused, its sources are at rest, and its batches
  /// and offloaded work are finished. Once some actor's inputs have all ended, no more checkpoints
  /// are taken. An input that had ended before a checkpoint ends again after a resume.
  ///
  /// This is called to save the instance's state. Work that it offloads finishes before going on.
  void on_save(std::function<void(checkpoint_writer)> handler);

  /// What the actor saved, if the job resumes from a checkpoint. Load it in `start`.
  [[nodiscard]] std::optional<checkpoint_reader> resumed() const;

  /// For an actor that is driven by its own messages. `pause` is called when a checkpoint begins,
  /// and the instance is not at rest until it lets go of the token. From then until `go_on`, it
  /// must not emit, nor send what changes the state that another actor saves.
  void on_pause(std::function<void(hold_token)> pause, std::function<void()> go_on);

  /// The job's options, such as its checkpoint folder. Any thread may call this.
  [[nodiscard]] const job_options& options() const;

  /// Adds a field to the job's result and to `--json`. If several instances report the same field,
  /// the first instance's value stands. This and the next five may be called from any thread.
  void report(const std::string& field, value reported) const;

  /// Adds a point to the actor's curve on the job's report page, such as the loss by examples.
  void plot(std::string_view x_name, double x, std::string_view y_name, double y) const;

  /// Text for rank 0's standard error, unless the job is quiet. Lines bring their own newline.
  void progress(std::string_view text) const;

  /// One line for rank 0's standard error, quiet or not.
  void warn(std::string_view line) const;

  /// Text for rank 0's standard output. It blocks while that is full, so offload bulk output.
  void print(std::string_view text) const;

  /// A file that replaces `path` only if the whole job succeeds, or when another actor starts
  /// `after` this one. Do not commit it yourself.
  [[nodiscard]] atomic_file& create_output(const std::string& path) const;

 private:
  using job_work = std::function<std::function<void()>()>;
  class wiring;

  caf::behavior make_behavior() final;
  void on_exit() final;
  void listen(std::string_view input, std::type_index record,
              std::function<void(caf::message&)> handler);
  void push(std::string_view output, std::type_index record, const caf::message& batch);
  void drive(std::function<bool()> step);
  void submit(priority level, job_work work);
  void submit(const strand& serial, job_work work);
  std::function<void()> as_task(job_work work);

  job_context context_;
  std::unique_ptr<wiring> wiring_;
};

/// The `spawn` member of a kind whose actors are of class `Actor`.
template <std::derived_from<job_actor> Actor>
caf::actor spawner(caf::actor_system& system, job_context context) {
  return system.spawn<Actor>(std::move(context));
}

}  // namespace troupe
