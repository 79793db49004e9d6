#include "actors/learn/model/settings.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <set>
#include <sstream>
#include <tuple>

#include <fast_float/fast_float.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"
#include "base/formats/vw/ngrams.hpp"

namespace troupe::learn {

namespace {

using names = std::vector<std::string>;

constexpr double largest = std::numeric_limits<float>::max();
constexpr unsigned longest_term = 16;
constexpr int longest_gram = 32;
constexpr unsigned longest_delay = 1U << 20;
constexpr unsigned most_partial_scores = 1U << 16;

names loss_names() {
  return {"squared", "logistic", "hinge", "quantile"};
}

names rule_names() {
  return {"local", "global", "corrective", "backprop"};
}

/// The flag that takes interactions of this many groups.
const char* interaction_flag(std::size_t size) {
  if (size == 2)
    return "quadratic";
  return size == 3 ? "cubic" : "interactions";
}

/// The flags that choose the update together: naming any of them turns the others off.
names update_names() {
  return {"sgd", "adaptive", "normalized", "invariant"};
}

/// Takes settings out of a list, so that what is left over is unknown.
class setting_reader {
 public:
  explicit setting_reader(setting_list given) : left_{std::move(given)} {}

  names all(const std::string& name) {
    known_.push_back(name);
    names values;
    for (auto [at, end] = left_.equal_range(name); at != end; ++at)
      values.push_back(at->second);
    left_.erase(name);
    return values;
  }

  /// The position of the value among `choices`. The first is the default.
  std::size_t choice(const std::string& name, const names& choices) {
    const names values = all(name);
    if (values.empty())
      return 0;
    const auto found = std::ranges::find(choices, values.back());
    if (found == choices.end()) {
      throw setting_error{name, fmt::format("{} cannot be {}{}", name, base::quote(values.back()),
                                            base::suggest(values.back(), choices))};
    }
    return static_cast<std::size_t>(found - choices.begin());
  }

  bool flag(const std::string& name) { return choice(name, {"false", "true"}) == 1; }

  std::optional<double> number(const std::string& name, double least, double most) {
    const names values = all(name);
    if (values.empty())
      return std::nullopt;
    const double value = number_from(name, values.back());
    if (!(value >= least && value <= most)) {
      throw setting_error{name, fmt::format("{} must be from {:.7g} to {:.7g}, not {}", name, least,
                                            most, values.back())};
    }
    return value;
  }

  std::optional<unsigned> whole_number(const std::string& name, unsigned least, unsigned most) {
    const std::optional<double> value = number(name, least, most);
    if (!value)
      return std::nullopt;
    if (*value != std::floor(*value))
      throw setting_error{name, name + " must be a whole number"};
    return static_cast<unsigned>(*value);
  }

  [[nodiscard]] bool has(const std::string& name) const { return left_.contains(name); }

  /// Throws if one of `unwanted` is given, with its name before `cause`.
  void refuse(const names& unwanted, std::string_view cause) const {
    for (const std::string& name : unwanted) {
      if (const auto found = left_.find(name); found != left_.end() && found->second != "false")
        throw setting_error{name, fmt::format("{} {}", name, cause)};
    }
  }

  void expect_no_more() const {
    if (left_.empty())
      return;
    const std::string& name = left_.begin()->first;
    throw setting_error{
        name, fmt::format("unknown setting {}{}", base::quote(name), base::suggest(name, known_))};
  }

