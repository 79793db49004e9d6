#include "actors/farm/commands/sweep.hpp"

#include "actors/job/spec/parameters.hpp"
#include "base/core/messages.hpp"
#include "base/formats/bytes/byte_source.hpp"

namespace troupe::farm {

namespace {

std::vector<std::string> read_values(const std::string& path, const text_reading& how) {
  std::vector<std::string> values;
  read_lines(path, how, [&](std::string_view line, const place& where) {
    if (values.size() == most_commands)
      base::refuse(where, "a farm takes at most {} commands", most_commands);
    if (line.find_first_not_of(" \t") != line.npos)
      values.emplace_back(line);
  });
  if (values.empty())
    throw input_error{{formats::display_name(path)}, "has no values"};
  return values;
}

std::size_t combinations(std::size_t so_far, std::size_t values, const place& where) {
  if (so_far * values > most_commands)
    base::refuse(where, "the parameters have over {} combinations", most_commands);
  return so_far * values;
}

}  // namespace

std::vector<sweep::axis> sweep::read_axes(const value::list& lists) {
  std::vector<axis> axes;
  for (const value& list : lists) {
    const auto text = list.as<std::string>();
    const std::size_t equals = text.find('=');
    axis made{text.substr(0, equals)};
    if (equals == text.npos || !process::is_parameter_name(made.name)) {
      base::refuse(list.where,
                   "{} is not NAME=A,B or NAME=@FILE, with a name of letters, digits and _",
                   base::quote(text));
    }
    if (jobs::find_named(axes, made.name) != nullptr)
      base::refuse(list.where, "'{}' is given twice", made.name);
    const std::string rest = text.substr(equals + 1);
    if (rest.empty() || rest == "@")
      base::refuse(list.where, "'{}' has no values", made.name);
    if (rest.starts_with('@')) {
      made.file = rest.substr(1);
    } else {
      made.values.emplace_back();
      for (const char c : rest) {
        if (c == ',')
          made.values.emplace_back();
        else
          made.values.back() += c;
      }
    }
    axes.push_back(std::move(made));
  }
  return axes;
}

sweep::sweep(const value& text, const value::list& lists)
    : where_{text.where},
      axes_{read_axes(lists)},
      template_{text.as<std::string>(), jobs::names_of(axes_), where_} {
  std::size_t count = 1;
  for (const axis& each : axes_)
    count = combinations(count, each.file.empty() ? each.values.size() : 1, where_);
}

std::vector<value> sweep::files() const {
  std::vector<value> found;
  for (const axis& each : axes_) {
    if (!each.file.empty())
      found.emplace_back(each.file).where = where_;
  }
  return found;
}

void sweep::check_size(const std::vector<std::vector<std::string>>& lists,
                       std::size_t count) const {
  // Doubles, since the sum may be beyond any integer.
  const auto bare =
      static_cast<double>(template_.fill(std::vector<std::string_view>(lists.size())).size());
  double mean = bare;
  for (std::size_t name = 0; name < lists.size(); ++name) {
    double added = 0;
    for (const std::string& each : lists[name])
      added += static_cast<double>(process::shell_template::quoted_size(each));
    mean +=
        added * static_cast<double>(template_.uses(name)) / static_cast<double>(lists[name].size());
  }
  if (mean * static_cast<double>(count) > static_cast<double>(most_text))
    base::refuse(where_, "the commands have over {} GiB of text", most_text >> 30);
}

command_list sweep::expand(const command& defaults, const text_reading& how) const {
  std::vector<std::vector<std::string>> lists;
  std::size_t count = 1;
  for (const axis& each : axes_) {
    lists.push_back(each.file.empty() ? each.values : read_values(each.file, how));
    count = combinations(count, lists.back().size(), where_);
  }
  check_size(lists, count);
  command_list made;
  made.commands.reserve(count);
  std::vector<std::string_view> values(lists.size());
  for (std::size_t combination = 0; combination < count; ++combination) {
    for (std::size_t each = lists.size(), rest = combination; each-- > 0;) {
      values[each] = lists[each][rest % lists[each].size()];
      rest /= lists[each].size();
    }
    const std::string& run = made.commands.emplace_back(defaults).run = template_.fill(values);
    process::check_text(run, where_);
  }
  return made;
}

}  // namespace troupe::farm
