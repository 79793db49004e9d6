#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "actors/learn/model/linear_learner.hpp"
#include "base/formats/vw/line_parser.hpp"

namespace troupe::test {

inline formats::example_batch parse(std::string_view text,
                                    const formats::parse_settings& settings = {}) {
  return formats::parse_examples(formats::text_block::copy_of(0, text), settings);
}

inline std::vector<float> predictions(learn::linear_learner& learner, std::string_view text,
                                      bool train = true) {
  std::vector<float> result;
  const auto results = learner.process(parse(text, learner.chosen().for_parser()), train);
  for (const auto& outcome : results.outcomes)
    result.push_back(outcome.prediction);
  return result;
}

inline std::vector<float> raw_scores(learn::linear_learner& learner, std::string_view text,
                                     bool train = true) {
  const auto results = learner.process(parse(text, learner.chosen().for_parser()), train);
  return {results.raw.begin(), results.raw.end()};
}

/// Seeded random choices that are the same with every standard library.
class dice {
 public:
  explicit dice(unsigned seed) : engine_{seed} {}
  unsigned below(unsigned limit) { return static_cast<unsigned>(engine_() % limit); }

 private:
  std::mt19937 engine_;
};

}  // namespace troupe::test
