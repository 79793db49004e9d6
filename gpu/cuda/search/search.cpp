// The host's side of a search. It knows every generation's size beforehand, so it queues many
// generations and waits only for what its caller wants to see.

#include <algorithm>
#include <limits>
#include <numeric>

#include "gpu/cuda/expression/objective.hpp"
#include "gpu/cuda/search/evolution.hpp"
#include "gpu/cuda/search/ranking.hpp"

namespace troupe::gpu {
namespace {

/// The generations that are queued before their records are fetched.
constexpr std::size_t most_records = 1024;

/// All of a search that is not a gene. With the members' genes and the archive's, in that order,
/// it is what `save` writes. The counts are of 64 bits, so nothing here has padding.
struct saved_head {
  generation_record record;
  std::uint64_t generations = 0;
  adaptation memory{};
};

template <class T>
void append(std::string& bytes, const T* items, std::size_t count) {
  bytes.append(reinterpret_cast<const char*>(items), count * sizeof(T));
}

template <class T>
std::vector<T> take(std::string_view& bytes, std::size_t count) {
  if (bytes.size() / sizeof(T) < count)
    throw input_error{"the saved search is cut short"};
  std::vector<T> items(count);
  bytes.copy(reinterpret_cast<char*>(items.data()), count * sizeof(T));
  bytes.remove_prefix(count * sizeof(T));
  return items;
}

class resident_search final : public cuda_search {
 public:
  resident_search(const device_share& device, const objective_source& source,
                  const search_settings& settings)
      : objective_{device, source},
        budget_{settings.evaluations},
        starts_{static_cast<unsigned>(settings.starts.size())} {
    std::vector<double> choices;
    for (const search_axis& axis : settings.axes) {
      const bool is_choice = axis.kind == axis_kind::choice;
      axes_.push_back({is_choice ? 0 : axis.low,
                       is_choice ? static_cast<double>(axis.choices.size() - 1) : axis.high,
                       static_cast<unsigned>(choices.size()), axis.kind});
      choices.insert(choices.end(), axis.choices.begin(), axis.choices.end());
    }
    for (const std::vector<double>& start : settings.starts)
      start_genes_.insert(start_genes_.end(), start.begin(), start.end());
    all_.dimensions = static_cast<unsigned>(axes_.size());
    all_.capacity = static_cast<unsigned>(settings.population);
    all_.maximize = settings.maximize;
    all_.seed = settings.seed;

    stream_work rehearsal{device.multiprocessors};
    lay_out(rehearsal, choices.size());
    array_bytes_ = rehearsal.bytes_taken();
    require_room(0);
    arrays_ = make_device_memory(array_bytes_);
    stream_work work = objective_.work(arrays_.get());
    lay_out(work, choices.size());
    work.fill(arrays_.get(), 0, array_bytes_);
    objective_.upload(all_.axes, axes_.data(), axes_.size());
    objective_.upload(all_.choices, choices.data(), choices.size());
    reserve_scratch(next_generation());
  }

  ~resident_search() override { objective_.settle(); }

  std::vector<generation_record> advance(std::size_t generations,
                                         std::vector<evaluated_points>* evaluated) override {
    objective_.select();
    std::vector<generation_record> records;
    const auto goes_on = [&](std::size_t done) {
      return done < generations && progress_.evaluations < budget_;
    };
    while (goes_on(records.size())) {
      std::size_t queued = 0;
      for (; queued < most_records && goes_on(records.size() + queued); ++queued)
        queue_generation(records_ + queued, evaluated);
      records.resize(records.size() + queued);
      objective_.download(&records[records.size() - queued], records_, queued);
    }
    if (!records.empty())
      note_best(records.back());
    return records;
  }

  [[nodiscard]] const search_progress& progress() const override { return progress_; }

