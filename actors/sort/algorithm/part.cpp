#include "actors/sort/algorithm/part.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <unistd.h>

#include "actors/job/spec/parameters.hpp"
#include "actors/sort/actors/parameters.hpp"
#include "actors/sort/algorithm/memory.hpp"
#include "base/core/messages.hpp"

namespace troupe::sort {

namespace {

template <class T>
std::vector<T> from_payloads(const payloads& packed) {
  std::vector<T> all(packed.size());
  std::ranges::transform(packed, all.begin(), from_payload<T>);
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

std::string temp_folder_of(const settings& given) {
  return given.has("temp_dir") ? given.get<std::string>("temp_dir") : base::temporary_folder();
}

per_output<std::string> paths_of(const part::context& given) {
  return {prints(given) ? "-" : jobs::text_or_empty(given.parameters, "output"),
          jobs::text_or_empty(given.parameters, "indices")};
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
            .min_share =
                given.parameters.has("k") ? 1 : given.parameters.get<std::uint64_t>("min_share"),
            .temp_folder = temp_folder_of(given.parameters),
            .sort =
                [this, warn = given.warn](const sort_request& request) {
                  const bool gave_up = !engine_.why_not_gpu().empty();
                  engine_.run(request);
                  if (!gave_up && !engine_.why_not_gpu().empty()) {
                    warn(fmt::format(
                        "part {} of '{}' sorts on the CPU, because its GPU cannot be used: {}",
                        work_.part, actor_, engine_.why_not_gpu()));
                  }
                  used_cuda_ = used_cuda_ || engine_.device() == "cuda";
                },
            .require_memory =
                [this](std::uint64_t bytes) {
                  if (bytes > work_.memory)
                    refuse_memory("the data", bytes);
                },
            .expect_spill = [this](const spill_estimate& need) { expect_spill(need); },
            .spill = [this](const dataset& data,
                            std::uint64_t count) { store_.add_run(data, count); },
            .warn =
                [this, warn = given.warn](std::string_view line) {
                  meter_.clear();
                  warn(line);
                },
            .progress = std::bind_front(&part::show_progress, this)},
      outputs_{paths_of(given), given.parts, [this] { return next_output(); },
               std::bind_front(&part::count_written, this)},
      free_memory_{available_memory() / given.parts_on_node},
      meter_{given.actor, given.progress},
      // A line that is redrawn would get mixed with the output.
      shows_progress_{given.number == 0 && !(meter_.on_terminal() && isatty(STDOUT_FILENO) != 0 &&
                                             paths_of(given).values == "-")},
      store_{work_} {
  limit_memory(free_memory_);
}

void part::use(std::unique_ptr<dataset> data) {
  data_ = std::move(data);
  sorting_ = std::make_unique<sample_sort>(work_, *data_, store_);
}

payloads part::least_memory(const payloads& left, const payloads& right) {
  return left.at(0).count <= right.at(0).count ? left : right;
}

void part::limit_memory(std::uint64_t free) {
  free_memory_ = free;
  const std::uint64_t allowed =
      base::parse_bytes(jobs::text_or_empty(work_.parameters, "memory")).value_or(free);
  work_.memory = std::min(allowed, free);
  // The kernel needs the rest to read ahead and to write behind.
  work_.spill_memory = std::min(allowed, std::max(free / 2, run_store::least_memory));
}

void part::refuse_memory(std::string_view what, std::uint64_t bytes) const {
  base::refuse(
      {}, "{} needs {} of memory on a rank, but {} is {}", what, describe_bytes(bytes),
      work_.memory < free_memory_ ? "the limit in 'memory'" : "its share of the node's free memory",
      describe_bytes(work_.memory));
}

void part::expect_spill(const spill_estimate& need) {
  if (work_.memory < run_store::least_memory) {
    // Of a stream, the need so far says nothing. Windows of text grow to an eighth of the limit.
    const std::uint64_t enough = need.least_disk > 0 ? need.memory / 5 * 6 : UINT64_MAX;
    refuse_memory("the sort", std::min(enough, run_store::least_memory));
  }
  store_.expect(need);
}

void part::show_progress(std::string_view phase, std::optional<double> done) {
  if (shows_progress_)
    meter_.show(phase, done);
}

payload part::survey(const payloads& heard) {
  if (!data_)
    use(open_input(work_));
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

void part::select() {
  winners_ = data_->best();
  seen_ = winners_.count;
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
  return work_.part == 0 ? payloads{as_payload(outputs_.share())} : payloads{};
}

payload part::join_outputs(const payloads& shared) {
  // The size of an array's text is not known before it is written.
  const bool has_size = !work_.readable || !data_->has_shape();
  readiness mine{
      .items = data_->independent() ? data_->own_items() : seen_ + sorting_->items(),
      .can_write = outputs_.join(from_payload<per_output<std::string>>(shared[0])) && has_size};
  if (has_size && outputs_.any()) {
    mine.sizes = data_->output_size();
    mine.sizes.values += sorting_->spilled_size().values;
    mine.sizes.indices += sorting_->spilled_size().indices;
  }
  output_size_ = (work_.parameters.has("output") ? mine.sizes.values : 0) + mine.sizes.indices;
  return as_payload(mine);
}

part::output_plan part::plan_output(const payloads& joined) const {
  output_plan plan;
  for (std::size_t other = 0; other < joined.size(); ++other) {
    const auto each = from_payload<readiness>(joined[other]);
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

std::optional<per_output<buffer>> part::next_output() {
  if (work_.cancelled)
    return std::nullopt;
  std::optional<per_output<buffer>> piece = data_->next_output();
  while (!piece && sorting_->merge_next_batch())
    piece = data_->next_output();
  return piece;
}

void part::count_written(std::uint64_t bytes) {
  written_ += bytes;
  if (!store_.is_in_use() && !work_.k) {
    show_progress(data_->independent() ? "sorting and writing" : "writing",
                  share_of(written_, output_size_));
  }
}

payloads part::write(const output_plan& plan) {
  if (!outputs_.any())
    return {};
  return {as_payload(outputs_.write_part(work_.threads, plan.offsets))};
}

void part::write_scraps(const payloads& all) {
  for (const payload& each : all)
    outputs_.write_scraps(from_payload<per_output<base::file_scraps>>(each));
}

void part::append_own() {
  while (const auto piece = outputs_.next_piece())
    outputs_.append(*piece);
}

void part::append(const payload& piece) {
  outputs_.append({piece.blocks.at(0), piece.blocks.at(1)});
}

payload part::next_piece() {
  const std::optional<per_output<buffer>> piece = outputs_.next_piece();
  return piece ? payload{.blocks = {piece->values, piece->indices}} : payload{};
}

payloads part::conclude() {
  meter_.clear();
  shows_progress_ = false;
  return used_cuda_ ? payloads{as_payload(device_.gpu % find_gpus().gpus.size())} : payloads{};
}

value::list part::gpus(const payloads& told) {
  const std::vector<std::size_t> used = from_payloads<std::size_t>(told);
  return {used.begin(), used.end()};
}

}  // namespace troupe::sort
