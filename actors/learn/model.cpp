#include <algorithm>
#include <iomanip>
#include <iterator>
#include <sstream>

#include <fmt/format.h>

#include <troupe/atomic_file.hpp>
#include <troupe/model.hpp>

#include "actors/learn/actors/parameters.hpp"
#include "actors/learn/model/loss.hpp"
#include "actors/learn/model/model_file.hpp"
#include "actors/learn/ring/sharded_learner.hpp"
#include "base/core/messages.hpp"

namespace troupe {

namespace {

const parameter& parameter_for(std::string_view flag, const std::vector<parameter>& known) {
  std::vector<std::string> spellings;
  for (const parameter& each : known) {
    spellings.push_back("--" + each.name);
    if (flag == spellings.back() || std::ranges::count(each.flags, flag) > 0)
      return each;
  }
  base::refuse({}, "{} is not a flag of a model{}", base::quote(flag),
               base::suggest(flag, spellings));
}

model::options parse_flags(std::string_view flags) {
  const std::vector<parameter> known = learn::model_parameters();
  model::options result;
  std::istringstream words{std::string{flags}};
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    const parameter& named = parameter_for(word.substr(0, equals), known);
    std::string value = "true";
    if (equals != std::string::npos)
      value = word.substr(equals + 1);
    else if (named.holds != parameter::type::boolean && !(words >> std::quoted(value)))
      throw input_error{word + " needs a value"};
    result.emplace(named.name, value);
  }
  return result;
}

std::string_view checked_name(std::string_view name) {
  if (name.find_first_of(" \t\r\n:|") != std::string_view::npos)
    base::refuse({}, "the name {} holds a blank, a line break, ':' or '|'", base::quote(name));
  return name;
}

/// Going through text keeps one copy of the hashing, the n-grams and the checks.
std::string to_line(const model::example& given, const std::vector<std::string>& labels) {
  std::string line = given.label ? fmt::format("{}", *given.label) : "";
  if (const auto number = base::parse_number<std::size_t>(line);
      number && *number - 1 < labels.size())
    line = labels[*number - 1];
  line += given.label ? fmt::format(" {} |", given.importance) : "|";
  for (const model::name_space& space : given.namespaces) {
    line.append(" |").append(checked_name(space.name));
    for (const auto& [name, value] : space.features)
      fmt::format_to(std::back_inserter(line), " {}:{}", checked_name(name), value);
  }
  return line;
}

}  // namespace

struct model::state {
  explicit state(learn::model_settings settings)
      : chosen{std::move(settings)}, parsing{chosen.for_parser()} {}

  [[nodiscard]] learn::linear_learner& unsharded(std::string_view action) const {
    if (!whole) {
      base::refuse({},
                   "troupe::model cannot {} a sharded model; it only predicts, so use troupe train",
                   action);
    }
    return *whole;
  }

  /// Unlike `formats::parse_example`, it names no column, since the caller never saw the line.
  [[nodiscard]] formats::example_batch parse(const example& given) const {
    auto batch = formats::parse_examples(
        formats::text_block::copy_of(0, to_line(given, chosen.labels)), parsing);
    if (batch.notes.bad_line > 0)
      throw input_error{batch.notes.bad_cause};
    return batch;
  }

  [[nodiscard]] prediction describe(const learn::batch_results& results) const {
    prediction result{learn::output_value(chosen, results.outcomes[0].prediction),
                      {results.raw.begin(), results.raw.end()}};
    if (chosen.probabilities)
      result.probabilities = learn::class_probabilities(result.raw);
    return result;
  }

  [[nodiscard]] prediction predict(const formats::example_batch& batch) const {
    return describe(whole ? whole->process(batch, false) : sharded->predict(batch));
  }

  [[nodiscard]] prediction train(const formats::example_batch& batch) const {
    learn::linear_learner& learner = unsharded("train");
    if (!batch[0].header.labelled())
      throw input_error{"the example has no label, so there is nothing to learn"};
    return describe(learner.process(batch, true));
  }

  learn::model_settings chosen;
  formats::parse_settings parsing;
  std::optional<formats::table_schema> table;    // Kept for `save`.
  std::unique_ptr<learn::linear_learner> whole;  // Exactly one of these two is set.
  std::unique_ptr<learn::sharded_learner> sharded;
};

model::model(const options& chosen)
    : state_{std::make_unique<state>(learn::model_settings::from(chosen))} {
  if (state_->chosen.shards > 0)
    throw input_error{"troupe::model cannot train with shards; use troupe train"};
  state_->whole = std::make_unique<learn::linear_learner>(state_->chosen);
}

model::model(std::unique_ptr<state> made) : state_{std::move(made)} {}
model::model(model&&) noexcept = default;
model& model::operator=(model&&) noexcept = default;
model::~model() = default;

model model::from_flags(std::string_view flags) {
  return model{parse_flags(flags)};
}

model model::load(const std::string& path, const options& added) {
  learn::model_reader reader{path};
  auto made = std::make_unique<state>(reader.continued_with(added));
  made->table = reader.table();
  if (made->chosen.shards > 0)
    made->sharded = std::make_unique<learn::sharded_learner>(reader, made->chosen);
  else
    made->whole = learn::load_model(reader, made->chosen);
  return model{std::move(made)};
}

model::prediction model::predict(std::string_view line) {
  return state_->predict(formats::parse_example(line, state_->parsing));
}

model::prediction model::predict(const example& given) {
  return state_->predict(state_->parse(given));
}

model::prediction model::learn(std::string_view line) {
  return state_->train(formats::parse_example(line, state_->parsing));
}

model::prediction model::learn(const example& given) {
  return state_->train(state_->parse(given));
}

void model::save(const std::string& path) const {
  const learn::linear_learner& learner = state_->unsharded("save");
  atomic_file file{path};
  learn::save_model(learner, [&](std::string_view bytes) { file.write(bytes); }, state_->table);
  file.commit();
}

}  // namespace troupe