  [[nodiscard]] std::string save() override {
    objective_.select();
    const unsigned count = progress_.generations == 0 ? 0 : members_after(progress_.evaluations);
    saved_head head{progress_, progress_.generations};
    if (count > 0)
      objective_.download(&head.memory, all_.memory, 1);
    std::vector<member> members(count);
    std::vector<archive_place> archive(count);
    objective_.download(members.data(), all_.members, count);
    objective_.download(archive.data(), all_.archive, count);
    const std::vector<double> member_genes = genes_of(all_.members, count);
    std::vector<double> archive_genes = genes_of(all_.archive, count);
    // Which rows were in use, and what the others held, is no part of the state.
    for (unsigned i = 0; i < count; ++i) {
      members[i].row = archive[i].row = 0;
      if (archive[i].filled == 0)
        std::fill_n(&archive_genes[i * axes_.size()], axes_.size(), 0.0);
    }
    std::string bytes;
    append(bytes, &head, 1);
    append(bytes, members.data(), count);
    append(bytes, archive.data(), count);
    append(bytes, member_genes.data(), member_genes.size());
    append(bytes, archive_genes.data(), archive_genes.size());
    return bytes;
  }

  void load(std::string_view bytes) override {
    const saved_head head = take<saved_head>(bytes, 1).front();
    if (head.record.evaluations > budget_ || head.memory.next >= remembered_generations)
      throw input_error{"the saved search does not fit these settings"};
    const unsigned count = head.generations == 0 ? 0 : members_after(head.record.evaluations);
    auto members = take<member>(bytes, count);
    auto archive = take<archive_place>(bytes, count);
    const auto member_genes = take<double>(bytes, count * axes_.size());
    const auto archive_genes = take<double>(bytes, count * axes_.size());
    objective_.select();
    progress_ = {};
    if (count == 0)
      return;
    install(std::move(members), std::move(archive), head.memory);
    objective_.upload(third_of_genes(0), member_genes.data(), member_genes.size());
    objective_.upload(third_of_genes(1), archive_genes.data(), archive_genes.size());
    progress_.generations = head.generations;
    note_best(head.record);
  }

 private:
  void lay_out(stream_work& work, std::size_t choices) {
    const std::size_t count = all_.capacity;
    all_.axes = work.take<device_axis>(axes_.size());
    all_.choices = work.take<double>(choices);
    all_.genes = work.take<double>(3 * count * axes_.size());
    all_.members = work.take<member>(count);
    all_.survivors = work.take<member>(count);
    all_.archive = work.take<archive_place>(count);
    all_.spare_rows = work.take<unsigned>(count);
    all_.recipes = work.take<recipe>(count);
    all_.memory = work.take<adaptation>(1);
    all_.values = work.take<double>(count);
    all_.violations = objective_.constrained() ? work.take<double>(count) : nullptr;
    all_.cost_keys = work.take<double>(ranking_room(count));
    all_.violation_keys = work.take<double>(ranking_room(count));
    all_.ranking = work.take<std::int64_t>(count);
    all_.tallies = work.take<tally>(divide_up(ranking_room(count), block_threads));
    records_ = work.take<generation_record>(most_records);
    all_.points = work.take<double>(point_stride(all_.capacity) * axes_.size());
  }

  void require_room(std::size_t scratch_bytes) const {
    const std::size_t limit = objective_.device().memory_limit;
    if (array_bytes_ + scratch_bytes > limit) {
      throw error{"a population of " + std::to_string(all_.capacity) + " needs at least " +
                  std::to_string(array_bytes_ + scratch_bytes) +
                  " bytes of GPU memory, but the limit is " + std::to_string(limit)};
    }
  }

  /// The first generation is the largest, so later ones mostly find enough.
  void reserve_scratch(const generation& now) {
    stream_work rehearsal{objective_.device().multiprocessors};
    select_survivors(rehearsal, all_, now, nullptr);
    if (rehearsal.bytes_taken() <= scratch_bytes_)
      return;
    require_room(rehearsal.bytes_taken());
    check_cuda(cudaStreamSynchronize(objective_.work().stream()), "run a kernel");
    scratch_.reset();
    scratch_ = make_device_memory(rehearsal.bytes_taken());
    scratch_bytes_ = rehearsal.bytes_taken();
  }

  /// L-SHADE shrinks to 4 members. On a GPU most of the time would then go into launching tiny
  /// generations, so a large population keeps more.
  [[nodiscard]] unsigned members_after(std::uint64_t evaluations) const {
    const unsigned last = std::min(all_.capacity, std::max(4U, all_.capacity / 32));
    const double spent = static_cast<double>(evaluations) / static_cast<double>(budget_);
    return all_.capacity - static_cast<unsigned>(spent * (all_.capacity - last));
  }