 private:
  setting_list left_;
  names known_;
};

bool names_groups(std::string_view letters) {
  return !letters.empty() && letters.find_first_of("|\t\n") == std::string_view::npos;
}

void read_interactions(setting_reader& given, model_settings& result) {
  for (const auto& [name, least, most] :
       {std::tuple{"quadratic", 2U, 2U}, {"cubic", 3U, 3U}, {"interactions", 2U, longest_term}}) {
    for (const std::string& term : given.all(name)) {
      if (term.size() < least || term.size() > most || !names_groups(term)) {
        const std::string count =
            least == most ? std::to_string(least) : fmt::format("{} to {}", least, most);
        throw setting_error{name, fmt::format("{} takes the first letters of {} namespaces, not {}",
                                              name, count, base::quote(term))};
      }
      auto& terms = result.interactions;
      terms.insert(std::ranges::upper_bound(terms, term.size(), {}, &std::string::size), term);
    }
  }
}

/// The values of `ngram` or `skips`.
names read_lengths(setting_reader& given, const std::string& name, int least) {
  names values = given.all(name);
  for (const std::string& value : values) {
    const bool for_one_group = !value.empty() && (value[0] < '0' || value[0] > '9');
    const char* const end = value.data() + value.size();
    int length = -1;
    const auto parsed = std::from_chars(value.data() + (for_one_group ? 1 : 0), end, length);
    if (!names_groups(value) || parsed.ptr != end || length < least || length > longest_gram) {
      throw setting_error{name, fmt::format("{} takes a number from {} to {}, alone or after the "
                                            "first letter of a namespace, not {}",
                                            name, least, longest_gram, base::quote(value))};
    }
  }
  return values;
}

/// The groups that `ignore` or `keep` names.
std::string read_groups(setting_reader& given, const std::string& name) {
  std::set<char> groups;
  for (const std::string& letters : given.all(name)) {
    if (!names_groups(letters)) {
      throw setting_error{name, fmt::format("{} takes the first letters of namespaces, not {}",
                                            name, base::quote(letters))};
    }
    groups.insert(letters.begin(), letters.end());
  }
  return {groups.begin(), groups.end()};
}

void read_features(setting_reader& given, model_settings& result) {
  result.bits = given.whole_number("bit_precision", 1, 32).value_or(result.bits);
  result.hash_all = given.choice("hash", {"strings", "all"}) == 1;
  result.constant = !given.flag("noconstant");
  read_interactions(given, result);
  result.ngram = read_lengths(given, "ngram", 1);
  if (result.ngram.empty())
    given.refuse({"skips"}, "has no effect without ngram");
  result.skips = read_lengths(given, "skips", 0);
  try {
    if (!result.skips.empty())
      std::ignore = formats::ngram_plan{result.ngram, result.skips};
  } catch (const input_error& too_many) {
    throw setting_error{"skips", too_many.what()};
  }
  result.keep = read_groups(given, "keep");
  if (!result.keep.empty())
    given.refuse({"ignore"}, "cannot be combined with keep, which drops all that it does not name");
  result.ignore = read_groups(given, "ignore");
}

/// The value of `name`, or 0. Each of what it counts needs a slot.
unsigned read_slot_users(setting_reader& given, const std::string& name, unsigned least,
                         unsigned most, unsigned bits) {
  const unsigned count = given.whole_number(name, least, most).value_or(0);
  if (count > std::uint64_t{1} << bits) {
    throw setting_error{name, fmt::format("{} {} needs a bit_precision of at least {}, not {}",
                                          name, count, std::bit_width(count - 1), bits)};
  }
  return count;
}

void read_labels(setting_reader& given, model_settings& result) {
  const char* const flag = "named_labels";
  if (result.classes == 0)
    given.refuse({flag}, "needs oaa, with the number of names");
  const names lists = given.all(flag);
  if (lists.empty())
    return;
  std::set<std::string> seen;
  std::istringstream list{lists.back() + ','};
  for (std::string name; std::getline(list, name, ',');) {
    if (name.empty() || name.find_first_of("|\t\r\n") != std::string::npos || name.front() == ' ' ||
        name.back() == ' ' || !seen.insert(name).second) {
      throw setting_error{flag, fmt::format("{} takes distinct names with only a comma between "
                                            "them, and {} is not one",
                                            flag, base::quote(name))};
    }
    result.labels.push_back(name);
  }
  if (result.labels.size() != result.classes) {
    throw setting_error{flag, fmt::format("{} has {}, but oaa is {}", flag,
                                          base::counted(seen.size(), "name"), result.classes)};
  }
}

void read_classes(setting_reader& given, model_settings& result) {
  result.classes = read_slot_users(given, "oaa", 2, 1U << 16, result.bits);
  if (result.classes == 0)
    given.refuse({"probabilities"}, "needs oaa; with labels -1 and 1, use link logistic");
  else
    given.refuse({"binary"}, "cannot be combined with oaa");
  result.probabilities = given.flag("probabilities");
  read_labels(given, result);
}

void read_loss(setting_reader& given, model_settings& result) {
  result.loss = static_cast<loss_kind>(given.choice("loss_function", loss_names()));
  if (const auto tau = given.number("quantile_tau", 0, 1)) {
    if (result.loss != loss_kind::quantile)
      throw setting_error{"quantile_tau",
                          "quantile_tau has no effect unless loss_function is quantile"};
    result.quantile_tau = *tau;
  }
  result.logistic_link = given.choice("link", {"identity", "logistic"}) == 1;
  if (result.logistic_link && result.classes > 0 && !result.probabilities)
    throw setting_error{"link", "link has no effect with oaa; use probabilities"};
  result.binary = given.flag("binary");
  const auto low = given.number("min_prediction", -largest, largest);
  const auto high = given.number("max_prediction", -largest, largest);
  if (!low && !high)
    return;
  result.min_prediction = static_cast<float>(low.value_or(0));
  result.max_prediction = static_cast<float>(high.value_or(0));
  if (*result.min_prediction >= *result.max_prediction) {
    throw setting_error{
        low ? "min_prediction" : "max_prediction",
        fmt::format(
            "min_prediction ({}) must be below max_prediction ({}); one that is left out is 0",
            *result.min_prediction, *result.max_prediction)};
  }
}

void read_descent(setting_reader& given, model_settings& result) {
  given.refuse({"ftrl_alpha", "ftrl_beta"}, "has no effect without ftrl");
  const bool sgd = given.flag("sgd");
  const bool adaptive = given.flag("adaptive");
  const bool normalized = given.flag("normalized");
  const bool invariant = given.flag("invariant");
  if (sgd || adaptive || normalized || invariant) {
    result.adaptive = adaptive;
    result.normalized = normalized;
    result.invariant = invariant;
  }
  const bool plain = !result.adaptive && !result.normalized;
  result.learning_rate = given.number("learning_rate", 0, largest)
                             .value_or(result.adaptive && result.normalized ? 0.5 : 10);
  result.power_t = given.number("power_t", 0, largest).value_or(result.power_t);
  result.initial_t = given.number("initial_t", 0, largest).value_or(plain ? 1 : 0);
  if (plain && result.initial_t == 0 && result.power_t > 0)
    throw setting_error{"initial_t",
                        "initial_t 0 makes the rate 0 unless the update is adaptive or normalized"};
}

void read_ftrl(setting_reader& given, model_settings& result) {
  given.refuse(update_names(), "cannot be combined with ftrl");
  given.refuse({"learning_rate", "power_t", "initial_t"},
               "has no effect with ftrl, whose rate is set by ftrl_alpha and ftrl_beta");
  for (const std::string& name : update_names())
    given.flag(name);
  result.ftrl_alpha = given.number("ftrl_alpha", 1e-30, largest).value_or(result.ftrl_alpha);
  result.ftrl_beta = given.number("ftrl_beta", 0, largest).value_or(result.ftrl_beta);
}

void read_update(setting_reader& given, model_settings& result) {
  result.l1 = given.number("l1", 0, largest).value_or(0);
  result.l2 = given.number("l2", 0, largest).value_or(0);
  result.ftrl = given.flag("ftrl");
  if (result.ftrl)
    read_ftrl(given, result);
  else
    read_descent(given, result);
}

void read_shards(setting_reader& given, model_settings& result) {
  result.shards = read_slot_users(given, "shards", 1, 4096, result.bits);
  if (result.shards == 0) {
    given.refuse({"delay", "rule"}, "has no effect without shards");
    return;
  }
  // A shard holds whole rows of classes, and the combiner has a weight for each shard and class.
  const std::uint64_t rows = (std::uint64_t{1} << result.bits) / std::bit_ceil(result.scores());
  if (result.shards > rows)
    throw setting_error{"shards", "so many shards and classes need a higher bit_precision"};
  if (std::uint64_t{result.shards} * result.scores() > most_partial_scores) {
    throw setting_error{"shards",
                        fmt::format("shards times oaa must be at most {}", most_partial_scores)};
  }
  result.delay = given.whole_number("delay", 0, longest_delay).value_or(result.delay);
  if (given.has("rule"))
    result.rule = static_cast<ring_rule>(given.choice("rule", rule_names()));
}

/// `list` with each of its `interactions` under the flag for that length.
setting_list by_interaction_length(const setting_list& list) {
  setting_list result = list;
  result.erase("interactions");
  for (auto [at, end] = list.equal_range("interactions"); at != end; ++at)
    result.emplace(interaction_flag(at->second.size()), at->second);
  return result;
}

/// Going through `from` makes 0.50 equal to 0.5.
bool means_the_same(const setting_list& list, const setting_list& canonical) {
  try {
    return model_settings::from(list).list() == canonical;
  } catch (const setting_error&) {
    return false;
  }
}

/// The entries of `list` under `keys`, as flags.
std::string spell(const setting_list& list, const names& keys) {
  names flags;
  for (const auto& [name, value] : list) {
    if (std::ranges::count(keys, name) > 0 && value != "false")
      flags.push_back(value == "true" ? "--" + name : fmt::format("--{} {}", name, value));
  }
  return flags.empty() ? "no --" + keys.front() : fmt::format("{}", fmt::join(flags, " "));
}

}  // namespace

double number_from(const std::string& name, const std::string& text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  if (text.empty() || fast_float::from_chars(text.data(), end, value).ptr != end)
    throw setting_error{name, fmt::format("{} must be a number, not {}", name, base::quote(text))};
  return value;
}

model_settings model_settings::from(const setting_list& given) {
  setting_reader reader{given};
  model_settings result;
  read_features(reader, result);
  read_classes(reader, result);
  read_loss(reader, result);
  read_update(reader, result);
  read_shards(reader, result);
  reader.expect_no_more();
  return result;
}

setting_list model_settings::list() const {
  setting_list result;
  const auto add = [&](const char* name, const auto& value) {
    result.emplace(name, fmt::format("{}", value));
  };
  add("bit_precision", bits);
  add("hash", hash_all ? "all" : "strings");
  add("noconstant", !constant);
  for (const std::string& term : interactions)
    add(interaction_flag(term.size()), term);
  for (const std::string& length : ngram)
    add("ngram", length);
  for (const std::string& length : skips)
    add("skips", length);
  if (!ignore.empty())
    add("ignore", ignore);
  if (!keep.empty())
    add("keep", keep);
  if (classes > 0) {
    add("oaa", classes);
    add("probabilities", probabilities);
  }
  if (!labels.empty())
    add("named_labels", fmt::to_string(fmt::join(labels, ",")));
  add("loss_function", loss_names()[static_cast<std::size_t>(loss)]);
  if (loss == loss_kind::quantile)
    add("quantile_tau", quantile_tau);
  add("link", logistic_link ? "logistic" : "identity");
  add("binary", binary);
  if (min_prediction) {
    add("min_prediction", *min_prediction);
    add("max_prediction", *max_prediction);
  }
  if (shards > 0) {
    add("shards", shards);
    add("delay", delay);
    add("rule", rule_names()[static_cast<std::size_t>(rule)]);
  }
  if (l1 > 0)
    add("l1", l1);
  if (l2 > 0)
    add("l2", l2);
  if (ftrl) {
    add("ftrl", true);
    add("ftrl_alpha", ftrl_alpha);
    add("ftrl_beta", ftrl_beta);
    return result;
  }
  add("sgd", !adaptive && !normalized && !invariant);
  add("adaptive", adaptive);
  add("normalized", normalized);
  add("invariant", invariant);
  add("learning_rate", learning_rate);
  add("power_t", power_t);
  add("initial_t", initial_t);
  return result;
}

model_settings model_settings::continued_with(const setting_list& flags,
                                              const std::string& model) const {
  const setting_list given = by_interaction_length(flags);
  model_settings result = *this;
  const auto has = [&](const char* name, const char* value) {
    return given.contains(name) && given.find(name)->second == value;
  };
  result.probabilities |= classes > 0 && has("probabilities", "true");
  result.logistic_link |= (classes == 0 || result.probabilities) && has("link", "logistic");
  result.binary |= classes == 0 && has("binary", "true");
  if (shards > 0)
    result.delay = setting_reader{given}.whole_number("delay", 0, longest_delay).value_or(delay);
  const setting_list saved = result.list();
  for (const auto& entry : given) {
    names keys = update_names();
    if (std::ranges::count(keys, entry.first) == 0)
      keys = {entry.first};
    setting_list changed = saved;
    for (const std::string& key : keys) {
      changed.erase(key);
      const auto [first, last] = given.equal_range(key);
      changed.insert(first, last);
    }
    if (means_the_same(changed, saved))
      continue;
    base::refuse({model}, "{} conflicts with the model, which was trained with {}",
                 spell(given, keys), spell(saved, keys));
  }
  return result;
}

formats::parse_settings model_settings::for_parser() const {
  formats::parse_settings result;
  result.hash_all = hash_all;
  result.constant = constant;
  result.signed_labels =
      classes == 0 && (binary || loss == loss_kind::logistic || loss == loss_kind::hinge);
  result.classes = classes;
  result.labels = labels;
  result.interactions = interactions;
  if (shards > 0)
    result.most_products /= 4;  // Shards keep an example's products until its feedback arrives.
  result.ngram = ngram;
  result.skips = skips;
  result.ignore = ignore;
  result.keep = keep;
  return result;
}

}  // namespace troupe::learn
