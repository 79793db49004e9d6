#pragma once

#include <cstdio>
#include <string>

namespace troupe::checker {

/// Prints a measurement as a line that gpu/check copies into its JSON file. A `target` of 0 is
/// none. Returns whether the speedup reaches it.
inline bool report_speedup(const std::string& work, const std::string& peer, double speedup,
                           double target) {
  std::printf(
      R"(figure: {"work": "%s", "beside": "%s", "speedup": %.3f, "target": %.3f, "met": %s})"
      "\n",
      work.c_str(), peer.c_str(), speedup, target, speedup >= target ? "true" : "false");
  return speedup >= target;
}

}  // namespace troupe::checker
