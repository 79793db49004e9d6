#include "actors/tasks/process/shell_text.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/core/messages.hpp"

namespace troupe::process {

namespace {

/// Keywords and built-ins of dash and bash, either of which may be `sh`. Programs of the same name
/// often behave a little differently.
constexpr std::string_view shell_names =
    " . : alias bg bind break builtin caller case cd chdir command continue coproc declare dirs"
    " disown do done echo elif else enable esac eval exec exit export false fc fg fi for function"
    " getopts hash help history if in jobs kill let local logout popd printf pushd pwd read"
    " readonly return select set shift shopt source suspend test then time times trap true type"
    " typeset ulimit umask unalias unset until wait while ";

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool is_literal(char c) {
  return is_name_character(c) || static_cast<unsigned char>(c) >= 0x80 ||
         std::string_view{"-./,:+@%="}.find(c) != std::string_view::npos;
}

/// The name in a `{NAME}` at the start of the text, or nothing.
std::string_view leading_name(std::string_view text) {
  const std::size_t end = text.starts_with('{') ? text.find('}') : text.npos;
  const std::string_view name = end == text.npos ? "" : text.substr(1, end - 1);
  return is_parameter_name(name) ? name : "";
}

/// Follows a command's quotes and nesting from left to right.
class quoting {
 public:
  /// Moves over the next token, and returns its length.
  std::size_t step(std::string_view text, std::size_t at) {
    const std::string_view rest = text.substr(at);
    const char c = rest[0];
    if (inside('\''))
      return c == '\'' ? leave() : 1;
    if (inside('#'))
      return c == '\n' ? leave() : 1;
    if (c == '\\' || rest.starts_with("$$"))
      return std::min<std::size_t>(2, rest.size());
    if (inside('`'))
      return c == '`' ? leave() : 1;
    if (rest.starts_with("$(("))
      return enter("a(", 3);
    if (rest.starts_with("$("))
      return enter("(", 2);
    if (rest.starts_with("${"))
      return enter("{", 2);
    if (c == '`')
      return enter("`");
    if (c == '"')
      return inside('"') ? leave() : enter("\"");
    if (inside('"'))
      return 1;
    if (inside('{')) {
      if (c == '\'')
        lost_ = "after a single quote in ${...}";
      return c == '}' ? leave() : 1;
    }
    return step_unquoted(rest,
                         at == 0 || std::string_view{" \t\n;&|("}.find(text[at - 1]) != text.npos);
  }

  [[nodiscard]] bool inside(char opener) const { return open_.ends_with(opener); }

  /// Where the position is, if a value cannot be made safe there.
  [[nodiscard]] std::string_view hazard() const {
    if (inside('`'))
      return "in backquotes";
    if (inside('#'))
      return "in a comment";
    if (open_.find('{') != open_.npos)
      return "in ${...}";
    return open_.find('a') != open_.npos ? "in $((...))" : lost_;
  }

  [[nodiscard]] bool in_open_quote() const {
    return lost_.empty() && (inside('\'') || inside('"') || inside('`'));
  }

 private:
  std::size_t step_unquoted(std::string_view rest, bool starts_word) {
    if (rest.starts_with("<<"))
      lost_ = "after <<";
    else if (rest.starts_with("$'") || rest.starts_with("$["))
      lost_ = "after $' or $[";
    else if (starts_word && !open_.empty() && rest.starts_with("case") && rest.size() > 4 &&
             !is_name_character(rest[4]))
      lost_ = "after a case in parentheses";  // Its patterns close what they never opened.
    if (rest[0] == '\'' || rest[0] == '(' || (rest[0] == '#' && starts_word))
      return enter(rest.substr(0, 1));
    return rest[0] == ')' && (inside('(') || inside('a')) ? leave() : 1;
  }

  std::size_t enter(std::string_view openers, std::size_t length = 1) {
    open_ += openers;
    return length;
  }

  std::size_t leave() {
    open_.pop_back();
    return 1;
  }

