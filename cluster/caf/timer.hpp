#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include <caf/actor_clock.hpp>

namespace troupe::cluster {

/// CAF's clock, for timeouts and delayed messages. The stock one wakes its thread for every
/// request, and blocks its callers for good once that thread has stopped.
class timer final : public caf::actor_clock {
 public:
  ~timer() override { stop(); }

  void set_ordinary_timeout(time_point due, caf::abstract_actor* self, caf::atom_value type,
                            std::uint64_t id) override;
  void set_multi_timeout(time_point due, caf::abstract_actor* self, caf::atom_value type,
                         std::uint64_t id) override;
  void set_request_timeout(time_point due, caf::abstract_actor* self, caf::message_id id) override;
  void cancel_ordinary_timeout(caf::abstract_actor* self, caf::atom_value type) override;
  void cancel_request_timeout(caf::abstract_actor* self, caf::message_id id) override;
  void cancel_timeouts(caf::abstract_actor* self) override;
  void schedule_message(time_point due, caf::strong_actor_ptr receiver,
                        caf::mailbox_element_ptr content) override;
  void schedule_message(time_point due, caf::group target, caf::strong_actor_ptr sender,
                        caf::message content) override;
  void cancel_all() override;

  /// Drops what is pending, and ignores what is scheduled later.
  void stop();

  /// Whether any timeout or delayed message is still to come.
  [[nodiscard]] bool is_pending();

  static bool is_this_thread();

 private:
  enum class purpose { ordinary, request, other };

  struct key {
    caf::actor_id actor;
    purpose what;
    std::uint64_t number;
    auto operator<=>(const key&) const = default;
  };

  using schedule = std::multimap<time_point, std::pair<key, std::function<void()>>>;

  void add(time_point due, key name, std::function<void()> action);
  void erase(const key& first, const key& last);
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  schedule schedule_;
  std::map<key, schedule::iterator> by_key_;
  std::uint64_t serial_ = 0;
  time_point wakes_at_ = time_point::max();
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace troupe::cluster
