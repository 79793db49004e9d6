#include "apps/troupe/command_line.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "apps/troupe/commands/flags.hpp"
#include "base/core/messages.hpp"

namespace troupe::apps {

namespace {

using enum flag::form;

void add_flag(CLI::App& parser, const flag& declared) {
  const std::string names = fmt::to_string(fmt::join(declared.names, ","));
  CLI::Option* option = declared.shape == bare || declared.shape == boolean
                            ? parser.add_flag(names, declared.help)
                            : parser.add_option(names, CLI::callback_t{}, declared.help);
  if (!declared.group.empty() && declared.shape != operand)
    option->group(declared.group);
  if (declared.shape == bare) {
    option->disable_flag_override();
  } else if (declared.shape == valued) {
    option->option_text(declared.placeholder)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  } else if (declared.shape == operands) {
    // CLI11 would take [a,b] for two words, so a name like that needs its flag.
    const auto unbracketed = [](const std::string& word) {
      return word.starts_with('[') && word.ends_with(']') ? word : "";
    };
    parser.validate_positionals();
    option->expected(1, -1)->allow_extra_args()->check(CLI::Validator{unbracketed, ""});
  }
}

/// The results of two options, as they stand in the command.
words interleaved(const CLI::App& parser, const CLI::Option* first, const CLI::Option* second) {
  words merged;
  std::map<const CLI::Option*, std::size_t> taken;
  for (const CLI::Option* option : parser.parse_order()) {
    if (option == first || option == second)
      merged.push_back(option->results().at(taken[option]++));
  }
  return merged;
}

arguments collect(const CLI::App& parser, const command& chosen) {
  arguments given;
  for (const flag& each : chosen.flags) {
    const CLI::Option* option = parser.get_option(each.names.front());
    if (each.shape == operands)
      given.by_flag[each.stands_for] =
          interleaved(parser, option, parser.get_option(each.stands_for));
    else
      given.by_flag.try_emplace(each.names.front(), option->results());
  }
  return given;
}

[[noreturn]] void refuse_flag(const CLI::App& parser, const std::string& word,
                              bool takes_vw_flags) {
  const std::string spelled = word.substr(0, word.find('='));
  const std::string name = word.starts_with("--") ? spelled : word.substr(0, 2);
  if (takes_vw_flags && is_vw_flag(name))
    throw input_error{{name}, "this flag of Vowpal Wabbit is not supported"};
  words valid;
  for (const CLI::Option* option : parser.get_options())
    std::ranges::copy(option->get_lnames(), std::back_inserter(valid));
  const std::string near = base::nearest(spelled.substr(word.starts_with("--") ? 2 : 1), valid);
  const std::string help = parser.get_parent() == nullptr
                               ? "flags follow the command; see troupe --help"
                               : fmt::format("see troupe {} --help", parser.get_name());
  base::refuse({}, "unknown flag {}; {}", base::quote(name),
               near.empty() ? help : fmt::format("did you mean '--{}'?", near));
}

/// Refuses the words that CLI11 had no use for. A flag goes first, since the rest may be its
/// values.
void refuse_extras(const CLI::App& parser, bool takes_vw_flags) {
  words extras = parser.remaining();
  const auto flags_end = std::ranges::find(extras, "--");
  const bool top = parser.get_parent() == nullptr;
  const auto found = std::find_if(extras.begin(), flags_end, looks_like_flag);
  if (found != flags_end && (!top || found == extras.begin()))
    refuse_flag(parser, *found, takes_vw_flags);
  std::erase(extras, "--");
  if (extras.empty())
    return;
  const std::string word = base::quote(extras.front());
  if (!top)
    base::refuse({}, "troupe {} has no use for {}", parser.get_name(), word);
  words valid;
  for (const CLI::App* each : parser.get_subcommands({}))
    valid.push_back(each->get_name());
  base::refuse({}, "unknown command {}{}", word, base::suggest(extras[0], valid));
}

/// CLI11's message, reworded for the two mistakes that it leaves to be guessed.
std::string explain_mistake(const std::string& message) {
  if (const std::size_t end = message.find(": 1 required"); end != std::string::npos)
    return message.substr(0, end) + ": needs a value";
  if (message.ends_with("disallowed flag override"))
    return fmt::format("--{}: takes no value", message.substr(0, message.find(' ')));
  return message;
}

}  // namespace

request read_command_line(int count, const char* const* given) {
  CLI::App program{"Runs graphs of actors on one machine or, under mpirun, on many.", "troupe"};
  program.allow_extras()->require_subcommand(0, 1);
  program.set_version_flag("--version", "troupe " TROUPE_VERSION, "Print the version");
  program.set_help_flag("-h,--help", "Print this help");
  program.get_formatter()->column_width(34);
  const std::vector<command> commands = all_commands();
  for (const command& each : commands) {
    CLI::App& parser = *program.add_subcommand(each.name, each.help);
    for (const flag& declared : each.flags)
      add_flag(parser, declared);
  }

  try {
    program.parse(count, given);
  } catch (const CLI::CallForHelp&) {
    return {.text = program.help()};
  } catch (const CLI::CallForVersion& version) {
    return {.text = fmt::format("{}\n", version.what())};
  } catch (const CLI::ParseError& mistake) {
    throw input_error{explain_mistake(mistake.what())};
  }
  refuse_extras(program, false);
  if (program.get_subcommands().empty())
    throw input_error{"troupe needs a command\n\n" + CLI::detail::trim_copy(program.help())};
  const CLI::App& parser = *program.get_subcommands().front();
  const command& chosen = *std::ranges::find(commands, parser.get_name(), &command::name);
  refuse_extras(parser, chosen.takes_vw_flags);
  return chosen.interpret(collect(parser, chosen));
}

}  // namespace troupe::apps
