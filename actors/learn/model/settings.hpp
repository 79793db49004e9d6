#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <troupe/error.hpp>

#include "base/formats/vw/line_parser.hpp"

namespace troupe::learn {

using formats::example_batch;
using formats::example_view;
using formats::feature_span;
using formats::table_schema;

/// Settings as text under Vowpal Wabbit's long flag names. A flag that repeats has several
/// entries. Users, model files and messages all give settings in this form.
using setting_list = std::multimap<std::string, std::string>;

/// A mistake in one setting. The name lets a caller point to where the user wrote it.
class setting_error : public input_error {
 public:
  setting_error(std::string name, const std::string& cause)
      : input_error{cause}, name_{std::move(name)} {}

  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  std::string name_;
};

enum class loss_kind { squared, logistic, hinge, quantile };

/// What a shard learns from; see docs/guides/scaling.md.
enum class ring_rule { local, global, corrective, backprop };

/// Everything that decides a model's numbers, with the defaults filled in.
struct model_settings {
  unsigned bits = 18;
  bool hash_all = false;
  bool constant = true;
  std::vector<std::string> interactions;  ///< Of two or more groups each, the shortest first.
  std::vector<std::string> ngram;         ///< Each is a number, perhaps after a group's letter.
  std::vector<std::string> skips;
  std::string ignore;  ///< Groups, in rising order.
  std::string keep;

  unsigned classes = 0;  ///< For one against all; 0 means a single score.
  bool probabilities = false;
  std::vector<std::string> labels;  ///< Empty, or the name of each class.

  loss_kind loss = loss_kind::squared;
  double quantile_tau = 0.5;
  bool logistic_link = false;
  bool binary = false;
  std::optional<float> min_prediction;  ///< Both are set or neither is.
  std::optional<float> max_prediction;

  bool adaptive = true;
  bool normalized = true;
  bool invariant = true;
  double learning_rate = 0.5;
  double power_t = 0.5;
  double initial_t = 0;
  double l1 = 0;
  double l2 = 0;

  bool ftrl = false;  ///< Replaces gradient descent, and so the six settings before `l1`.
  double ftrl_alpha = 0.5;
  double ftrl_beta = 1;

  unsigned shards = 0;  ///< 0 means not sharded.
  unsigned delay = 1024;
  ring_rule rule = ring_rule::backprop;

  /// Throws `setting_error` for an unknown name, a bad value or a setting that has no effect.
  static model_settings from(const setting_list& given);

  /// A list from which `from` makes these settings again, whatever the defaults become.
  [[nodiscard]] setting_list list() const;

  /// The settings for going on from a saved model that has these. Throws `input_error` if one of
  /// `flags` conflicts. A link, `binary` or `probabilities` may be added and `delay` changed,
  /// because the weights mean the same.
  [[nodiscard]] model_settings continued_with(const setting_list& flags,
                                              const std::string& model) const;

  [[nodiscard]] formats::parse_settings for_parser() const;

  /// How many scores an example gets.
  [[nodiscard]] unsigned scores() const { return classes > 0 ? classes : 1; }

  /// How many of them its results hold. Those of many classes would be far larger than its text.
  [[nodiscard]] unsigned kept_scores(bool wants_raw) const {
    return classes == 0 || probabilities || wants_raw ? scores() : 0;
  }
};

/// The number that all of `text` spells. Throws `setting_error`.
double number_from(const std::string& name, const std::string& text);

}  // namespace troupe::learn
