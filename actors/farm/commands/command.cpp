#include "actors/farm/commands/command.hpp"

#include <algorithm>

namespace troupe::farm {

std::string label(const command& shown) {
  constexpr std::size_t longest = 200;
  const std::string& whole = shown.name.empty() ? shown.run : shown.name;
  std::size_t size = std::min(whole.size(), longest);
  while (size > 0 && size < whole.size() && (whole[size] & 0xc0) == 0x80)
    --size;  // Keeps the last character of UTF-8 whole.
  std::string text = whole.substr(0, size);
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return size < whole.size() ? text + "..." : text;
}

}  // namespace troupe::farm
