#include "base/trace/trace.hpp"
#include "cluster/transport/transport.hpp"

namespace troupe::cluster {

namespace {

class traced_transport final : public transport {
 public:
  traced_transport(std::unique_ptr<transport> network, const void* source)
      : transport{network->rank(), network->size()},
        network_{std::move(network)},
        source_{source} {}

  void send(int to, wire::packet packet) override {
    if (base::trace::any_recording() && to != rank())
      base::trace::note_sent(source_, to, size_of(packet.body.size(), packet.attachments));
    network_->send(to, std::move(packet));
  }

  void send_copy(int to, std::span<const std::byte> body) override {
    if (base::trace::any_recording())
      transport::send_copy(to, body);
    else
      network_->send_copy(to, body);
  }

  traffic poll(const receiver& deliver) override {
    if (!base::trace::any_recording())
      return network_->poll(deliver);
    return network_->poll(
        [&](int from, std::span<const std::byte> body, std::span<const buffer> attachments) {
          if (from != rank())
            base::trace::note_received(source_, size_of(body.size(), attachments));
          deliver(from, body, attachments);
        });
  }

  void on_arrival(const std::function<void()>& wake) override { network_->on_arrival(wake); }
  void survive(std::function<void(int)> lose) override { network_->survive(std::move(lose)); }
  void send_greeting(int to, const buffer& bytes) override { network_->send_greeting(to, bytes); }
  buffer receive_greeting(int from) override { return network_->receive_greeting(from); }
  void close(const std::function<void()>& meanwhile) override { network_->close(meanwhile); }

 private:
  std::unique_ptr<transport> network_;
  const void* source_;
};

}  // namespace

std::unique_ptr<transport> traced(std::unique_ptr<transport> network, const void* source) {
  return std::make_unique<traced_transport>(std::move(network), source);
}

}  // namespace troupe::cluster
