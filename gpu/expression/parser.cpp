#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include "base/core/messages.hpp"
#include "gpu/expression/builder.hpp"
#include "gpu/expression/index_check.hpp"
#include "gpu/expression/program.hpp"
#include "gpu/expression/source.hpp"

namespace troupe::gpu::expression {

namespace {

using position = builder::position;

struct function {
  std::string_view name;
  operation what;
};

constexpr function functions[] = {
    {"abs", operation::abs},      {"acos", operation::acos},   {"asin", operation::asin},
    {"atan", operation::atan},    {"atan2", operation::atan2}, {"ceil", operation::ceil},
    {"cos", operation::cos},      {"cosh", operation::cosh},   {"exp", operation::exp},
    {"floor", operation::floor},  {"if", operation::select},   {"log", operation::log},
    {"log10", operation::log10},  {"log2", operation::log2},   {"max", operation::max},
    {"min", operation::min},      {"mod", operation::mod},     {"pow", operation::pow},
    {"prod", operation::product}, {"round", operation::round}, {"sign", operation::sign},
    {"sin", operation::sin},      {"sinh", operation::sinh},   {"sqrt", operation::sqrt},
    {"sum", operation::sum},      {"tan", operation::tan},     {"tanh", operation::tanh}};

struct comparison {
  std::string_view symbol;
  operation what;
  bool swapped = false;
};

/// The longer symbols come first, since the first that matches is taken.
constexpr comparison comparisons[] = {
    {"<=", operation::less_equal}, {">=", operation::less_equal, true},
    {"==", operation::equal},      {"!=", operation::not_equal},
    {"<", operation::less},        {">", operation::less, true}};

constexpr std::string_view decimal_hint = "; write decimals with a point, as in 1.5";

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

/// Such as `x12`, which is how `dim` names its parameters.
bool is_numbered(std::string_view name) {
  return name.size() > 1 && name[0] == 'x' && std::ranges::all_of(name.substr(1), is_digit);
}

const function* find_function(std::string_view name) {
  const function* found = std::ranges::find(functions, name, &function::name);
  return found == std::end(functions) ? nullptr : found;
}

/// Recursive descent. Between calls, `at_` is past any white space.
class parser {
 public:
  parser(const source& text, std::size_t dimension, const std::vector<parameter>& parameters)
      : source_{text}, text_{text.text}, dimension_{dimension} {
    for (const parameter& one : parameters)
      parameters_.emplace(one.name, &one);
  }

  program run() {
    advance(0);
    const position result = expression();
    if (at_ < text_.size())
      fail_after_value("an operator");
    const std::uint64_t work = check_indices(code_.steps(), dimension_, origins_, source_);
    return {code_.finish(result), dimension_, std::max<std::uint64_t>(work, 1)};
  }

 private:
  [[nodiscard]] char char_at(std::size_t offset) const {
    return offset < text_.size() ? text_[offset] : '\0';
  }

  [[nodiscard]] char next() const { return char_at(at_); }

  void advance(std::size_t bytes) {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_ + bytes), text_.size());
  }

  bool accept(std::string_view symbol) {
    if (!text_.substr(at_).starts_with(symbol))
      return false;
    advance(symbol.size());
    return true;
  }

  /// The name or number that comes next.
  [[nodiscard]] std::string_view word() const {
    std::size_t end = at_;
    while (is_letter(char_at(end)) || is_digit(char_at(end)) || char_at(end) == '.')
      ++end;
    return text_.substr(at_, end - at_);
  }

  [[nodiscard]] std::string found() const {
    if (at_ == text_.size())
      return "the end";
    if (static_cast<unsigned char>(next()) >= 0x80)
      return "a character that is not ASCII";
    return base::quote(word().empty() ? text_.substr(at_, 1) : word());
  }

  [[nodiscard]] bool at_decimal_comma() const {
    return next() == ',' && at_ > 0 && is_digit(text_[at_ - 1]) && is_digit(char_at(at_ + 1));
  }

  [[noreturn]] void fail_after_value(std::string_view expected) const {
    std::string_view hint;
    if (at_decimal_comma())
      hint = decimal_hint;
    else if (next() == '(' || !word().empty())
      hint = "; a product needs '*'";
    else if (next() == '%')
      hint = "; the remainder is mod(a, b)";
    else if (next() == '=')
      hint = "; equality is '=='";
    source_.fail(at_, fmt::format("expected {}, found {}{}", expected, found(), hint));
  }

