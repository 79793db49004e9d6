#include <algorithm>

#include "actors/evolve/engines/search_engine.hpp"
#include "gpu/search/device_search.hpp"

namespace troupe::evolving {

namespace {

gpu::axis_kind kind_of(parameter_type type) {
  switch (type) {
    case parameter_type::log:
      return gpu::axis_kind::log;
    case parameter_type::integer:
      return gpu::axis_kind::integer;
    case parameter_type::choice:
      return gpu::axis_kind::choice;
    default:
      return gpu::axis_kind::real;
  }
}

gpu::search_problem problem_of(const problem& posed) {
  if (!posed.objective)
    throw error{"only an expression can run on a GPU"};
  return {*posed.objective, posed.constraints};
}

gpu::search_settings settings_of(const problem& posed) {
  const optimizer_options& options = posed.options;
  gpu::search_settings settings{.maximize = options.maximize,
                                .seed = options.seed,
                                .evaluations = options.evaluations,
                                .population = options.population,
                                .starts = options.starts};
  for (std::size_t at = 0; at < posed.space.size(); ++at) {
    const search_parameter& each = posed.space[at];
    // A word stands for its position, as on the CPU.
    std::vector<double> meanings = posed.numbers[at];
    while (meanings.size() < each.choices.size())
      meanings.push_back(static_cast<double>(meanings.size()));
    settings.axes.push_back({kind_of(each.type), each.low, each.high, std::move(meanings)});
  }
  return settings;
}

class resident_engine : public search_engine {
 public:
  resident_engine(const problem& posed, ledger& account, const device_options& device)
      : width_{posed.space.size()},
        account_{account},
        search_{problem_of(posed), settings_of(posed), device} {}

  [[nodiscard]] std::string_view algorithm() const override { return "lshade"; }

  void run_until(clock::time_point deadline) override {
    do {
      const clock::time_point began = clock::now();
      advance();
      // The host waits for the GPU once in a call, so calls should last a few milliseconds.
      const bool quick = clock::now() - began < std::chrono::milliseconds{5};
      stride_ = std::clamp<std::size_t>(quick ? 2 * stride_ : stride_ / 2, 1, 1024);
    } while (!account_.ended() && !account_.is_full() && clock::now() < deadline);
  }

  [[nodiscard]] search_status status() const override { return account_.status(); }

  void save(const checkpoint_writer& out) override { out.save("device_search", search_.save()); }

  void load(const checkpoint_reader& in) override {
    std::string bytes;
    in.load("device_search", bytes);
    search_.load(bytes);
  }

 private:
  void advance() {
    const bool first = search_.progress().failures == search_.progress().evaluations;
    const bool one_by_one = first || account_.may_end_early() || account_.lists_points();
    // The first generations' points explain it if they all fail.
    std::vector<gpu::evaluated_points> evaluated;
    const auto records = search_.advance(one_by_one ? 1 : stride_,
                                         first || account_.lists_points() ? &evaluated : nullptr);
    for (const gpu::evaluated_points& each : evaluated) {
      account_.add({each.points.data(), each.values.size(), width_, each.first}, each.values,
                   each.violations);
    }
    const gpu::search_progress& now = search_.progress();
    for (const gpu::generation_record& each : records) {
      if (now.failures < now.evaluations)
        account_.mark(each.evaluations, each.best_value);
    }
    account_.settle({{now.best_x, now.best_value, now.best_violation, now.best_id},
                     now.evaluations,
                     now.failures,
                     now.generations},
                    search_.done() ? "budget" : "");
  }

  std::size_t width_;
  ledger& account_;
  gpu::device_search search_;
  std::size_t stride_ = 1;  ///< Generations in one call.
};

}  // namespace

bool can_stay_on_gpu(const problem& posed) {
  return posed.objective && posed.options.algorithm == search_algorithm::automatic &&
         posed.options.islands == 1;
}

bool prefers_gpu(const problem& posed) {
  return can_stay_on_gpu(posed) && gpu::prefers_gpu(problem_of(posed), settings_of(posed));
}

std::unique_ptr<search_engine> gpu_engine(const problem& posed, ledger& account,
                                          const device_options& device) {
  return std::make_unique<resident_engine>(posed, account, device);
}

}  // namespace troupe::evolving