  [[nodiscard]] generation next_generation() const {
    const std::uint64_t done = progress_.evaluations;
    const unsigned members = members_after(done);
    const auto trials = static_cast<unsigned>(std::min<std::uint64_t>(members, budget_ - done));
    return {.number = progress_.generations,
            .first_id = done,
            .members = members,
            .trials = trials,
            .starts = done == 0 ? starts_ : 0,
            .next_members = members_after(done + trials)};
  }

  [[nodiscard]] double* third_of_genes(std::size_t third) const {
    return all_.genes + third * all_.capacity * axes_.size();
  }

  /// Gives the members the first third of the rows, the archive the second and trials the last.
  void install(std::vector<member> members, std::vector<archive_place> archive,
               const adaptation& memory) {
    std::vector<unsigned> spare_rows(members.size());
    std::iota(spare_rows.begin(), spare_rows.end(), 2 * all_.capacity);
    for (unsigned i = 0; i < members.size(); ++i) {
      members[i].row = i;
      archive[i].row = all_.capacity + i;
    }
    objective_.upload(all_.members, members.data(), members.size());
    objective_.upload(all_.archive, archive.data(), archive.size());
    objective_.upload(all_.spare_rows, spare_rows.data(), spare_rows.size());
    objective_.upload(all_.memory, &memory, 1);
  }

  /// The parents of the first generation count as failures, so every trial replaces its own.
  void begin() {
    constexpr double nan = std::numeric_limits<double>::quiet_NaN();
    adaptation memory{};
    std::ranges::fill(memory.scales, 0.5);
    std::ranges::fill(memory.crossovers, 0.5);
    install(std::vector(all_.capacity, member{nan, nan}), std::vector<archive_place>(all_.capacity),
            memory);
    objective_.upload(third_of_genes(2), start_genes_.data(), start_genes_.size());
  }

  void queue_generation(generation_record* record, std::vector<evaluated_points>* evaluated) {
    const generation now = next_generation();
    if (now.number == 0)
      begin();
    reserve_scratch(now);
    stream_work work = objective_.work(scratch_.get());
    breed_trials(work, all_, now);
    objective_.evaluate(all_.points, now.trials, all_.values, all_.violations);
    select_survivors(work, all_, now, record);
    ++progress_.generations;
    progress_.evaluations += now.trials;
    if (evaluated == nullptr)
      return;
    evaluated_points batch{now.first_id, points_of(all_.recipes, now.trials)};
    batch.values.resize(now.trials);
    batch.violations.resize(objective_.constrained() ? now.trials : 0);
    objective_.download(batch.values.data(), all_.values, batch.values.size());
    objective_.download(batch.violations.data(), all_.violations, batch.violations.size());
    evaluated->push_back(std::move(batch));
  }

  template <class Item>
  std::vector<double> genes_of(const Item* items, unsigned count) {
    std::vector<double> genes(count * axes_.size());
    stream_work work = objective_.work();
    if (count > 0)
      gather_rows(work, all_, items, count);
    objective_.download(genes.data(), all_.points, genes.size());
    return genes;
  }

  template <class Item>
  std::vector<double> points_of(const Item* items, unsigned count) {
    std::vector<double> points = genes_of(items, count);
    for (auto x = points.begin(); x != points.end();) {
      for (const device_axis& axis : axes_) {
        *x = axis.coordinate(*x);
        ++x;
      }
    }
    return points;
  }

  void note_best(const generation_record& record) {
    static_cast<generation_record&>(progress_) = record;
    progress_.best_x = points_of(all_.members, std::isnan(record.best_value) ? 0 : 1);
  }

  loaded_objective objective_;
  std::uint64_t budget_;
  unsigned starts_;
  std::vector<double> start_genes_;
  std::vector<device_axis> axes_;
  search_progress progress_;
  population all_{};
  generation_record* records_ = nullptr;
  device_memory arrays_;
  std::size_t array_bytes_ = 0;
  device_memory scratch_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace

std::unique_ptr<cuda_search> make_search(const device_share& device, const objective_source& source,
                                         const search_settings& settings) {
  return std::make_unique<resident_search>(device, source, settings);
}

}  // namespace troupe::gpu