  void expect(std::string_view symbol) {
    if (!accept(symbol))
      fail_after_value(base::quote(symbol));
  }

  const comparison* accept_comparison() {
    for (const comparison& one : comparisons) {
      if (accept(one.symbol))
        return &one;
    }
    return nullptr;
  }

  position expression() {
    const position left = terms();
    const comparison* how = accept_comparison();
    if (how == nullptr)
      return left;
    const position right = terms();
    if (const std::size_t second = at_; accept_comparison() != nullptr)
      source_.fail(second, "comparisons do not chain; write (a < b) * (b < c), or two constraints");
    return how->swapped ? code_.add(how->what, right, left) : code_.add(how->what, left, right);
  }

  position terms() {
    position value = factors();
    while (next() == '+' || next() == '-') {
      const operation what = next() == '+' ? operation::add : operation::subtract;
      advance(1);
      value = code_.add(what, value, factors());
    }
    return value;
  }

  position factors() {
    position value = signed_power();
    while (next() == '*' || next() == '/') {
      const operation what = next() == '*' ? operation::multiply : operation::divide;
      advance(1);
      value = code_.add(what, value, signed_power());
    }
    return value;
  }

  /// Every cycle of the grammar passes through here, so here the depth is counted.
  position signed_power() {
    if (depth_++ > max_nesting)
      source_.fail(at_, fmt::format("the nesting is more than {} levels deep", max_nesting));
    position value = 0;
    if (accept("-")) {
      value = code_.add(operation::negate, signed_power());
    } else if (accept("+")) {
      value = signed_power();
    } else {
      value = primary();
      if (accept("^") || accept("**"))
        value = code_.add(operation::pow, value, signed_power());
    }
    --depth_;
    return value;
  }

  position primary() {
    if (is_digit(next()) || (next() == '.' && is_digit(char_at(at_ + 1))))
      return number();
    if (accept("(")) {
      const position value = expression();
      expect(")");
      return value;
    }
    if (!is_letter(next()))
      source_.fail(at_, fmt::format("expected a number, a name or '(', found {}", found()));
    const std::size_t start = at_;
    const std::string_view name = word();
    advance(name.size());
    if (name == "x" && accept("["))
      return element();
    if (const function* called = find_function(name); called != nullptr && accept("("))
      return call(*called, start);
    if (const std::optional<position> value = variable(name, start))
      return *value;
    fail_unknown(name, start);
  }

  position number() {
    const char* first = text_.data() + at_;
    double value = 0;
    const char* end = fast_float::from_chars(first, text_.data() + text_.size(), value).ptr;
    if (std::isinf(value))
      source_.fail(at_, "the number is too large for a double");
    if (char_at(end - text_.data()) == '.')
      source_.fail(at_, fmt::format("{} is not a number", found()));
    advance(end - first);
    return code_.constant(value);
  }

  position coordinate(position index, std::size_t offset) {
    const position value = code_.add(operation::coordinate, index);
    origins_.try_emplace(value, origin{.offset = offset});
    return value;
  }

  position element() {
    const std::size_t start = at_;
    const position index = integer("an index");
    expect("]");
    return coordinate(index, start);
  }

  position integer(std::string_view role) {
    const std::size_t start = at_;
    const position value = expression();
    if (!code_.steps()[value].uniform) {
      source_.fail(
          start,
          fmt::format(
              "{} may depend on n and loop indices, but not on the point, a sum or a product",
              role));
    }
    if (!code_.is_exact(value)) {
      source_.fail(start, fmt::format("{} must be exact, so it cannot take a loop index through an "
                                      "exponent, a logarithm or trigonometry",
                                      role));
    }
    return value;
  }

  std::optional<position> variable(std::string_view name, std::size_t start) {
    if (const auto index = indices_.find(name); index != indices_.end())
      return index->second;
    if (const auto named = parameters_.find(name); named != parameters_.end()) {
      if (!named->second->is_number)
        source_.fail(start, fmt::format("the choices of {} are not numbers", base::quote(name)));
      return coordinate(code_.constant(static_cast<double>(named->second->index)), start);
    }
    if (name == "n")
      return code_.constant(static_cast<double>(dimension_));
    if (name == "pi")
      return code_.constant(std::numbers::pi);
    if (name == "e")
      return code_.constant(std::numbers::e);
    return std::nullopt;
  }

