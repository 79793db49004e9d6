// How the instances of a sort find the splitters, and exchange their items.
#include "actors/sort/actors/worker_actor.hpp"

namespace troupe::sort {

void worker_actor::take_census(bool all_have_spilled) {
  all_reduce(
      group_, [this] { return part_->sorting().own_census(); }, census::add,
      [this, all_have_spilled](const payloads& told) {
        const auto all = from_payload<census>(told.at(0));
        if (all.blocks == 0 || all_have_spilled)
          return form_team(all);
        step([this] { part_->sorting().spill_rest(); }, [this] { take_census(true); });
      });
}

void worker_actor::form_team(const census& all) {
  const std::size_t size = std::max<std::size_t>(all.holders, part_->work().parts_for(all.items));
  if (instance() >= size)
    return open_outputs();
  team_ = std::make_unique<group_member>(this, fmt::format("team of sort {}", name()), instance(),
                                         size);
  spills_ = all.blocks > 0;
  grid_ = {size, all.items};
  step([this, all, size] { part_->sorting().begin_search(all, size); },
       [this] { search_splitters(); });
}

void worker_actor::search_splitters() {
  sample_sort& own = part_->sorting();
  if (own.has_splitters() && spills_)
    return send_blocks();
  if (own.has_splitters()) {
    return offload(
        serial_, [&own] { return own.cut(); },
        [this](std::vector<parcel> runs) { send_to_relays(std::move(runs)); });
  }
  const auto narrow = [this, &own](const payloads& ranks) {
    step([&own, ranks] { own.narrow(ranks); }, [this] { search_splitters(); });
  };
  const auto count = [this, &own, narrow](const payloads& probes) {
    all_reduce(
        *team_, [&own, probes] { return own.count_before(probes); }, sample_sort::add_counts,
        narrow);
  };
  all_reduce(*team_, [&own] { return own.draw_probes(); }, concatenate, count);
}

// In memory

void worker_actor::arrivals::add(std::vector<parcel> more) {
  std::ranges::move(more, std::back_inserter(runs));
  ++messages;
}

std::optional<std::vector<parcel>> worker_actor::arrivals::take() {
  if (expected != messages)
    return std::nullopt;
  expected.reset();
  return std::exchange(runs, {});
}

void worker_actor::send_to_relays(std::vector<parcel> runs) {
  std::map<std::size_t, std::vector<parcel>> by_row;
  for (parcel& each : runs)
    by_row[grid_.row_start(each.label)].push_back(std::move(each));
  for (std::size_t row = 0; row < team_->size(); row += grid_.width())
    send(worker(grid_.relay(instance(), row)), relay_atom::value, std::move(by_row[row]));
  to_relay_.expected = grid_.senders_to(instance());
  to_merge_.expected = grid_.row_size(instance());
  relay_when_ready();
}

void worker_actor::relay_when_ready() {
  std::optional<std::vector<parcel>> runs = to_relay_.take();
  if (!runs)
    return;
  const std::size_t first = grid_.row_start(instance());
  std::vector<std::vector<parcel>> by_part(grid_.row_size(instance()));
  for (parcel& each : *runs)
    by_part[each.label - first].push_back(std::move(each));
  for (std::size_t turn = 0; turn < by_part.size(); ++turn) {
    const std::size_t column = (instance() + turn) % by_part.size();
    send(worker(first + column), runs_atom::value, std::move(by_part[column]));
  }
}

void worker_actor::merge_when_ready() {
  if (std::optional<std::vector<parcel>> runs = to_merge_.take()) {
    step([this, all = std::move(*runs)]() mutable { part_->sorting().merge(std::move(all)); },
         [this] { open_outputs(); });
  }
}

// From disk to disk

void worker_actor::send_blocks() {
  offload(
      serial_, [this] { return part_->sorting().next_delivery(); },
      [this](std::optional<delivery> next) {
        if (!next)
          return count_finished();
        send(worker(next->to), blocks_atom::value, std::uint64_t{instance()}, next->is_last,
             std::move(next->blocks));
      });
}

void worker_actor::store_blocks(std::size_t from, bool is_last, std::vector<parcel> blocks) {
  step([this, all = std::move(blocks)] { part_->sorting().receive(all); },
       [this, from, is_last] {
         send(worker(from), stored_atom::value);
         if (is_last)
           count_finished();
       });
}

void worker_actor::count_finished() {
  if (++finished_; team_ && finished_ == team_->size() + 1)
    step([this] { part_->sorting().adopt_received(); }, [this] { open_outputs(); });
}

}  // namespace troupe::sort
