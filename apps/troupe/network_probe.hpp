#pragma once

#include <string>
#include <vector>

#include <troupe/runtime.hpp>

// What `troupe doctor` finds out about the ranks together.

namespace troupe::apps {

/// The way from rank 0 to another, as actors see it.
struct link_speed {
  int rank = 0;
  double round_trip = 0;  ///< The median, in seconds.
  double bytes_per_second = 0;
};

/// Collective. Measures the way to a rank on each of a few other hosts, or on one host to rank 1.
/// Only rank 0 gets the results.
std::vector<link_speed> measure_links(runtime& host);

/// A rank's view of its working folder.
struct folder_view {
  std::string path;
  std::string file_system;

  /// "yes" if it sees a file that rank 0 has just made there, "no", or why that is unknown.
  std::string shared;

  void serialize(auto& archive) { archive(path, file_system, shared); }
};

/// Collective.
folder_view view_working_folder(runtime& host);

}  // namespace troupe::apps
