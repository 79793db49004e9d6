#include <algorithm>

#include "actors/evolve/engines/search_engine.hpp"
#include "actors/evolve/search/grid.hpp"
#include "gpu/search/device_search.hpp"

namespace troupe::engines {

namespace {

gpu::axis_kind kind_of(parameter_type type) {
  using enum gpu::axis_kind;
  return std::array{real, log, integer, choice}.at(static_cast<std::size_t>(type));
}

gpu::search_problem problem_of(const problem& spec) {
  if (!spec.objective)
    throw error{"only an expression can run on a GPU"};
  return {*spec.objective, spec.constraints};
}

gpu::search_settings settings_of(const problem& spec) {
  const optimizer_options& options = spec.options;
  gpu::search_settings settings{.maximize = options.maximize,
                                .seed = options.seed,
                                .evaluations = options.evaluations,
                                .population = options.population,
                                .starts = options.starts};
  for (std::size_t at = 0; at < spec.space.size(); ++at) {
    const search_parameter& each = spec.space[at];
    // A word stands for its position, as on the CPU.
    std::vector<double> meanings = spec.numbers[at];
    while (meanings.size() < each.choices.size())
      meanings.push_back(static_cast<double>(meanings.size()));
    settings.axes.push_back({kind_of(each.type), each.low, each.high, std::move(meanings)});
  }
  return settings;
}

class resident_engine : public search_engine {
 public:
  resident_engine(const problem& spec, search_log& record, const device_options& device)
      : width_{spec.space.size()},
        log_{record},
        search_{problem_of(spec), settings_of(spec), device} {}

  [[nodiscard]] std::string_view algorithm() const override { return "lshade"; }

  void run_until(clock::time_point deadline) override {
    do {
      const clock::time_point began = clock::now();
      advance();
      // The host waits for the GPU once in a call, so calls should last a few milliseconds.
      const bool quick = clock::now() - began < std::chrono::milliseconds{5};
      stride_ = std::clamp<std::size_t>(quick ? 2 * stride_ : stride_ / 2, 1, 1024);
    } while (!log_.ended() && !log_.is_full() && clock::now() < deadline);
  }

  [[nodiscard]] bool ended() const override { return log_.ended(); }
  [[nodiscard]] search_status status() const override { return log_.status(); }

  void save(const checkpoint_writer& out) override {
    log_.save(out);
    out.save("device_search", search_.save());
  }

  void load(const checkpoint_reader& in) override {
    log_.load(in);
    std::string bytes;
    in.load("device_search", bytes);
    search_.load(bytes);
  }

 private:
  void advance() {
    const bool first = search_.progress().failures == search_.progress().evaluations;
    const bool one_by_one = first || log_.may_end_early() || log_.lists_points();
    // The first generations' points explain it if they all fail.
    std::vector<gpu::evaluated_points> evaluated;
    const auto records = search_.advance(one_by_one ? 1 : stride_,
                                         first || log_.lists_points() ? &evaluated : nullptr);
    for (const gpu::evaluated_points& each : evaluated) {
      log_.add({each.points.data(), each.values.size(), width_, each.first}, each.values,
               each.violations);
    }
    const gpu::search_progress& now = search_.progress();
    for (const gpu::generation_record& each : records) {
      if (now.failures < now.evaluations)
        log_.mark(each.evaluations, each.best_value);
    }
    log_.settle({{now.best_x, now.best_value, now.best_violation, now.best_id},
                 now.evaluations,
                 now.failures,
                 now.generations},
                search_.done() ? "budget" : "");
  }

  std::size_t width_;
  search_log& log_;
  gpu::device_search search_;
  std::size_t stride_ = 1;  ///< Generations in one call.
};

}  // namespace

bool can_stay_on_gpu(const problem& spec) {
  const auto is_known_there = [](const search_parameter& each) {
    return !search::grid::fits(each) && each.type != parameter_type::log_integer;
  };
  return std::ranges::all_of(spec.space, is_known_there) && !spec.runs_trials() &&
         spec.options.algorithm == search_algorithm::automatic && spec.options.islands == 1;
}

bool prefers_gpu(const problem& spec) {
  return can_stay_on_gpu(spec) && gpu::prefers_gpu(problem_of(spec), settings_of(spec));
}

std::unique_ptr<search_engine> gpu_engine(const problem& spec, search_log& record,
                                          const device_options& device) {
  return std::make_unique<resident_engine>(spec, record, device);
}

}  // namespace troupe::engines
