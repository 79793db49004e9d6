#pragma once

#include <array>

#include <caf/mailbox_element.hpp>

#include <troupe/message.hpp>

#include "cluster/protocol/credit_accounts.hpp"

namespace troupe::cluster {

/// A message from another rank, in a mailbox. Its end returns the sender's credit.
///
/// It is its own content and its memory is recycled, so a message of a few numbers and atoms needs
/// no allocation. A `caf::message` would need three, and one more for each value.
class remote_element final : public caf::mailbox_element, private caf::type_erased_tuple {
 public:
  remote_element(caf::strong_actor_ptr from, caf::message_id id, credit_accounts& accounts,
                 credit_accounts::account* account, std::int64_t cost)
      : mailbox_element{std::move(from), id, {}},
        accounts_{accounts},
        account_{account},
        cost_{cost} {}

  remote_element(const remote_element&) = delete;
  remote_element& operator=(const remote_element&) = delete;
  ~remote_element() override;

  static void* operator new(std::size_t size);
  static void operator delete(void* memory);

  /// Reads what `wire::write_message` wrote.
  void read_content(wire::reader& in);

  type_erased_tuple& content() override { return *this; }
  const type_erased_tuple& content() const override { return *this; }
  caf::message move_content_to_message() override;
  caf::message copy_content_to_message() const override;

 private:
  struct value {
    const wire::codec* type;
    caf::type_erased_value* boxed;  // Owned. If it is null, `bits` has the value.
    alignas(8) std::array<std::byte, 8> bits;
  };

  [[nodiscard]] const value& at(std::size_t index) const {
    return index < first_.size() ? first_[index] : rest_[index - first_.size()];
  }
  value& at(std::size_t index) {
    return index < first_.size() ? first_[index] : rest_[index - first_.size()];
  }
  void clear();

  std::size_t size() const noexcept override { return size_; }
  std::uint32_t type_token() const noexcept override { return token_; }
  caf::rtti_pair type(std::size_t index) const noexcept override;
  const void* get(std::size_t index) const noexcept override;
  void* get_mutable(std::size_t index) override;
  std::string stringify(std::size_t index) const override { return copy(index)->stringify(); }
  caf::type_erased_value_ptr copy(std::size_t index) const override;
  caf::error load(std::size_t index, caf::deserializer& source) override;
  caf::error save(std::size_t index, caf::serializer& sink) const override;

  std::uint32_t size_ = 0;
  std::uint32_t token_ = caf::make_type_token<>();
  credit_accounts& accounts_;
  credit_accounts::account* account_;
  std::int64_t cost_;
  std::vector<value> rest_;
  std::array<value, 4> first_;
};

}  // namespace troupe::cluster