  std::string open_;       // One character for each level; 'a' is arithmetic.
  std::string_view lost_;  // Set by syntax that shells disagree on, or that needs a full parser.
};

void append_quoted(std::string& text, std::string_view word) {
  text += '\'';
  for (const char& c : word)
    text += c == '\'' ? std::string_view{"'\\''"} : std::string_view{&c, 1};
  text += '\'';
}

}  // namespace

bool is_parameter_name(std::string_view name) {
  return !name.empty() && (name[0] < '0' || name[0] > '9') &&
         std::ranges::all_of(name, is_name_character);
}

std::vector<std::string> simple_words(std::string_view run) {
  std::vector<std::string> words;
  bool quoted = false;
  bool in_word = false;
  for (const char c : run) {
    if (!quoted && (c == ' ' || c == '\t')) {
      in_word = false;
      continue;
    }
    if (!in_word)
      words.emplace_back();
    in_word = true;
    if (c == '\'')
      quoted = !quoted;
    else if (quoted || is_literal(c))
      words.back() += c;
    else
      return {};
  }
  if (quoted || words.empty() || words[0].empty() || words[0].find('=') != run.npos ||
      shell_names.find(fmt::format(" {} ", words[0])) != run.npos)
    return {};
  return words;
}

std::string command_of_words(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words)
    append_quoted(text += text.empty() ? "" : " ", word);
  return text;
}

std::string template_of_words(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) {
    text += text.empty() ? "'" : " '";
    for (std::string_view rest = word; !rest.empty();) {
      const std::string_view name = leading_name(rest);
      const std::string_view escaped = rest[0] == '{' ? leading_name(rest.substr(1)) : "";
      std::size_t length = 1;
      if (!name.empty()) {
        text += fmt::format("'{{{}}}'", name);  // Outside quotes, an unknown name is refused.
        length = name.size() + 2;
      } else if (!escaped.empty() && rest.substr(escaped.size() + 3).starts_with('}')) {
        text += fmt::format("{{''{}}}", escaped);
        length = escaped.size() + 4;
      } else {
        text += rest[0] == '\'' ? "'\\''" : rest.substr(0, 1);
      }
      rest.remove_prefix(length);
    }
    text += '\'';
  }
  return text;
}

shell_template::shell_template(std::string_view text, const std::vector<std::string>& names,
                               const place& where, std::size_t optional) {
  quoting state;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view name = leading_name(text.substr(at));
    const auto known = std::ranges::find(names, name);
    // Single quotes often hold a program of another language, such as awk's {print}.
    if (name.empty() || (known == names.end() && state.inside('\''))) {
      const std::size_t length = state.step(text, at);
      end_ += text.substr(at, length);
      at += length;
      continue;
    }
    if (known == names.end())
      base::refuse(where, "{{{}}} is no parameter{}", name, base::suggest(name, names));
    if (!state.hazard().empty()) {
      base::refuse(where,
                   "{{{0}}} stands {1}, where a value cannot be kept as "
                   "one word; start with {0}={{{0}}}; and use \"${0}\" there",
                   name, state.hazard());
    }
    const std::string_view quote = state.inside('\'') ? "'" : state.inside('"') ? "\"" : "";
    gaps_.push_back(
        {std::exchange(end_, {}), static_cast<std::size_t>(known - names.begin()), quote});
    at += name.size() + 2;
  }
  if (state.in_open_quote())
    throw input_error{where, "a quote is never closed"};
  for (std::size_t each = 0; each + optional < names.size(); ++each) {
    if (uses(each) == 0)
      base::refuse(where, "the template never uses {{{}}}", names[each]);
  }
}

std::size_t shell_template::uses(std::size_t name) const {
  return static_cast<std::size_t>(std::ranges::count(gaps_, name, &gap::name));
}

std::size_t shell_template::quoted_size(std::string_view value) {
  return value.size() + 3 * static_cast<std::size_t>(std::ranges::count(value, '\''));
}

std::string shell_template::fill(const std::vector<std::string_view>& values) const {
  std::string run;
  for (const gap& each : gaps_) {
    // Even a plain value gets quotes, or 2 before > would name a descriptor.
    run += each.before;
    run += each.quote;
    append_quoted(run, values[each.name]);
    run += each.quote;
  }
  return run + end_;
}

}  // namespace troupe::process
