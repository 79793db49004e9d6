// The two ends of a stream of scored items, for test_streams.py.

#include <fstream>

#include <troupe/job_actor.hpp>
#include <troupe/records.hpp>

namespace troupe {
namespace {

/// Emits the pairs of a binary id and score in a file, a hundred to a batch. An item's label and
/// its one field are its position.
class source_actor : public job_actor {
 public:
  using job_actor::job_actor;

 protected:
  caf::message_handler start() override {
    file_.open(parameters().get<std::string>("pairs"));
    generate("items", [this] { return file_ ? std::optional{next_batch()} : std::nullopt; });
    return {};
  }

 private:
  scored_items next_batch() {
    scored_items batch{.header = parameters().get<std::string>("header"), .position = position_};
    struct {
      std::uint64_t id;
      double score;
    } pair{};
    while (batch.ids.size() < 100 && file_.read(reinterpret_cast<char*>(&pair), sizeof pair)) {
      batch.ids.push_back(pair.id);
      batch.scores.push_back(pair.score);
      if (!batch.header.empty()) {
        batch.labels.push_back(static_cast<float>(position_));
        batch.fields.push_back(std::to_string(position_));
      }
      ++position_;
    }
    return batch;
  }

  std::ifstream file_;
  std::uint64_t position_ = 0;
};

/// Reports the header, and the labels in the order of their items' positions.
class sink_actor : public job_actor {
 public:
  using job_actor::job_actor;

 protected:
  caf::message_handler start() override {
    on_batch<scored_items>("items", [this](const scored_items& batch) {
      report("header", batch.header);
      labels_.resize(std::max(labels_.size(), batch.position + batch.labels.size()));
      for (std::size_t i = 0; i < batch.labels.size(); ++i)
        labels_[batch.position + i] = double{batch.labels[i]};
    });
    on_end("items", [this] { report("labels", labels_); });
    return {};
  }

 private:
  value::list labels_;
};

[[maybe_unused]] const bool registered = [] {
  register_kind({.name = "source",
                 .help = "Reads items",
                 .parameters = {{"pairs", parameter::type::input_path, "The file"},
                                {.name = "header", .help = "Gives fields too", .fallback = ""}},
                 .outputs = {scored_port("items", "The items")},
                 .spawn = spawner<source_actor>});
  register_kind({.name = "sink",
                 .help = "Reports items",
                 .inputs = {scored_port("items", "The items")},
                 .spawn = spawner<sink_actor>});
  return true;
}();

}  // namespace
}  // namespace troupe
