#pragma once

// The header of NumPy's .npy format, versions 1 to 3.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::formats {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// NumPy's own headers stay below 2 KiB for the types that are read here.
inline constexpr std::uint64_t longest_npy_header = std::uint64_t{1} << 20;

struct npy_description {
  std::string dtype;  ///< Such as `<f4`.
  bool fortran_order = false;
  std::vector<std::uint64_t> shape;
  std::uint64_t data_start = 0;
};

/// Reads a header from the start of `file`, and nothing after it. Throws `input_error`.
npy_description read_npy_header(int file, const std::string& name);

/// The bytes that come before an array in C order.
std::string npy_header(std::string_view dtype, const std::vector<std::uint64_t>& shape);

}  // namespace troupe::formats
