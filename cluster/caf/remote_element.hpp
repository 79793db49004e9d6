#pragma once

#include <caf/mailbox_element.hpp>

#include "cluster/protocol/flow_control.hpp"

namespace troupe::cluster {

/// A message from another rank, in a mailbox. Its end returns the sender's credit.
class remote_element final : public caf::mailbox_element {
 public:
  remote_element(caf::strong_actor_ptr from, caf::message_id id, forwarding_stack route,
                 caf::message content, flow_control& flow,
                 std::shared_ptr<flow_control::account> account, std::int64_t cost)
      : mailbox_element{std::move(from), id, std::move(route)},
        content_{std::move(content)},
        flow_{flow},
        account_{std::move(account)},
        cost_{cost} {}

  ~remote_element() override {
    content_.reset();
    if (account_)
      flow_.consume(*account_, cost_);
  }

  caf::type_erased_tuple& content() override {
    if (content_.cvals())
      return content_.vals().unshared();
    return nothing_;
  }

  const caf::type_erased_tuple& content() const override {
    if (const auto* data = content_.cvals().get())
      return *data;
    return nothing_;
  }

  caf::message move_content_to_message() override { return std::move(content_); }
  caf::message copy_content_to_message() const override { return content_; }

 private:
  caf::message content_;
  caf::empty_type_erased_tuple nothing_;
  flow_control& flow_;
  std::shared_ptr<flow_control::account> account_;
  std::int64_t cost_;
};

}  // namespace troupe::cluster
