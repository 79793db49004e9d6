#include <cmath>
#include <map>

#include <fmt/format.h>

#include <troupe/job_actor.hpp>
#include <troupe/records.hpp>

#include "actors/sort/actors/kinds.hpp"
#include "actors/sort/algorithm/auc.hpp"
#include "base/core/messages.hpp"

namespace troupe::sort {

namespace {

auc_tally tally_of(const scored_items& items) {
  auc_tally run;
  for (std::size_t i = 0; i < items.labels.size(); ++i) {
    if (!std::isnan(items.labels[i]) && !std::isnan(items.scores.at(i)))
      run.append({items.scores.at(i), items.labels[i] > 0});
  }
  return run;
}

/// Keeps one small tally for each batch, since the batches of several ranks arrive in any order.
class auc_actor : public job_actor {
 public:
  using job_actor::job_actor;

 protected:
  caf::message_handler start() override {
    on_batch<scored_items>("items", [this](scored_items items) {
      const std::uint64_t position = items.position;
      offload(
          priority::normal, [items = std::move(items)] { return tally_of(items); },
          [this, position](const auc_tally& run) { runs_.emplace(position, run); });
    });
    if (const std::optional<checkpoint_reader> saved = resumed())
      saved->load("runs", runs_);
    on_save([this](const checkpoint_writer& out) { out.save("runs", runs_); });
    on_end("items", [this] { conclude(); });
    return {};
  }

 private:
  void conclude() {
    auc_tally all;
    for (const auto& [position, run] : runs_)
      all.append(run);
    if (!all.sorted())
      base::refuse({}, "the items of actor '{}' are not sorted; put a 'sort' before it", name());
    const std::optional<double> area = all.area();
    if (!area) {
      base::refuse(
          {}, "the AUC needs both classes, but actor '{}' got {} positive and {} negative labels",
          name(), all.positives(), all.negatives());
    }
    print(fmt::format("AUC = {}\n", *area));
    report("auc", *area);
    report("positives", all.positives());
    report("negatives", all.negatives());
  }

  std::multimap<std::uint64_t, auc_tally> runs_;
};

}  // namespace

kind auc_kind() {
  return {
      .name = "auc",
      .help = "Computes the exact area under the ROC curve of sorted items",
      .inputs = {scored_port("items", "Sorted either way. A label above 0 is positive")},
      .single = true,
      .checkpoints = true,
      .spawn = spawner<auc_actor>,
  };
}

}  // namespace troupe::sort
