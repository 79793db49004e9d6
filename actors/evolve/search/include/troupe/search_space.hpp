#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

namespace troupe {

enum class parameter_type : std::uint8_t {
  real,
  log,  ///< A positive real, searched evenly over its orders of magnitude.
  integer,
  choice,       ///< One of several words without an order. In a point it is the word's index.
  log_integer,  ///< A positive integer, searched evenly over its orders of magnitude.
};

/// One coordinate of a search, such as `{"sweep", 0, 45}`. Both bounds are included, and equal
/// ones hold the parameter fixed.
struct search_parameter {
  std::string name;
  double low = 0;
  double high = 0;
  parameter_type type = parameter_type::real;
  std::vector<std::string> choices;

  /// If it is not 0, a real or an integer takes only `low`, `low + step` and so on, up to `high`.
  double step = 0;

  static search_parameter real(std::string name, double low, double high);
  static search_parameter log(std::string name, double low, double high);
  static search_parameter integer(std::string name, std::int64_t low, std::int64_t high);
  static search_parameter choice(std::string name, std::vector<std::string> choices);

  /// A value as a user would write it: a choice's word, or digits that read back exactly.
  [[nodiscard]] std::string format(double value) const;

  bool operator==(const search_parameter&) const = default;

  template <class Archive>
  void serialize(Archive& archive) {
    // The type's top bit says that a step follows, so other parameters keep their stored form.
    constexpr std::uint8_t stepped = 0x80;
    auto code = static_cast<std::uint8_t>(static_cast<int>(type) | (step != 0 ? stepped : 0));
    archive(name, low, high, code, choices);
    if (const auto read = static_cast<parameter_type>(code & ~stepped); read != type)
      type = read;
    if ((code & stepped) != 0)
      archive(step);
  }
};

/// The parameters of a search, in order. A point has one `double` for each.
class search_space {
 public:
  static constexpr std::size_t max_size = 100'000;

  search_space() = default;
  search_space(std::initializer_list<search_parameter> parameters);

  /// `size` real parameters with the same bounds, named `x0`, `x1` and so on.
  static search_space box(std::size_t size, double low, double high);

  /// Throws `input_error` for an empty or repeated name, bounds that are reversed or not finite,
  /// log bounds that are not positive, integer bounds that are not whole, a step that does not fit,
  /// and fewer than two choices or repeated ones.
  void add(search_parameter parameter);

  /// The same for many. It looks through the names once, whereas `add` does so at each call. Those
  /// before a refused one stay.
  void add_all(std::vector<search_parameter> parameters);

  /// Throws `input_error` unless the point has an allowed value for each parameter.
  void check(std::span<const double> point) const;

  [[nodiscard]] std::size_t size() const { return parameters_.size(); }
  [[nodiscard]] bool empty() const { return parameters_.empty(); }
  [[nodiscard]] auto begin() const { return parameters_.begin(); }
  [[nodiscard]] auto end() const { return parameters_.end(); }
  const search_parameter& operator[](std::size_t index) const { return parameters_[index]; }
  [[nodiscard]] std::vector<std::string> names() const;

  bool operator==(const search_space&) const = default;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(parameters_);
  }

 private:
  std::vector<search_parameter> parameters_;
};

}  // namespace troupe
