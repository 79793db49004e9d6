#include "cluster/protocol/output_relay.hpp"

#include <cstdio>

#include <unistd.h>

#include "base/files/file.hpp"

namespace troupe::cluster {

namespace {

constexpr std::size_t most_unwritten = std::size_t{4} << 20;

}  // namespace

output_relay::output_relay(messenger& post, hooks callbacks)
    : post_{post}, hooks_{std::move(callbacks)}, local_{post.rank() == 0} {
  post_.on(frame_type::output, [this](int from, wire::reader& in) {
    const int stream = in.get<int>();
    const std::size_t size = in.remaining();
    write_here(stream, in.take(size));
    post_.post(from, frame_type::output_ack, size);
  });
  post_.on(frame_type::output_ack, [this](int, wire::reader& in) {
    const std::lock_guard lock{mutex_};
    unwritten_ -= in.get<std::size_t>();
    written_.notify_all();
  });
}

void output_relay::write(int stream, std::string_view text, bool may_wait) {
  std::unique_lock lock{mutex_};
  written_.wait(lock, [&] { return local_ || !may_wait || unwritten_ < most_unwritten; });
  const bool local = local_;
  unwritten_ += local ? 0 : text.size();
  lock.unlock();
  if (local)
    return write_here(stream, std::as_bytes(std::span{text}));
  frame out{frame_type::output};
  out.put(stream);
  out.write(text.data(), text.size());
  post_.send(0, out);
}

void output_relay::close() {
  const std::lock_guard lock{mutex_};
  local_ = true;
  written_.notify_all();
}

void output_relay::write_here(int stream, std::span<const std::byte> text) {
  const bool is_output = stream == STDOUT_FILENO;
  try {
    const std::shared_ptr<void> blocking = hooks_.before_blocking();
    const std::lock_guard lock{stream_mutexes_[is_output ? 0 : 1]};
    if (is_output)
      std::fflush(stdout);  // Keeps the order with what the host has printed.
    base::write_fully(stream, text, "standard output");
  } catch (const error&) {
    // Lost progress lines are no reason to stop, but lost results are.
    if (is_output)
      hooks_.fail(failure::current());
  }
}

}  // namespace troupe::cluster
