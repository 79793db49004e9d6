#pragma once

#include <condition_variable>
#include <string_view>

#include "cluster/protocol/messenger.hpp"

namespace troupe::cluster {

/// Brings every rank's text to the standard output and standard error of rank 0.
class output_relay {
 public:
  struct hooks {
    std::function<void(const failure&)> fail;
    /// Is called before each write, which may block for long. Its result is kept until after it.
    std::function<std::shared_ptr<void>()> before_blocking;
  };

  output_relay(messenger& post, hooks callbacks);

  /// Any thread may write. With `may_wait`, it blocks while much of its text is still unwritten.
  void write(int stream, std::string_view text, bool may_wait);

  /// Releases waiting writers. Later text goes to this rank's own streams.
  void close();

 private:
  void write_here(int stream, std::span<const std::byte> text);

  messenger& post_;
  hooks hooks_;
  std::array<std::mutex, 2> stream_mutexes_;
  std::mutex mutex_;
  std::condition_variable written_;
  std::size_t unwritten_ = 0;
  bool local_;
};

}  // namespace troupe::cluster
