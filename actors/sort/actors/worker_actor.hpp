#pragma once

#include <map>
#include <memory>
#include <optional>

#include <troupe/group.hpp>
#include <troupe/job_actor.hpp>

#include "actors/sort/actors/protocol.hpp"
#include "actors/sort/algorithm/exchange_grid.hpp"
#include "actors/sort/algorithm/part.hpp"
#include "actors/sort/datasets/scored_dataset.hpp"

namespace troupe::sort {

/// One instance of `sort` or `topk`. It runs the steps of its `part` on the pool, one at a time,
/// and carries the payloads between them.
class worker_actor : public job_actor {
 public:
  worker_actor(caf::actor_config& config, const job_context& context);

 protected:
  caf::message_handler start() override;

 private:
  using gathered = std::function<void(const payloads&)>;
  using combiner = std::function<payloads(payloads, payloads)>;

  /// The messages of one level of the exchange. They may come before this part is ready.
  struct arrivals {
    std::vector<parcel> runs;
    std::size_t messages = 0;
    std::optional<std::size_t> expected;

    void add(std::vector<parcel> more);

    /// Gives the runs once, when all have come.
    std::optional<std::vector<parcel>> take();
  };

  [[nodiscard]] worker_handle worker(std::size_t number) const {
    return caf::actor_cast<worker_handle>(peer(number));
  }
  [[nodiscard]] bool is_topk() const { return parameters().has("k"); }
  [[nodiscard]] const char* port() const { return is_topk() ? "best" : "sorted"; }

  void step(std::function<void()> work, std::function<void()> then);

  /// Hands `then` the combination of what `work` has made on each member.
  void all_reduce(group_member& among, std::function<payloads()> work, combiner combine,
                  gathered then);

  /// The same for all parts, whose payloads are listed in order. An empty list adds nothing.
  void gather(std::function<payloads()> work, gathered then);
  static payloads concatenate(payloads earlier, payloads later);

  /// The payload of the part whose turn it is, if it has come. No part has the turn afterwards.
  std::optional<payload> take_payload();

  // Setting out
  void check_place_in_job() const;
  void prepare(bool result_is_read);
  void agree_on_memory();
  void begin_when_ready();
  void survey(const payloads& heard);
  void order();

  // Sample sort, in worker_exchange.cpp
  void take_census(bool all_have_spilled);
  void form_team(const census& all);
  void search_splitters();
  void send_to_relays(std::vector<parcel> runs);
  void relay_when_ready();
  void merge_when_ready();
  void send_blocks();
  void store_blocks(std::size_t from, bool is_last, std::vector<parcel> blocks);
  void count_finished();

  // Top-k by a binomial tree, in which a part takes in the parts that follow it
  void reduce_winners();
  void merge_winners();

  // Output
  void open_outputs();
  void write(const payloads& joined);
  void write_directly();
  void send_next_piece();
  void send_piece(const payload& piece);
  void await_pieces(std::size_t from);
  void write_received();

  // The end
  void conclude();
  void say_what_ran(const value::list& gpus) const;
  void pass_on();
  void emit_items(std::uint64_t position, bool owes_header);

  const std::vector<int>& ranks_;  // Of the parts.
  group_member group_;
  strand serial_;
  hold_token hold_;
  int awaited_ = 2;  // The other parts, and the end of the port `items`.

  std::unique_ptr<part> part_;
  scored_dataset* scored_ = nullptr;  // Its data, if the input is the port.
  part::output_plan plan_;

  std::unique_ptr<group_member> team_;  // The parts that take part in the exchange.
  bool spills_ = false;
  exchange_grid grid_;
  arrivals to_relay_;
  arrivals to_merge_;
  std::size_t finished_ = 0;  // The parts whose blocks are all here, and one for this part's own.

  std::map<std::size_t, payload> inbox_;  // Winners or pieces of output, by their sender.
  std::optional<std::size_t> awaited_part_;
  std::size_t distance_ = 1;
};

}  // namespace troupe::sort
