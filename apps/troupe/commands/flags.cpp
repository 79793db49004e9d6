#include "apps/troupe/commands/flags.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/registry.hpp"
#include "actors/job/spec/toml_text.hpp"
#include "base/core/messages.hpp"

namespace troupe::apps {

namespace {

constexpr std::string_view vw_flags =
    " -C --active --affix --autolink --automl --bfgs --boosting --bootstrap --cats --cb --cb_adf"
    " --cb_explore --cb_explore_adf --cb_type --cbify --ccb_explore_adf --chain_hash --coin"
    " --confidence --conjugate_gradient --constant --csoaa --csoaa_ldf --csv --daemon"
    " --dictionary --dry_run --dsjson --ect --epsilon --examples --expectile_q --feature_limit"
    " --feature_mask --hash_seed --id --ignore_linear --indexing --initial_pass_length"
    " --initial_weight --ksvm --lda --leave_duplicate_interactions --log_level --log_multi --lrq"
    " --lrqfa --marginal --multilabel_oaa --nn --no_bias_regularization --no_stdin --node"
    " --normal_weights --num_children --oaa_subsample --permutations --pistol --plt --port"
    " --predict_only_model --preserve_performance_counters --random_weights --rank --recall_tree"
    " --redefine --ring_size --save_per_pass --scores --search --sort_features --span_server"
    " --sparse_weights --spelling --stage_poly --strict_parse --svrg --top --total --unique_id ";

/// The number, or else the word as text, which the parameter's check then refuses.
template <class Number>
value number_or_text(const std::string& word) {
  const auto number = base::parse_number<Number>(word.substr(word.starts_with('+') ? 1 : 0));
  return number ? value{*number} : value{word};
}

value convert(const parameter& declared, const std::string& word, const place& where) {
  switch (declared.holds) {
    case parameter::type::boolean:
      return word == "true" || word == "false" ? value{word == "true"} : value{word};
    case parameter::type::integer:
      return number_or_text<std::int64_t>(word);
    case parameter::type::real:
      return number_or_text<double>(word);
    case parameter::type::table:
    case parameter::type::task:
      return jobs::parse_toml_value(word, where);
    default:
      return word;
  }
}

std::vector<std::string> spellings(const parameter& declared, const std::string& name) {
  std::vector<std::string> names = declared.flags;
  names.push_back("--" + name);
  const auto letter = std::ranges::find(names, 2U, &std::string::size);
  if (letter != names.end())
    std::rotate(names.begin(), letter, letter + 1);
  return names;
}

}  // namespace

std::vector<parameter_flag> flags_of(const job& work) {
  std::vector<parameter_flag> flags;
  for (const actor_spec& actor : work.actors) {
    for (const parameter& declared : jobs::kind_of(actor).parameters) {
      const auto twin = std::ranges::find_if(
          flags, [&](const parameter_flag& flag) { return flag.declared->name == declared.name; });
      if (twin != flags.end()) {
        twin->actors.push_back(actor.name);
        continue;
      }
      flags.push_back({&declared, {actor.name}, spellings(declared, declared.name)});
    }
  }
  return flags;
}

std::vector<parameter_flag> flags_of(const actor_spec& actor, std::string_view operand,
                                     const std::string& operand_name) {
  std::vector<parameter_flag> flags;
  for (const parameter& declared : jobs::kind_of(actor).parameters) {
    std::string name = declared.name;
    std::ranges::replace(name, '_', '-');
    if (declared.name == operand)
      flags.push_back({&declared, {actor.name}, {operand_name}});
    else if (declared.holds != parameter::type::table && declared.holds != parameter::type::task)
      flags.push_back({&declared, {actor.name}, spellings(declared, name)});
  }
  return flags;
}

bool looks_like_flag(const std::string& word) {
  return word.size() > 1 && word[0] == '-';
}

value flag_value(const parameter& declared, const std::string& flag,
                 const std::vector<std::string>& given) {
  const place where{flag};
  value::list items;
  for (const std::string& word : given) {
    if (!declared.list && word != given.front()) {
      base::refuse(where, "given twice, as {} and as {}", base::quote(given.front()),
                   base::quote(word));
    }
    // CLI11 takes any word as a value, so `-f --quiet` would otherwise write a file of that name.
    if (jobs::is_path(declared) && looks_like_flag(word)) {
      base::refuse(where,
                   "needs a file, but {} looks like a flag; if it is a "
                   "file, put ./ before it",
                   base::quote(word));
    }
    items.push_back(convert(declared, word, where));
  }
  value result = declared.list ? value{items} : items.front();
  jobs::locate(result, where);
  jobs::check_value(declared, result);
  return result;
}

bool is_vw_flag(std::string_view flag) {
  return vw_flags.find(fmt::format(" {} ", flag)) != std::string_view::npos;
}

}  // namespace troupe::apps
