#include "actors/sort/datasets/array_file.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <troupe/parallel.hpp>

#include "base/core/messages.hpp"
#include "base/formats/bytes/byte_source.hpp"
#include "base/formats/npy/npy.hpp"

namespace troupe::sort {

namespace {

/// Keeps every product of a size and a width within 64 bits.
constexpr std::uint64_t most_items = std::uint64_t{1} << 56;
constexpr std::uint64_t items_per_task = std::uint64_t{1} << 17;
constexpr std::uint64_t fewest_viewed = (std::uint64_t{1} << 20) + 1;  // More than a block.

struct known_type {
  std::string_view name;
  std::string_view code;
  number_type key;
};

constexpr auto known_types = std::to_array<known_type>({
    {"float16", "f2", number_type::float16},
    {"float32", "f4", number_type::float32},
    {"float64", "f8", number_type::float64},
    {"int8", "i1", number_type::int32},
    {"int16", "i2", number_type::int32},
    {"int32", "i4", number_type::int32},
    {"int64", "i8", number_type::int64},
    {"uint8", "u1", number_type::uint32},
    {"uint16", "u2", number_type::uint32},
    {"uint32", "u4", number_type::uint32},
    {"uint64", "u8", number_type::uint64},
    {"bool", "b1", number_type::uint32},
});

element_type type_of(const known_type& known, bool big_endian) {
  const auto width = static_cast<std::size_t>(known.code[1] - '0');
  const char* order = big_endian ? ">" : "<";
  return {fmt::format("{}{}", width == 1 ? "|" : order, known.code), known.key, width,
          big_endian && width > 1};
}

element_type parse_dtype(std::string_view dtype, const std::string& name) {
  const std::size_t order = std::min(dtype.find_first_not_of("<>=|"), std::size_t{1});
  const auto* known = std::ranges::find(known_types, dtype.substr(std::min(order, dtype.size())),
                                        &known_type::code);
  if (known == known_types.end()) {
    base::refuse({name}, "its type {} cannot be sorted; the types are {}", base::quote(dtype),
                 fmt::join(dtype_names(), ", "));
  }
  return type_of(*known, dtype.starts_with('>'));
}

void swap_bytes(std::byte* items, std::size_t count, std::size_t width) {
  const auto swap_each = [&](auto bits, auto reversed) {
    for (std::byte* at = items; at != items + count * sizeof bits; at += sizeof bits) {
      std::memcpy(&bits, at, sizeof bits);
      bits = reversed(bits);
      std::memcpy(at, &bits, sizeof bits);
    }
  };
  if (width == 2)
    swap_each(std::uint16_t{}, [](std::uint16_t bits) { return __builtin_bswap16(bits); });
  else if (width == 4)
    swap_each(std::uint32_t{}, [](std::uint32_t bits) { return __builtin_bswap32(bits); });
  else
    swap_each(std::uint64_t{}, [](std::uint64_t bits) { return __builtin_bswap64(bits); });
}

/// Goes backwards, so that no item is overwritten before it is read.
template <class Narrow>
void widen(std::byte* items, std::size_t count, bool is_signed) {
  const std::uint32_t sign = is_signed ? 1U << (8 * sizeof(Narrow) - 1) : 0;
  for (std::size_t i = count; i-- > 0;) {
    Narrow stored{};
    std::memcpy(&stored, items + i * sizeof stored, sizeof stored);
    const std::uint32_t key = (stored ^ sign) - sign;
    std::memcpy(items + i * sizeof key, &key, sizeof key);
  }
}

template <class Narrow>
void narrow(std::byte* items, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i)
    std::memmove(items + i * sizeof(Narrow), items + i * sizeof(std::uint32_t), sizeof(Narrow));
}

}  // namespace

buffer element_type::encode(buffer keys) const {
  const std::size_t count = keys.size() / size_of(key);
  if (width == 1)
    narrow<std::uint8_t>(keys.data(), count);
  else if (width < size_of(key))
    narrow<std::uint16_t>(keys.data(), count);
  if (swapped)
    swap_bytes(keys.data(), count, width);
  return keys.slice(0, count * width);
}

