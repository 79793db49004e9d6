#include "actors/learn/training/audit.hpp"

#include <array>
#include <functional>

#include <fmt/format.h>

#include "actors/learn/model/feature_names.hpp"
#include "actors/learn/training/score_keeper.hpp"

namespace troupe::learn {

namespace {

/// The features of one score, from the one that moves it most.
std::string explain(linear_learner& learner, const example_view& example,
                    std::span<const std::string_view> names, std::uint32_t score, bool train) {
  const model_settings& chosen = learner.chosen();
  const std::span<const slot> slots = learner.table().slots();
  std::multimap<float, std::string, std::greater<>> by_effect;
  const auto add = [&](std::uint32_t id, float value, const auto& spell) {
    const std::size_t index = learner.rule().slot_of(id, score) & (slots.size() - 1);
    const float weight = learner.rule().pending.effective(slots[index].weight);
    std::string text = fmt::format("\t{}:{}:{:g}:{:g}", spell(), index, value, weight);
    if (train && chosen.adaptive && !chosen.ftrl)
      text += fmt::format("@{:g}", slots[index].gradients + chosen.initial_t);
    const float effect = std::abs(value * weight);
    by_effect.emplace(std::isnan(effect) ? INFINITY : effect, std::move(text));
  };
  for_each_named_feature(example, names, learner.products(), add);
  std::string line;
  for (const auto& [effect, text] : by_effect)
    line += text;
  return line;
}

}  // namespace

batch_results process_with_audit(linear_learner& learner, const example_batch& batch, bool train,
                                 bool wants_raw) {
  const model_settings& chosen = learner.chosen();
  const std::size_t kept = chosen.kept_scores(wants_raw);
  batch_results all{shared_array<outcome>{batch.size()}, shared_array<float>{batch.size() * kept}};
  std::string text;
  std::vector<std::string> lines(chosen.scores());
  for_each_named_example(batch, [&](std::size_t index, std::span<const std::string_view> names) {
    const example_view example = batch[index];
    for (std::uint32_t score = 0; score < lines.size(); ++score)
      lines[score] = explain(learner, example, names, score, train);
    const std::array<std::pair<std::size_t, std::size_t>, 1> alone{{{index, 1}}};
    const batch_results one = learner.process(batch.select(alone), train);
    all.outcomes[index] = one.outcomes[0];
    std::copy_n(one.raw.begin(), kept, all.raw.data() + index * kept);
    for (std::uint32_t score = 0; score < lines.size(); ++score) {
      append_number(text, chosen.classes > 0 ? one.raw[score] : one.outcomes[0].prediction);
      text += fmt::format("{}{}\n{}\n", example.tag.empty() ? "" : " ", example.tag, lines[score]);
    }
  });
  all.audit = shared_array<char>::copy_of(text);
  return all;
}

}  // namespace troupe::learn
