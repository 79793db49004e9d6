#include "base/formats/npy/npy.hpp"

#include <charconv>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/core/messages.hpp"
#include "base/files/file.hpp"

namespace troupe::formats {

namespace {

constexpr std::size_t most_dimensions = 64;

/// Reads the Python literal of a header: a dictionary of a string, a boolean and a tuple.
class header_parser {
 public:
  header_parser(std::string_view text, const std::string& name) : rest_{text}, name_{name} {}

  npy_description parse() {
    npy_description found;
    std::set<std::string> keys;
    expect("{");
    while (!accept("}")) {
      const std::string key = string();
      keys.insert(key);
      expect(":");
      if (key == "descr")
        found.dtype = dtype();
      else if (key == "fortran_order")
        found.fortran_order = boolean();
      else if (key == "shape")
        found.shape = tuple();
      else
        refuse(fmt::format("it has the unknown key {}", base::quote(key)));
      end_item("}");
    }
    if (keys.size() != 3)
      refuse("it lacks one of 'descr', 'fortran_order' and 'shape'");
    skip_space();
    if (!rest_.empty())
      refuse_here("its end");
    return found;
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    base::refuse({name_}, "the .npy header is damaged: {}", cause);
  }

  [[noreturn]] void refuse_here(std::string_view wanted) const {
    refuse(fmt::format("expected {} at {}", wanted, base::quote(rest_)));
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool sees(std::string_view token) {
    skip_space();
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!sees(token))
      return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token))
      refuse_here(fmt::format("'{}'", token));
  }

  void end_item(std::string_view closing) {
    if (!sees(closing))
      expect(",");
  }

  std::string string() {
    const std::size_t end = sees("'") || sees("\"") ? rest_.find(rest_[0], 1) : std::string::npos;
    if (end == std::string::npos)
      refuse_here("a string");
    std::string text{rest_.substr(1, end - 1)};
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::string dtype() {
    if (sees("["))
      throw input_error{{name_}, "it holds records with named fields; save one field by itself"};
    return string();
  }

  bool boolean() {
    if (accept("True"))
      return true;
    expect("False");
    return false;
  }

  std::vector<std::uint64_t> tuple() {
    std::vector<std::uint64_t> sizes;
    expect("(");
    while (!accept(")")) {
      std::uint64_t size = 0;
      const auto [end, problem] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (problem != std::errc{})
        refuse_here("a size");
      if (sizes.size() == most_dimensions)
        refuse(fmt::format("it has more than {} dimensions", most_dimensions));
      sizes.push_back(size);
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // Python 2 marked long integers.
      end_item(")");
    }
    return sizes;
  }

  std::string_view rest_;
  const std::string& name_;
};

std::string read_exactly(int file, std::size_t size, const std::string& name) {
  std::string bytes = base::read_string(file, size, name);
  if (bytes.size() != size)
    throw input_error{{name}, "the file is cut short within its .npy header"};
  return bytes;
}

}  // namespace

npy_description read_npy_header(int file, const std::string& name) {
  const std::string magic = base::read_string(file, npy_magic.size(), name);
  if (magic.starts_with("PK\3\4"))
    throw input_error{{name}, "it is an .npz archive; unzip it, and name one of its arrays"};
  if (magic != npy_magic)
    throw input_error{{name},
                      magic.empty() ? "it is empty, so it is no .npy file"
                                    : "it does not start as an .npy file does"};
  const std::string version = read_exactly(file, 2, name);
  const int major = static_cast<unsigned char>(version[0]);
  const int minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0)
    base::refuse({name}, "it has .npy version {}.{}; 1.0, 2.0 and 3.0 are known", major, minor);
  const std::string digits = read_exactly(file, major == 1 ? 2 : 4, name);
  std::uint64_t size = 0;
  for (std::size_t i = 0; i < digits.size(); ++i)
    size |= std::uint64_t{static_cast<unsigned char>(digits[i])} << (8 * i);
  if (size > longest_npy_header) {
    base::refuse({name}, "its .npy header claims {} bytes; the limit is {}", size,
                 longest_npy_header);
  }
  const std::string text = read_exactly(file, size, name);
  npy_description found = header_parser{text, name}.parse();
  found.data_start = magic.size() + version.size() + digits.size() + size;
  return found;
}

std::string npy_header(std::string_view dtype, const std::vector<std::uint64_t>& shape) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t before_text = npy_magic.size() + 4;
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 dtype, fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  text.append(alignment - 1 - (before_text + text.size()) % alignment, ' ');
  text += '\n';
  std::string header{npy_magic};
  header += {1, 0, static_cast<char>(text.size() & 0xff), static_cast<char>(text.size() >> 8)};
  return header + text;
}

}  // namespace troupe::formats
