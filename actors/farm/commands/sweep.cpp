#include "actors/farm/commands/sweep.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>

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
  if (values > most_commands / so_far)
    base::refuse(where, "the parameters have over {} combinations", most_commands);
  return so_far * values;
}

/// Throws `input_error` if `count` commands would have too much text together.
void check_size(const process::shell_template& form,
                const std::vector<std::vector<std::string>>& lists, std::size_t count,
                const place& where) {
  // Doubles, since the sum may be beyond any integer.
  auto mean = static_cast<double>(form.fill(std::vector<std::string_view>(lists.size())).size());
  for (std::size_t name = 0; name < lists.size(); ++name) {
    double added = 0;
    for (const std::string& each : lists[name])
      added += static_cast<double>(process::shell_template::quoted_size(each));
    mean += added * static_cast<double>(form.uses(name)) / static_cast<double>(lists[name].size());
  }
  if (mean * static_cast<double>(count) > static_cast<double>(most_text))
    base::refuse(where, "the commands have over {} GiB of text", most_text >> 30);
}

}  // namespace

std::string sweep::add_axis(const value& given, std::string_view forms) {
  const auto text = given.as<std::string>();
  const std::size_t equals = text.find('=');
  const std::string name = text.substr(0, equals);
  if (equals == text.npos || !process::is_parameter_name(name))
    base::refuse(given.where, "{} is not {}, with a name of letters, digits and _",
                 base::quote(text), forms);
  if (jobs::find_named(axes_, name) != nullptr)
    base::refuse(given.where, "'{}' is given twice", name);
  std::string rest = text.substr(equals + 1);
  if (rest.empty() || rest == "@")
    base::refuse(given.where, "'{}' has no values", name);
  axes_.push_back({name});
  return rest;
}

sweep::sweep(const settings& given)
    : where_{given.at("template").where}, text_{given.get<std::string>("template")} {
  std::size_t count = 1;
  for (const value& list : given.get<value::list>("param")) {
    const std::string rest = add_axis(list, "NAME=A,B or NAME=@FILE");
    axis& made = axes_.back();
    if (rest.starts_with('@')) {
      made.file = rest.substr(1);
      continue;
    }
    made.values.emplace_back();
    for (const char c : rest) {
      if (c == ',')
        made.values.emplace_back();
      else
        made.values.back() += c;
    }
    count = combinations(count, made.values.size(), where_);
  }
  for (const value& range : given.get<value::list>("range")) {
    const std::string rest = add_axis(range, "NAME=FROM:TO or NAME=FROM:TO:STEP");
    count = combinations(count, axes_.back().range.emplace(rest, range.where).size(), where_);
  }
  if (given.has("rows"))
    rows_ = given.get<std::string>("rows");
  else
    std::ignore = template_for({});
}

std::string sweep::first_column() const {
  for (std::size_t open = 0; (open = text_.find('{', open)) != std::string::npos;) {
    ++open;
    std::string name = text_.substr(open, text_.find('}', open) - open);
    if (process::is_parameter_name(name) && jobs::find_named(axes_, name) == nullptr &&
        (open == 1 || text_[open - 2] != '$'))
      return name;
  }
  return {};
}

process::shell_template sweep::template_for(const row_table& table) const {
  std::vector<std::string> names = jobs::names_of(axes_);
  names.insert(names.end(), table.names.begin(), table.names.end());
  process::shell_template form{text_, names, where_, table.names.size()};
  bool uses_a_column = false;
  for (std::size_t each = 0; each < names.size(); ++each) {
    if (form.uses(each) > 0 && std::ranges::count(names, names[each]) > 1)
      base::refuse({table.file},
                   "{{{}}} stands for a column, and also for another column or a parameter",
                   names[each]);
    uses_a_column |= each >= axes_.size() && form.uses(each) > 0;
  }
  if (rows_ && !uses_a_column)
    base::refuse(where_, "the template uses no column of {}, such as {{{}}}", table.file,
                 table.names.back());
  return form;
}

std::vector<value> sweep::files() const {
  std::vector<value> found;
  for (const axis& each : axes_) {
    if (!each.file.empty())
      found.emplace_back(each.file).where = where_;
  }
  return found;
}

command_list sweep::expand(const command& defaults, const text_reading& how) const {
  row_table table = rows_ ? read_rows(*rows_, first_column(), how) : row_table{};
  const process::shell_template form = template_for(table);
  std::vector<std::vector<std::string>> lists;
  std::size_t count = std::max<std::size_t>(1, table.lines.size());
  for (const axis& each : axes_) {
    std::vector<std::string>& list =
        lists.emplace_back(each.file.empty() ? each.values : read_values(each.file, how));
    while (each.range && list.size() < each.range->size())
      list.push_back((*each.range)[list.size()]);
    count = combinations(count, list.size(), where_);
  }
  std::ranges::move(table.columns, std::back_inserter(lists));
  check_size(form, lists, count, where_);
  command_list made{table.file, {}};
  if (table.ends_with_totals) {
    made.warnings.push_back(place{table.file, table.lines.back()}.describe(
        "this row may hold totals, but gets a command like the others"));
  }
  made.commands.reserve(count);
  std::vector<std::string_view> values(lists.size());
  for (std::size_t combination = 0; combination < count; ++combination) {
    std::size_t row = combination;
    for (std::size_t each = axes_.size(); each-- > 0; row /= lists[each].size())
      values[each] = lists[each][row % lists[each].size()];
    for (std::size_t column = axes_.size(); column < lists.size(); ++column)
      values[column] = lists[column][row];
    command& added = made.commands.emplace_back(defaults);
    added.run = form.fill(values);
    added.line = rows_ ? table.lines[row] : 0;
    process::check_text(added.run, rows_ ? place{table.file, added.line} : where_);
  }
  return made;
}

}  // namespace troupe::farm
