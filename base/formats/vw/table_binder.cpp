#include "base/formats/vw/table_binder.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <clocale>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <iconv.h>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"
#include "base/formats/csv/cells.hpp"
#include "base/formats/csv/numbers.hpp"

namespace troupe::formats {

namespace {

using base::quote;

/// Names that differ only in their case, or in blanks for underscores, have one key.
std::string key_of(std::string name) {
  for (char& c : name)
    c = c == '_' ? ' ' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name;
}

/// In UTF-8, this byte starts the usual combining accents.
constexpr char combining_accent = '\xcc';

/// The text in lower-case ASCII and without a final period, or as it is if ASCII cannot spell it.
std::string plain_spelling(std::string_view text) {
  static locale_t const utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t const before = uselocale(utf8);
  iconv_t converter = iconv_open("ASCII//TRANSLIT", "UTF-8");
  std::string from{text};
  // GNU libiconv, unlike the C library, refuses combining accents, and spells others as marks.
  for (std::size_t at = 0; (at = from.find(combining_accent, at)) != std::string::npos;)
    from.erase(at, 2);
  std::string plain(4 * text.size(), '\0');
  std::array ends{from.data(), plain.data()};
  std::array left{from.size(), plain.size()};
  iconv(converter, &ends[0], &left[0], &ends[1], &left[1]);
  iconv_close(converter);
  uselocale(before);
  plain.resize(plain.size() - left[1]);
  if (left[0] > 0 || plain.find('?') != std::string::npos)
    return std::string{text};
  if (plain != text)
    std::erase_if(
        plain, [](char c) { return std::string_view{"\"'^`~"}.find(c) != std::string_view::npos; });
  if (plain.ends_with('.'))
    plain.pop_back();
  return key_of(std::move(plain));
}

std::string on_one_line(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return text;
}

std::string listed(const std::vector<std::string>& names) {
  return csv_dialect{.names = names}.list_columns();
}

/// Whether the name, if it is the only label so far, is that of the positive class.
bool means_yes(std::string_view name) {
  static constexpr std::array yeses{"yes", "y", "true", "t", "positive", "pos"};
  return std::ranges::any_of(yeses, [&](const char* word) { return same_letters(name, word); });
}

/// The cells of a column that are not empty.
std::vector<csv_cell> cells_in(const std::vector<csv_record>& rows, std::size_t column) {
  std::vector<csv_cell> cells;
  for (const csv_record& row : rows) {
    if (column < row.cells.size() && !row.cells[column].text.empty())
      cells.push_back(row.cells[column]);
  }
  return cells;
}

bool is_zero(std::string_view text) {
  return text == "0" || text == "0.0" || text == "0,0";
}

/// A stray word among numbers is a mistake, and no reason to take the numbers for names.
bool are_names(const std::vector<csv_cell>& cells) {
  return std::ranges::none_of(cells, spells_number, &csv_cell::text) &&
         !std::ranges::all_of(cells, is_missing, &csv_cell::text);
}

}  // namespace

table_binder::table_binder(column_flags flags, table_expectations model, bool only_tables)
    : flags_{std::move(flags)},
      model_{std::move(model)},
      only_tables_{only_tables},
      revision_told_{model_.known ? model_.known->revision() : 0} {
  if (model_.known && !model_.known->selectors.empty() && model_.selection != feature_selection{})
    use_groups(model_.selection.without(*model_.known));
}

csv_options table_binder::with_header(csv_options given) const {
  given.column = flags_.label;
  if (!model_.known)
    return given;
  const std::vector<table_column>& columns = model_.known->columns;
  const auto label = std::ranges::find(columns, column_type::label, &table_column::type);
  if (given.column.empty() && label != columns.end())
    given.column = label->name;
  if (model_.known->headerless && !given.header)
    given.header = 0;
  return given;
}

void table_binder::open(const std::string& file, const csv_dialect& dialect,
                        std::string_view rows) {
  file_ = file;
  layout_.dialect = dialect;
  layout_.columns.clear();
  for (const std::string& name : dialect.names)
    layout_.columns.push_back({on_one_line(name)});
  if (dialect.names.empty())
    return;
  const std::vector<bool> matched =
      model_.known ? match_columns(*model_.known) : std::vector<bool>(dialect.names.size());
  apply_flags(matched);
  const std::vector<csv_record> first = records_of(rows);
  if (model_.known) {
    compare_columns(*model_.known, matched);
    warn_of_like_categories(first);
    layout_.labels = model_.known->labels;
    return;
  }
  if (!model_.training)
    return;
  table_schema& schema = model_.known.emplace(table_schema{.headerless = dialect.header_line == 0});
  apply_selection(schema);
  std::ranges::copy_if(layout_.columns, std::back_inserter(schema.columns),
                       [](const table_column& column) { return !column.name.empty(); });
  warn_of_unique_columns(first);
  warn_of_like_categories(first);
  if (model_.names_labels)
    return;
  const std::vector<csv_cell> labels =
      cells_in(first, find_type(column_type::label).value_or(SIZE_MAX));
  if (are_names(labels)) {
    schema.labels.resize(model_.classes > 0 ? model_.classes : 2);
  } else if (std::ranges::any_of(labels, is_zero, &csv_cell::text)) {
    for (unsigned label = 0; label < model_.classes; ++label)
      schema.labels.push_back(std::to_string(label));
    layout_.labels = schema.labels;
  }
}

void table_binder::find_labels(std::string_view rows) {
  if (!model_.training || !model_.known || std::ranges::count(model_.known->labels, "") == 0)
    return;
  name_labels(model_.known->labels, records_of(rows));
  layout_.labels = model_.known->labels;
}

table_news table_binder::take_news() {
  table_news news{.warnings = std::exchange(warnings_, {})};
  if (model_.known && std::exchange(revision_told_, model_.known->revision()) != revision_told_)
    news.schema = model_.known;
  return news;
}

void table_binder::refuse(std::string_view cause) const {
  throw input_error{{file_, layout_.dialect.header_line}, cause};
}

void table_binder::warn(std::string_view text) {
  warnings_.push_back(place{file_}.describe(text));
}

/// The rows that are neither empty nor a repeat of the header, and have the table's width.
std::vector<csv_record> table_binder::records_of(std::string_view rows) const {
  std::vector<csv_record> records = first_rows(rows, layout_.dialect.syntax(), true, SIZE_MAX);
  std::erase_if(records, [this](const csv_record& row) {
    return row.cells.size() < layout_.columns.size() || layout_.dialect.is_header(row);
  });
  return records;
}

std::optional<std::size_t> table_binder::find_type(column_type type) const {
  const auto found = std::ranges::find(layout_.columns, type, &table_column::type);
  return found == layout_.columns.end() ? std::nullopt
                                        : std::optional{found - layout_.columns.begin()};
}

bool table_binder::is_in_kept_group(const table_column& column) const {
  if (column.name.empty() || !is_feature(column.type))
    return false;
  const char group = column.name.front();
  return model_.kept_groups.empty() ? model_.ignored_groups.find(group) == std::string::npos
                                    : model_.kept_groups.find(group) != std::string::npos;
}

/// Gives the table's columns the names and types of the schema's, and returns which have one.
std::vector<bool> table_binder::match_columns(const table_schema& schema) {
  std::vector<table_column>& columns = layout_.columns;
  std::vector<table_column> unmatched = schema.columns;
  // Without a header, only its width can show that a table lacks the label.
  if (schema.headerless && !model_.training && flags_.label.empty() &&
      layout_.dialect.header_line == 0 && columns.size() + 1 == unmatched.size() &&
      std::erase_if(unmatched, [](const auto& each) { return each.type == column_type::label; }) ==
          1) {
    columns = unmatched;
    return std::vector(columns.size(), true);
  }
  std::vector<bool> matched(columns.size());
  for (const bool exact : {true, model_.verbatim}) {
    std::map<std::string, table_column*> by_name;
    for (table_column& each : unmatched) {
      if (!each.name.empty())
        by_name.emplace(exact ? each.name : key_of(each.name), &each);
    }
    for (std::size_t at = 0; at < columns.size(); ++at) {
      if (matched[at])
        continue;
      if (const auto found = by_name.extract(exact ? columns[at].name : key_of(columns[at].name))) {
        columns[at] = std::exchange(*found.mapped(), {});
        matched[at] = true;
      }
    }
  }
  return matched;
}

void table_binder::apply_flags(const std::vector<bool>& matched) {
  const csv_dialect& dialect = layout_.dialect;
  const auto refuse_among_columns = [&](const std::string& cause) {
    refuse(fmt::format("{}; the columns are {}", cause, dialect.list_columns()));
  };
  std::set<std::size_t> named;
  for (const auto& [flag, wanted, type] : {std::tuple{"--label", flags_.label, column_type::label},
                                           {"--weight", flags_.weight, column_type::weight},
                                           {"--tag", flags_.tag, column_type::tag}}) {
    if (wanted.empty())
      continue;
    const std::optional<std::size_t> at = dialect.find_column(wanted);
    if (!at && (model_.training || type != column_type::label))
      refuse_among_columns(fmt::format("there is no column {} for {}", quote(wanted), flag));
    if (const std::optional<std::size_t> before = find_type(type))
      layout_.columns[*before].type = column_type::ignored;
    if (!at)
      warn(fmt::format("there is no column {}, so the rows are predicted but not scored",
                       quote(wanted)));
    else if (named.insert(*at).second)
      layout_.columns[*at].type = type;
    else
      refuse(fmt::format("column {} has another use already, so it cannot be the {}", quote(wanted),
                         flag));
  }
  if (model_.training && !find_type(column_type::label))
    refuse_among_columns("training needs --label COLUMN, to say which column to predict");

  const column_type category = model_.verbatim ? column_type::verbatim : column_type::category;
  for (const auto& [flag, names, type] : {std::tuple{"--categorical", flags_.categorical, category},
                                          {"--text", flags_.text, column_type::text}}) {
    for (const std::string& wanted : names) {
      const std::optional<std::size_t> at = dialect.find_column(wanted);
      if (!at || named.contains(*at))
        refuse_among_columns(
            fmt::format("no column of features is {}, for {}", quote(wanted), flag));
      column_type& held = layout_.columns[*at].type;
      const bool agrees = held == type || held == column_type::ignored ||
                          (held == column_type::verbatim && type == category);
      if (!agrees && (matched[*at] || held != column_type::automatic)) {
        refuse(fmt::format("{} {} conflicts with {}, which reads that column in another way", flag,
                           quote(wanted), matched[*at] ? "the model" : "--categorical"));
      }
      if (!agrees)
        held = type;
    }
  }
}

void table_binder::apply_selection(table_schema& schema) {
  const bool keeping = !model_.selection.keep.empty();
  const std::vector<std::string>& words = keeping ? model_.selection.keep : model_.selection.ignore;
  std::set<std::size_t> named;
  for (const std::string& word : words) {
    // A single letter must also have the column's case, and a number is no position.
    const std::optional<std::size_t> at = layout_.dialect.find_column(word);
    if (at && is_feature(layout_.columns[*at].type) &&
        (word.size() > 1 ? same_letters(layout_.columns[*at].name, word)
                         : layout_.columns[*at].name == word)) {
      named.insert(*at);
      schema.selectors.push_back(word);
    } else if (word.size() > 2) {
      warn(fmt::format(
          "no column of features is {}, so --{} takes it for the first letters of columns",
          quote(word), keeping ? "keep" : "ignore"));
    }
  }
  if (named.empty())
    return;
  if (!only_tables_) {
    refuse(
        fmt::format("{} names a column, but would be first letters in the files that are no tables",
                    quote(schema.selectors.front())));
  }
  const std::string letters = fmt::to_string(fmt::join(model_.selection.without(schema).keep, ""));
  for (std::size_t at = 0; at < layout_.columns.size(); ++at) {
    table_column& column = layout_.columns[at];
    const bool chosen = named.contains(at) || letters.find(column.name[0]) != std::string::npos;
    if (is_feature(column.type) && !column.name.empty() && chosen != keeping)
      column.type = column_type::ignored;
  }
  if (keeping)
    schema.selectors = words;
  use_groups(model_.selection.without(schema));
}

void table_binder::use_groups(const feature_selection& letters) {
  model_.ignored_groups = fmt::to_string(fmt::join(letters.ignore, ""));
  model_.kept_groups = fmt::to_string(fmt::join(letters.keep, ""));
  layout_.groups.emplace(model_.ignored_groups, model_.kept_groups);
}

void table_binder::compare_columns(table_schema& schema, const std::vector<bool>& matched) {
  std::set<std::string> present;
  std::vector<table_column> unknown;
  for (std::size_t at = 0; at < layout_.columns.size(); ++at) {
    table_column& column = layout_.columns[at];
    if (matched[at] && is_feature(column.type))
      present.insert(column.name);
    if (matched[at] || !is_in_kept_group(column))
      continue;
    unknown.push_back(column);
    if (!model_.training)
      column.type = column_type::ignored;
  }
  std::vector<std::string> missing;
  for (const table_column& column : schema.columns) {
    if (is_in_kept_group(column) && !present.contains(column.name))
      missing.push_back(column.name);
  }
  if (!missing.empty() && present.empty() && !model_.training) {
    refuse(fmt::format("the table has none of the model's columns, which are {}; it has {}",
                       listed(missing), layout_.dialect.list_columns()));
  }
  const auto noun = [](const auto& items) { return items.size() == 1 ? "column" : "columns"; };
  if (!missing.empty())
    warn(fmt::format("the table lacks the model's {} {}", noun(missing), listed(missing)));
  if (unknown.empty())
    return;
  std::vector<std::string> names(unknown.size());
  std::ranges::transform(unknown, names.begin(), &table_column::name);
  warn(fmt::format("the model {} the new {} {}", model_.training ? "gains" : "ignores", noun(names),
                   listed(names)));
  if (model_.training)
    schema.columns.insert(schema.columns.end(), unknown.begin(), unknown.end());
}

/// A category that hardly ever comes again teaches nothing.
void table_binder::warn_of_unique_columns(const std::vector<csv_record>& rows) {
  constexpr std::size_t enough_words = 20;
  constexpr std::size_t enough_sentences = 4;
  std::vector<std::string> names;
  for (std::size_t at = 0; at < layout_.columns.size(); ++at) {
    const table_column& column = layout_.columns[at];
    if (column.type != column_type::automatic || !is_in_kept_group(column))
      continue;
    const std::vector<csv_cell> cells = cells_in(rows, at);
    const std::size_t may_repeat = cells.size() / 10;
    std::set<std::string_view> distinct;
    std::size_t blanks = 0;
    for (std::size_t seen = 0; seen < cells.size() && seen - distinct.size() <= may_repeat;
         ++seen) {
      if (!spells_number(cells[seen].text))
        distinct.insert(cells[seen].text);
      blanks += static_cast<std::size_t>(std::ranges::count(cells[seen].text, ' '));
    }
    if (distinct.size() + may_repeat >= cells.size() &&
        cells.size() >= (blanks >= 2 * cells.size() ? enough_sentences : enough_words))
      names.push_back(column.name);
  }
  if (!names.empty()) {
    warn(
        fmt::format("nearly every value of {} is new, and is one category; give sentences to "
                    "--text, and ids to --tag or --ignore",
                    listed(names)));
  }
}

void table_binder::warn_of_like_categories(const std::vector<csv_record>& rows) {
  constexpr std::size_t most_compared = 200;  // In more, as in ids, some are alike by chance.
  for (std::size_t at = 0; at < layout_.columns.size(); ++at) {
    const table_column& column = layout_.columns[at];
    if (column.type == column_type::text || !is_in_kept_group(column))
      continue;
    std::set<std::string_view> distinct;
    for (const csv_cell& cell : cells_in(rows, at)) {
      if (distinct.size() <= most_compared && !spells_number(cell.text))
        distinct.insert(cell.text);
    }
    if (distinct.size() > most_compared)
      continue;
    std::map<std::string, std::string_view> by_key;
    for (const std::string_view text : distinct) {
      const auto [known, is_new] = by_key.emplace(plain_spelling(text), text);
      // The parser itself makes one of the spellings of a truth value.
      if (!is_new && known->first != "true" && known->first != "false") {
        return warn(fmt::format("column {} has both {} and {}, which count as two categories",
                                quote(column.name), quote(known->second), quote(text)));
      }
    }
    const auto has_separate_accent = [](auto text) {
      return text.find(combining_accent) != text.npos;
    };
    if (const auto odd = std::ranges::find_if(distinct, has_separate_accent);
        odd != distinct.end()) {
      return warn(
          fmt::format("{} in column {} has its accent as a separate character, and so is another "
                      "category than the usual spelling",
                      quote(*odd), quote(column.name)));
    }
  }
}

/// The names that one block brings take the free places in alphabetical order.
void table_binder::name_labels(std::vector<std::string>& labels,
                               const std::vector<csv_record>& rows) {
  std::map<std::string, std::string> unseen;
  for (const csv_cell& cell : cells_in(rows, find_type(column_type::label).value_or(SIZE_MAX))) {
    if (const std::string name = cell.value(); !find_label(labels, name))
      unseen.emplace(key_of(name), on_one_line(name));
  }
  std::vector<std::string> names;
  std::ranges::remove_copy(labels, std::back_inserter(names), "");
  const bool first = names.empty();
  for (const auto& [key, name] : unseen)
    names.push_back(name);
  if (names.size() > labels.size()) {
    refuse(fmt::format("the labels {} are more than {} classes; --oaa N takes N of them",
                       listed(names), labels.size()));
  }
  if (model_.classes == 0 && first && names.size() == 1 && means_yes(names.front())) {
    labels.back() = names.front();
  } else {
    for (const auto& [key, name] : unseen)
      *std::ranges::find(labels, "") = name;
  }
  if (model_.classes == 0 && names.size() == 2)
    warn(fmt::format("label {} is read as -1, and {} as 1", quote(labels[0]), quote(labels[1])));
}

}  // namespace troupe::formats
