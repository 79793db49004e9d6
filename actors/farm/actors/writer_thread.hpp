#pragma once

#include <functional>
#include <memory>
#include <thread>

namespace troupe::farm {

/// A thread that does slow writes in order. The pool will not do: commands may hold all its slots
/// for hours.
class clerk {
 public:
  clerk();
  clerk(const clerk&) = delete;
  clerk& operator=(const clerk&) = delete;

  /// Drops the work that has not begun. The clerk's own work may cause this call.
  ~clerk();

  /// `work` must not throw.
  void post(std::function<void()> work);

 private:
  struct tray;

  std::shared_ptr<tray> tray_;
  std::thread thread_;
};

}  // namespace troupe::farm