void element_type::decode(std::byte* items, std::size_t count) const {
  if (swapped)
    swap_bytes(items, count, width);
  if (width == 1)
    widen<std::uint8_t>(items, count, key == number_type::int32);
  else if (width < size_of(key))
    widen<std::uint16_t>(items, count, key == number_type::int32);
}

std::vector<std::string> dtype_names() {
  return base::texts_of(known_types, &known_type::name);
}

array_file::array_file(const assignment& work, bool raw)
    : threads_{work.threads},
      cancelled_{work.cancelled},
      temp_folder_{work.temp_folder},
      name_{formats::display_name(work.input)},
      stream_{formats::is_stream(work.input)},
      open_ended_{stream_ && raw && !work.parameters.has("row_length")},
      sequential_{stream_} {
  if (stream_ && work.part != 0)
    return;
  file_ = formats::open_stream(work.input);
  if (raw)
    open_raw(work.parameters);
  else
    open_npy();
}

/// Waits in short steps, so that a silent writer never keeps a failed job alive.
void array_file::await_stream() const {
  pollfd wanted{file_.get(), POLLIN, 0};
  while (!cancelled_) {
    if (poll(&wanted, 1, 20) > 0)
      return;
  }
  throw error{place{name_}.describe("the job ended before all of it was read")};
}

/// Reads until `into` is full or the stream ends, and returns the count.
std::size_t array_file::read_stream(std::span<std::byte> into) const {
  std::size_t done = 0;
  while (done < into.size()) {
    await_stream();
    const ssize_t got = ::read(file_.get(), into.data() + done, into.size() - done);
    if (got > 0)
      done += static_cast<std::size_t>(got);
    else if (got == 0)
      break;
    else if (errno != EINTR && errno != EAGAIN)
      throw error{base::describe_errno(name_, "read")};
  }
  return done;
}

void array_file::open_npy() {
  if (stream_)
    await_stream();
  const formats::npy_description header = formats::read_npy_header(file_.get(), name_);
  type_ = parse_dtype(header.dtype, name_);
  if (header.shape.empty())
    throw input_error{{name_}, "it holds a single number, which has no axis to sort along"};
  shape_ = header.shape;
  data_start_ = header.data_start;
  std::uint64_t items = 1;
  for (const std::uint64_t size : shape_) {
    rows_ = items;
    if (size > most_items || __builtin_mul_overflow(items, size, &items) || items > most_items)
      base::refuse({name_}, "its shape ({}) is too large", fmt::join(shape_, ", "));
  }
  const bool transposed = header.fortran_order && items > 0 && rows_ > 1;
  if (transposed && sequential_)
    spool();
  if (!sequential_ && data_size() != items * type_.width)
    refuse_size(data_size());
  if (!transposed)
    return;
  mapped_ = base::map_file(file_.get(), 0, data_start_ + data_size(), 0);
  if (!mapped_)
    throw error{base::describe_errno(name_, "read")};
}

void array_file::open_raw(const settings& given) {
  const auto dtype = given.get<std::string>("dtype");
  type_ = type_of(*std::ranges::find(known_types, dtype, &known_type::name), false);
  rows_ = 1;
  shape_ = {most_items};
  if (open_ended_)
    return;
  if (sequential_)
    spool();
  const std::uint64_t size = data_size();
  if (size % type_.width != 0)
    base::refuse({name_}, "its {} bytes are no whole number of {} items", size, dtype);
  const std::uint64_t items = size / type_.width;
  shape_ = {items};
  if (!given.has("row_length"))
    return;
  const auto length = given.get<std::uint64_t>("row_length");
  if (items % length != 0)
    base::refuse({name_}, "its {} items are no whole number of rows of {}", items, length);
  rows_ = items / length;
  shape_ = {rows_, length};
}

