#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace troupe::base {

/// The end of a message about an unknown name: `; did you mean 'x'?` with the nearest valid name,
/// or the list of valid names when none is near.
std::string suggest(std::string_view unknown, const std::vector<std::string>& valid);

/// The nearest valid name, or an empty string when none is near.
std::string nearest(std::string_view unknown, const std::vector<std::string>& valid);

/// A user's text in quotes, cut short and with control characters escaped, fit for a message.
std::string quote(std::string_view text);

}  // namespace troupe::base
