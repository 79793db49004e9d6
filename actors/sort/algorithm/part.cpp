#include "actors/sort/algorithm/part.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "actors/job/spec/parameters.hpp"
#include "actors/sort/actors/parameters.hpp"
#include "actors/sort/algorithm/memory.hpp"
#include "actors/sort/algorithm/splitters.hpp"
#include "base/core/messages.hpp"

namespace troupe::sort {

namespace {

/// Small values travel as payloads too, so that the actor compiles for one message type.
template <class T>
payload as_parcel(const T& small) {
  return {.blocks = {as_note(small)}};
}

template <class T>
T from_parcel(const payload& packed) {
  return from_note<T>(packed.blocks.at(0));
}

template <class T>
std::vector<T> from_parcels(const payloads& packed) {
  std::vector<T> all(packed.size());
  std::ranges::transform(packed, all.begin(), from_parcel<T>);
  return all;
}

/// What each part tells the others before any of them writes.
struct readiness {
  std::uint64_t items = 0;
  bool can_write = false;
  per_output<std::uint64_t> sizes{};

  void serialize(auto& archive) { archive(items, can_write, sizes); }
};

/// Winners that go nowhere else are printed as text.
bool prints(const part::context& given) {
  return given.parameters.has("k") && !given.parameters.has("output") && !given.result_is_read &&
         jobs::text_or_empty(given.parameters, "indices") != "-";
}

/// A negative k is refused once the number of items is known, so that the message has both.
std::optional<std::uint64_t> k_of(const settings& given) {
  if (!given.has("k"))
    return std::nullopt;
  return std::max<std::int64_t>(0, given.get<std::int64_t>("k"));
}

bool descends(const settings& given) {
  return given.has("k") ? !given.get<bool>("smallest") : given.get<bool>("descending");
}

}  // namespace

part::part(const context& given)
    : actor_{given.actor},
      device_{given.device},
      engine_{given.threads, given.device},
      used_cuda_{engine_.device() == "cuda"},
      work_{.parameters = given.parameters,
            .threads = given.threads,
            .cancelled = given.cancelled,
            .input = jobs::text_or_empty(given.parameters, "input"),
            .part = given.number,
            .parts = given.parts,
            .descending = descends(given.parameters),
            .k = k_of(given.parameters),
            .with_indices = given.parameters.has("indices"),
            .readable = prints(given) || names_text_output(given.parameters),
            .sort =
                [this](const sort_request& request) {
                  engine_.run(request);
                  used_cuda_ = used_cuda_ || engine_.device() == "cuda";
                },
            .require_memory = [this](std::uint64_t bytes) { require_memory(bytes); },
            .warn = given.warn},
      outputs_{{prints(given) ? "-" : jobs::text_or_empty(given.parameters, "output"),
                jobs::text_or_empty(given.parameters, "indices")},
               given.parts},
      memory_{available_memory()} {}

void part::require_memory(std::uint64_t bytes) const {
  std::uint64_t limit = memory_;
  std::string_view source = "its share of the node's free memory";
  const std::optional<std::uint64_t> allowed =
      base::parse_bytes(jobs::text_or_empty(work_.parameters, "memory"));
  if (allowed && *allowed < limit) {
    limit = *allowed;
    source = "the limit in 'memory'";
  }
  if (bytes > limit) {
    base::refuse({}, "the data needs {} of memory on a rank, but {} is {}", describe_bytes(bytes),
                 source, describe_bytes(limit));
  }
}

payload part::survey(const payloads& heard) {
  if (!data_)
    data_ = open_input(work_);
  std::vector<buffer> notes;
  for (const payload& each : heard) {
    if (each.blocks.empty())
      throw input_error{{work_.input}, "the ranks see different files under this name"};
    notes.push_back(each.blocks.front());
  }
  const std::optional<buffer> told = data_->survey(notes);
  return told ? payload{.blocks = {*told}} : payload{};
}

bool part::survey_is_over(const payloads& heard) {
  return std::ranges::all_of(heard, [](const payload& each) { return each.blocks.empty(); });
}

void part::sort() {
  items_ = data_->sort();
}

payload part::samples() const {
  return as_parcel(take_samples(*data_, items_, work_));
}

payload part::splitters(const payloads& samples) {
  return as_parcel(choose_splitters(from_parcels<std::vector<sample>>(samples)));
}

payloads part::runs(const payloads& splitters) {
  return cut(*data_, items_, from_parcel<std::vector<sample>>(splitters[0]), work_);
}

void part::merge(payloads runs) {
  items_ = 0;
  for (const payload& run : runs)
    items_ += run.count;
  data_->merge(std::move(runs));
}

void part::select() {
  winners_ = data_->best();
  items_ = winners_.count;
}

void part::merge_winners(const payload& later) {
  const std::uint64_t seen = winners_.count + later.count;
  winners_ = data_->better(winners_, later);
  winners_.count = seen;
}

void part::keep_winners() {
  if (data_->has_shape() || work_.parameters.get<std::int64_t>("k") < 0) {
    check_k(work_, winners_.count);
  } else if (const std::uint64_t k = work_.k.value_or(0); k > winners_.count) {
    work_.warn(fmt::format("actor '{}' got only {} items, and k is {}", actor_, winners_.count, k));
  }
  data_->keep(take_winners());
}

payloads part::share_outputs() {
  return work_.part == 0 ? payloads{as_parcel(outputs_.share())} : payloads{};
}

payload part::join_outputs(const payloads& shared) {
  // The size of an array's text is not known before it is written.
  const bool has_size = !work_.readable || !data_->has_shape();
  readiness mine{
      .items = data_->independent() ? data_->own_items() : items_,
      .can_write = outputs_.join(from_parcel<per_output<std::string>>(shared[0])) && has_size};
  if (mine.can_write && outputs_.any())
    mine.sizes = data_->output_size();
  return as_parcel(mine);
}

part::output_plan part::plan_output(const payloads& joined) const {
  output_plan plan;
  for (std::size_t other = 0; other < joined.size(); ++other) {
    const auto each = from_parcel<readiness>(joined[other]);
    plan.direct = plan.direct && each.can_write;
    plan.items += each.items;
    plan.largest_share = std::max(plan.largest_share, each.items);
    if (other < work_.part) {
      plan.offsets.values += each.sizes.values;
      plan.offsets.indices += each.sizes.indices;
      plan.position += each.items;
    }
  }
  return plan;
}

payloads part::write(const output_plan& plan) {
  if (!outputs_.any())
    return {};
  return {as_parcel(outputs_.write_part(*data_, plan.offsets, work_.cancelled))};
}

void part::write_scraps(const payloads& all) {
  for (const payload& each : all)
    outputs_.write_scraps(from_parcel<per_output<base::file_scraps>>(each));
}

void part::append_own() {
  while (const auto piece = work_.cancelled ? std::nullopt : outputs_.next_piece(*data_))
    outputs_.append(*piece);
}

void part::append(const payload& piece) {
  outputs_.append({piece.blocks.at(0), piece.blocks.at(1)});
}

payload part::next_piece() {
  const std::optional<per_output<buffer>> piece = outputs_.next_piece(*data_);
  return piece ? payload{.blocks = {piece->values, piece->indices}} : payload{};
}

payloads part::used_gpu() const {
  return used_cuda_ ? payloads{as_parcel(device_.gpu % find_gpus().gpus.size())} : payloads{};
}

value::list part::gpus(const payloads& told) {
  const std::vector<std::size_t> used = from_parcels<std::size_t>(told);
  return {used.begin(), used.end()};
}

}  // namespace troupe::sort