  [[noreturn]] void fail_unknown(std::string_view name, std::size_t start) const {
    const std::string quoted = base::quote(name);
    if (name == "x")
      source_.fail(start, "x needs an index in brackets, as in x[0]");
    if (find_function(name) != nullptr)
      source_.fail(start, fmt::format("{} needs its arguments in parentheses", quoted));
    // The cost of a suggestion grows with the length, and this much of a name is enough.
    name = name.substr(0, 100);
    std::vector<std::string> known;
    if (next() == '(') {
      for (const function& one : functions)
        known.emplace_back(one.name);
      source_.fail(start, fmt::format("unknown function {}{}", quoted,
                                      base::suggest(name == "ln" ? "log" : name, known)));
    }
    for (const auto& [index, at] : indices_)
      known.emplace_back(index);
    for (const auto& [key, one] : parameters_) {
      if (!is_numbered(key))  // There may be far too many to list.
        known.emplace_back(key);
    }
    const bool has_no_names = known.empty();
    known.insert(known.end(), {"x[0]", "n", "pi", "e"});
    std::string hint = base::suggest(name, known);
    if (name.size() == 1 && has_no_names && next() != '[')
      hint = "; a coordinate is x[0], and a loop is sum(i, FROM, TO, EXPR)";
    else if (is_numbered(name))
      hint = fmt::format("; did you mean 'x[{}]'?", name.substr(1));
    else if (name == "X" && next() == '[')
      hint = "; did you mean 'x'?";
    source_.fail(start, fmt::format("unknown name {}{}", quoted, hint));
  }

  position call(const function& called, std::size_t start) {
    if (closes_loop(called.what))
      return loop(called, start);
    std::vector<position> arguments;
    bool decimal_comma = false;
    if (next() != ')') {
      do {
        arguments.push_back(expression());
        decimal_comma = decimal_comma || at_decimal_comma();
      } while (accept(","));
    }
    expect(")");
    if (const std::size_t wanted = operand_count(called.what); arguments.size() != wanted) {
      source_.fail(start,
                   fmt::format("{} takes {} argument{}, not {}{}", called.name, wanted,
                               wanted == 1 ? "" : "s", arguments.size(),
                               decimal_comma && arguments.size() > wanted ? decimal_hint : ""));
    }
    arguments.resize(3);
    return code_.add(called.what, arguments[0], arguments[1], arguments[2]);
  }

  position loop(const function& called, std::size_t start) {
    const auto fail_usage = [&] {
      source_.fail(start, fmt::format("{0} takes 4 arguments, as in {0}(i, 0, n-1, x[i]){1}",
                                      called.name, at_decimal_comma() ? decimal_hint : ""));
    };
    const std::size_t name_offset = at_;
    origin written{.offset = start, .index_name = word()};
    const std::string_view name = written.index_name;
    advance(name.size());
    if (name.empty() || !is_letter(name[0]) || !accept(","))
      fail_usage();
    if (name == "x" || variable(name, name_offset)) {
      source_.fail(name_offset,
                   fmt::format("{} is in use; give the index another name", base::quote(name)));
    }
    std::array<position, 2> bounds{};
    for (std::size_t i = 0; i < bounds.size(); ++i) {
      written.bound_offsets[i] = at_;
      bounds[i] = integer("a bound");
      if (next() == ')')
        fail_usage();
      expect(",");
    }
    const position index = code_.add(operation::loop, bounds[0], bounds[1]);
    origins_.emplace(index, written);
    indices_.emplace(name, index);
    const position body = expression();
    indices_.erase(name);
    if (next() == ',')
      fail_usage();
    expect(")");
    return code_.add(called.what, index, body);
  }

  const source& source_;
  std::string_view text_;
  std::size_t dimension_;
  std::map<std::string_view, const parameter*> parameters_;
  /// Of the loops that are open.
  std::map<std::string_view, position> indices_;
  std::map<position, origin> origins_;
  builder code_;
  std::size_t at_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace

program parse(std::string_view text, std::size_t dimension,
              const std::vector<parameter>& parameters, const place& where) {
  if (text.size() > max_text_bytes) {
    base::refuse(where, "the expression has {} bytes, and the limit is {}", text.size(),
                 max_text_bytes);
  }
  if (dimension == 0 || dimension > max_dimension) {
    base::refuse(where, "an expression takes from 1 to {} variables, not {}", max_dimension,
                 dimension);
  }
  const source given{text, where};
  return parser{given, dimension, parameters}.run();
}

}  // namespace troupe::gpu::expression