/// Copies the rest of a stream to a nameless file, when its size or its end is needed first.
void array_file::spool() {
  const std::string path = "a temporary file in " + temp_folder_;
  base::descriptor copy = base::create_nameless_file(temp_folder_);
  if (!copy)
    throw error{base::describe_errno(path, "write")};
  buffer block{std::size_t{1} << 20};
  while (const std::size_t count = read_stream(block))
    base::write_fully(copy.get(), {block.data(), count}, path);
  file_ = std::move(copy);
  data_start_ = 0;
  sequential_ = false;
}

std::uint64_t array_file::data_size() const {
  const std::uint64_t size = base::file_size(file_.get(), name_);
  return size - std::min(size, data_start_);
}

void array_file::refuse_size(std::uint64_t found) const {
  if (open_ended_)
    base::refuse({name_}, "its {} bytes are no whole number of {}-byte items", found, type_.width);
  const std::uint64_t wanted = rows_ * length() * type_.width;
  base::refuse({name_}, "{}: the shape ({}) takes {} bytes of data, and there are {}",
               found < wanted ? "the file is cut short" : "the file is too long",
               fmt::join(shape_, ", "), wanted,
               sequential_ && found > wanted ? "more" : std::to_string(found));
}

buffer array_file::read(std::uint64_t first, std::uint64_t count) {
  const std::size_t key_size = size_of(type_.key);
  buffer keys{count * key_size};
  if (sequential_) {
    const std::size_t got = read_stream({keys.data(), count * type_.width});
    if (open_ended_ ? got % type_.width != 0 : got < count * type_.width)
      refuse_size(first * type_.width + got);
    type_.decode(keys.data(), got / type_.width);
    return keys.slice(0, got / type_.width * key_size);
  }
  const auto read_piece = [&](std::size_t piece) {
    const std::uint64_t start = piece * items_per_task;
    const std::uint64_t size = std::min(items_per_task, count - start);
    const std::size_t width = type_.width;
    std::byte* into = keys.data() + start * key_size;
    if (mapped_)
      gather(first + start, size, into);
    else if (base::read_at(file_.get(), data_start_ + (first + start) * width, {into, size * width},
                           name_) < size * width)
      refuse_size(data_size());
    type_.decode(into, size);
  };
  parallel_for(threads_, (count + items_per_task - 1) / items_per_task, read_piece,
               {.min_size = 1});
  return keys;
}

std::optional<buffer> array_file::view(std::uint64_t first, std::uint64_t count) const {
  const std::size_t width = size_of(type_.key);
  if (count < fewest_viewed || sequential_ || mapped_ || type_.swapped || type_.width != width ||
      data_start_ % width != 0 || data_size() < (first + count) * width)
    return std::nullopt;
  auto memory =
      base::map_file(file_.get(), data_start_ + first * width, count * width, MAP_POPULATE);
  return memory ? std::optional{buffer{std::move(memory), count * width}} : std::nullopt;
}

/// In Fortran order the first axis varies fastest, so a row's items lie `rows_` apart.
void array_file::gather(std::uint64_t first, std::uint64_t count, std::byte* into) const {
  const std::size_t width = type_.width;
  for (std::uint64_t at = first; at < first + count;) {
    std::uint64_t row = at / length();
    std::uint64_t start = 0;
    for (std::size_t axis = shape_.size() - 1; axis-- > 0; row /= shape_[axis])
      start = start * shape_[axis] + row % shape_[axis];
    const std::byte* items = mapped_.get() + data_start_ + start * width;
    const std::uint64_t column = at % length();
    const std::uint64_t size = std::min(length() - column, first + count - at);
    for (std::uint64_t i = 0; i < size; ++i, into += width)
      std::memcpy(into, items + (column + i) * rows_ * width, width);
    at += size;
  }
}

void array_file::expect_end() {
  std::byte extra{};
  if (sequential_ && file_ && !open_ended_ && read_stream({&extra, 1}) > 0)
    refuse_size(rows_ * length() * type_.width + 1);
}

}  // namespace troupe::sort
