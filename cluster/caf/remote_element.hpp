#pragma once

#include <array>

#include <caf/detail/dynamic_message_data.hpp>
#include <caf/mailbox_element.hpp>
#include <caf/make_counted.hpp>

#include "cluster/caf/codecs.hpp"
#include "cluster/protocol/credit_accounts.hpp"

namespace troupe::cluster {

/// A message from another rank, in a mailbox. Its end returns the sender's credit. It is its own
/// content, which saves the two allocations of a `caf::message`.
class remote_element final : public caf::mailbox_element, private caf::type_erased_tuple {
 public:
  remote_element(caf::strong_actor_ptr from, caf::message_id id, credit_accounts& accounts,
                 credit_accounts::account* account, std::int64_t cost)
      : mailbox_element{std::move(from), id, {}},
        accounts_{accounts},
        account_{account},
        cost_{cost} {}

  ~remote_element() override {
    clear();
    if (account_ != nullptr)
      accounts_.consume(*account_, cost_);
  }

  /// Reads what `wire::write_message` wrote.
  void read_content(wire::reader& in) {
    for (const auto count = in.get<std::uint32_t>(); size_ < count; ++size_) {
      const wire::codec& type = read_type(in);
      token_ = token_ << 6 | type.builtin;
      (size_ < first_.size() ? first_[size_] : rest_.emplace_back()) = type.read(in);
    }
  }

  type_erased_tuple& content() override { return *this; }
  const type_erased_tuple& content() const override { return *this; }

  caf::message move_content_to_message() override {
    caf::message moved = to_message([this](std::size_t at) { return std::move(value(*this, at)); });
    clear();
    return moved;
  }

  caf::message copy_content_to_message() const override {
    return to_message([this](std::size_t at) { return copy(at); });
  }

 private:
  static constexpr std::uint32_t empty_token = caf::make_type_token<>();

  template <class Self>
  static auto value(Self& self, std::size_t at) -> decltype(self.rest_.front()) {
    return at < self.first_.size() ? self.first_[at] : self.rest_[at - self.first_.size()];
  }

  template <class Take>
  caf::message to_message(Take take) const {
    if (size_ == 0)
      return {};
    auto values = caf::make_counted<caf::detail::dynamic_message_data>();
    for (std::size_t at = 0; at < size_; ++at)
      values->append(take(at));
    return caf::message{caf::detail::message_data::cow_ptr{std::move(values)}};
  }

  void clear() {
    first_ = {};
    rest_.clear();
    size_ = 0;
    token_ = empty_token;
  }

  std::size_t size() const noexcept override { return size_; }
  std::uint32_t type_token() const noexcept override { return token_; }
  caf::rtti_pair type(std::size_t at) const noexcept override { return value(*this, at)->type(); }
  const void* get(std::size_t at) const noexcept override { return value(*this, at)->get(); }
  void* get_mutable(std::size_t at) override { return value(*this, at)->get_mutable(); }
  std::string stringify(std::size_t at) const override { return value(*this, at)->stringify(); }
  caf::type_erased_value_ptr copy(std::size_t at) const override {
    return value(*this, at)->copy();
  }

  caf::error load(std::size_t at, caf::deserializer& source) override {
    return value(*this, at)->load(source);
  }

  caf::error save(std::size_t at, caf::serializer& sink) const override {
    return value(*this, at)->save(sink);
  }

  std::array<caf::type_erased_value_ptr, 4> first_;
  std::vector<caf::type_erased_value_ptr> rest_;
  std::uint32_t size_ = 0;
  std::uint32_t token_ = empty_token;
  credit_accounts& accounts_;
  credit_accounts::account* account_;
  std::int64_t cost_;
};

}  // namespace troupe::cluster
