#include "cluster/caf/remote_element.hpp"

#include <caf/detail/dynamic_message_data.hpp>
#include <caf/make_counted.hpp>

#include "cluster/caf/codecs.hpp"

namespace troupe::cluster {

namespace {

template <class... Ts>
constexpr std::uint64_t mask_of = ((std::uint64_t{1} << caf::type_nr<Ts>::value) | ...);

/// CAF's numbers for the types that cross ranks as at most 8 plain bytes.
constexpr std::uint64_t plain_types =
    mask_of<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
            std::uint32_t, std::uint64_t, float, double, caf::atom_value>;

/// One thread's unused elements. A packet brings hundreds, and malloc's own cache holds seven.
struct spare_elements {
  struct block {
    block* next;
  };

  block* first = nullptr;
  int room = 512;
};

thread_local spare_elements spare;

/// Frees them when the thread ends.
struct spare_owner {
  spare_owner() = default;
  spare_owner(const spare_owner&) = delete;
  spare_owner& operator=(const spare_owner&) = delete;

  ~spare_owner() {
    while (spare.first != nullptr)
      ::operator delete(std::exchange(spare.first, spare.first->next));
    spare.room = 0;
  }
};

template <class Take>
caf::message make_message_of(std::size_t size, Take take) {
  if (size == 0)
    return {};
  auto values = caf::make_counted<caf::detail::dynamic_message_data>();
  for (std::size_t index = 0; index < size; ++index)
    values->append(take(index));
  return caf::message{caf::detail::message_data::cow_ptr{std::move(values)}};
}

}  // namespace

void* remote_element::operator new(std::size_t size) {
  spare_elements& own = spare;
  if (own.first == nullptr)
    return ::operator new(size);
  ++own.room;
  return std::exchange(own.first, own.first->next);
}

void remote_element::operator delete(void* memory) {
  spare_elements& own = spare;
  if (own.room == 0)
    return ::operator delete(memory);
  if (own.first == nullptr)
    thread_local const spare_owner owner;
  --own.room;
  own.first = ::new (memory) spare_elements::block{own.first};
}

remote_element::~remote_element() {
  clear();
  if (account_ != nullptr)
    accounts_.consume(*account_, cost_);
}

void remote_element::read_content(wire::reader& in) {
  for (const auto count = in.get<std::uint32_t>(); size_ < count; ++size_) {
    value& added = size_ < first_.size() ? first_[size_] : rest_.emplace_back();
    const wire::codec& type = read_type(in);
    added = {&type, nullptr, {}};
    if ((plain_types >> type.builtin & 1) == 0)
      added.boxed = type.read(in).release();
    else if (type.size == sizeof added.bits)
      added.bits = in.get<decltype(added.bits)>();
    else
      in.read(&added.bits, type.size);
    token_ = token_ << 6 | type.builtin;
  }
}

caf::message remote_element::move_content_to_message() {
  caf::message moved = make_message_of(size_, [this](std::size_t index) {
    caf::type_erased_value_ptr boxed{std::exchange(at(index).boxed, nullptr)};
    return boxed ? std::move(boxed) : copy(index);
  });
  clear();
  return moved;
}

caf::message remote_element::copy_content_to_message() const {
  return make_message_of(size_, [this](std::size_t index) { return copy(index); });
}

void remote_element::clear() {
  for (; size_ > 0; --size_)
    delete at(size_ - 1).boxed;
  token_ = caf::make_type_token<>();
}

caf::rtti_pair remote_element::type(std::size_t index) const noexcept {
  const wire::codec& known = *at(index).type;
  return {known.builtin, known.builtin == 0 ? known.type : nullptr};
}

const void* remote_element::get(std::size_t index) const noexcept {
  const value& held = at(index);
  return held.boxed != nullptr ? held.boxed->get() : &held.bits;
}

void* remote_element::get_mutable(std::size_t index) {
  value& held = at(index);
  return held.boxed != nullptr ? held.boxed->get_mutable() : &held.bits;
}

caf::type_erased_value_ptr remote_element::copy(std::size_t index) const {
  const value& held = at(index);
  if (held.boxed != nullptr)
    return held.boxed->copy();
  wire::reader bits{held.bits};
  return held.type->read(bits);
}

caf::error remote_element::load(std::size_t index, caf::deserializer& source) {
  if (at(index).boxed == nullptr)
    at(index).boxed = copy(index).release();
  return at(index).boxed->load(source);
}

caf::error remote_element::save(std::size_t index, caf::serializer& sink) const {
  return copy(index)->save(sink);
}

}  // namespace troupe::cluster
