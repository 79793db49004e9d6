// Runs one rank's islands of a search on its pool.

#include <caf/typed_event_based_actor.hpp>

#include <troupe/actors.hpp>
#include <troupe/parallel.hpp>

#include "actors/evolve/engines/formulas.hpp"
#include "actors/evolve/islands/protocol.hpp"
#include "cluster/caf/actor_access.hpp"

namespace troupe::engines {

namespace {

/// One thread at a time.
class island_group {
 public:
  island_group(runtime& host, const island_setup& setup)
      : threads_{host.workers()},
        problem_{{setup.given, setup.defaults, {}}, setup.seed},
        lists_points_{setup.lists_points},
        on_gpu_{setup.device.choice == device_choice::cuda},
        formulas_{problem_, on_gpu_ ? std::optional{setup.device} : std::nullopt},
        search_{problem_.space, problem_.options, false, setup.algorithm} {
    for (const std::string& state : setup.states) {
      const std::size_t index = setup.first + islands_.size();
      search_.load_island(index, state);
      islands_.push_back({{search_, index}});
    }
  }

  island_reports run(const island_order& order) {
    island_reports reports{std::vector<island_report>(islands_.size())};
    const auto run_island = [&](std::size_t at) {
      island& each = islands_[at];
      island_report& report = reports.islands[at];
      if (!order.immigrants.empty())
        each.driver.welcome(order.immigrants[at]);
      for (std::uint64_t done = 0; done < order.generations; ++done)
        run_generation(each, order.first_generation + done, report);
      if (order.migrates)
        report.emigrant = each.driver.take_emigrant();
      if (order.saves)
        report.state = each.driver.save();
    };
    parallel_for(threads_, islands_.size(), run_island,
                 {.method = on_gpu_ ? run_method::single : run_method::threads, .min_size = 1});
    return reports;
  }

 private:
  struct island {
    search::island_driver driver;
    std::vector<double> values{};
    std::vector<double> violations{};
    std::pair<search::fitness, double> best{search::failed, 0};
    bool has_failed = false;
  };

  void evaluate(const point_batch& points, island& each) {
    each.values.resize(points.size());
    each.violations.assign(points.size(), 0);
    const std::size_t length =
        on_gpu_ ? std::max<std::size_t>(1, points.size()) : formulas_.part_size();
    const auto evaluate_part = [&](std::size_t part) {
      const std::size_t first = part * length;
      const std::size_t count = std::min(length, points.size() - first);
      formulas_.evaluate({points[first].data(), count, points.dimensions},
                         std::span{each.values}.subspan(first, count),
                         std::span{each.violations}.subspan(first, count));
    };
    parallel_for(threads_, (points.size() + length - 1) / length, evaluate_part, {.min_size = 1});
  }

  void run_generation(island& each, std::uint64_t generation, island_report& report) {
    const point_batch points = each.driver.ask(generation);
    evaluate(points, each);
    const auto results = each.driver.tell(generation, each.values, each.violations);
    island_report::generation& summary = report.generations.emplace_back();
    summary.evaluations = points.size();
    const double sign = problem_.options.maximize ? -1 : 1;
    std::size_t winner = points.size();
    std::size_t first_failure = points.size();
    for (std::size_t row = 0; row < points.size(); ++row) {
      if (results[row] == search::failed) {
        ++summary.failures;
        first_failure = std::exchange(each.has_failed, true) ? first_failure : row;
      } else if (const std::pair result{results[row], sign * each.values[row]};
                 result < each.best) {
        each.best = result;
        winner = row;
      }
    }
    for (std::size_t row = 0; row < points.size(); ++row) {
      if (!lists_points_ && row != winner && row != first_failure)
        continue;
      ++summary.listed;
      report.rows.push_back(row);
      report.numbers.insert(report.numbers.end(), {each.values[row], each.violations[row]});
      report.numbers.insert(report.numbers.end(), points[row].begin(), points[row].end());
    }
  }

  pool& threads_;
  problem problem_;
  bool lists_points_;
  bool on_gpu_;
  formulas formulas_;
  search::generations search_;
  std::vector<island> islands_;
};

/// Its search waits for each answer before it sends the next order.
islands_handle::behavior_type run_islands(islands_handle::pointer self, const island_setup& setup) {
  struct state {
    island_setup setup;
    std::optional<island_group> group{};
  };
  return {[self, own = std::make_shared<state>(setup)](island_order& order) {
    runtime& host = runtime::of(self->system());
    auto promise = self->make_response_promise<island_reports>();
    const auto reports = std::make_shared<std::optional<island_reports>>();
    auto done = cluster::defer_until_released(self, [promise, reports]() mutable {
      if (*reports)
        promise.deliver(std::move(**reports));
    });
    host.workers().post(
        [&host, own, reports, order = std::move(order), done = std::move(done)]() mutable {
          try {
            if (!own->group)
              own->group.emplace(host, std::exchange(own->setup, {}));
            *reports = own->group->run(order);
          } catch (...) {
            host.fail(failure::current());
          }
          done.reset();
        });
    return promise;
  }};
}

}  // namespace

void register_islands_actor() {
  register_actor(islands_actor, run_islands);
}

}  // namespace troupe::engines
