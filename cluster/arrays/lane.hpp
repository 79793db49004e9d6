#pragma once

#include "cluster/arrays/array.hpp"

namespace troupe::arrays {

class lane;

struct turn {
  lane& runner;
  resident& element;
  int move_to = -1;

  /// That of the handler which runs on this thread, or null.
  static turn* current();
};

/// Spawns the actor that runs the elements in one of the array's stores.
caf::actor spawn_lane(std::shared_ptr<array> whole, std::size_t which);

/// Sends from the turn's element to one of the same array, straight to where that was last seen.
void send_within_array(turn& now, envelope letter);

/// Sends anything else, by way of the element's home.
void send_through_home(turn& now, output sent);

}  // namespace troupe::arrays
