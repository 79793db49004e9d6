#include "base/formats/vw/batch_cache.hpp"

#include <cerrno>
#include <span>

#include <unistd.h>

#include <troupe/error.hpp>

namespace troupe::formats {

namespace {

template <class T>
constexpr bool is_shared_array = false;

template <class T>
constexpr bool is_shared_array<shared_array<T>> = true;

template <class Visit>
void for_each_array(example_batch& batch, Visit visit) {
  const auto visit_member = [&]<class Member>(Member& member) {
    if constexpr (is_shared_array<Member>)
      visit(member);
  };
  auto visit_members = [&](auto&... members) { (visit_member(members), ...); };
  batch.serialize(visit_members);
}

/// Repeats `pread` or `pwrite` until all is moved, and advances `offset`. Sets `errno` on failure.
template <class Call, class Byte>
bool transfer(Call call, int file, std::span<Byte> bytes, std::uint64_t& offset) {
  while (!bytes.empty()) {
    const ssize_t count = call(file, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count > 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(count));
      offset += static_cast<std::uint64_t>(count);
    } else if (count == 0 || errno != EINTR) {
      errno = count == 0 ? EIO : errno;
      return false;
    }
  }
  return true;
}

}  // namespace

batch_cache::batch_cache(std::string folder)
    : folder_{folder.empty() ? base::temporary_folder() : std::move(folder)} {
  file_ = base::create_nameless_file(folder_);
  if (!file_)
    throw input_error{describe_failure("create the cache")};
}

batch_cache::receipt batch_cache::store(const example_batch& batch) {
  receipt stored{batch};
  std::uint64_t bytes = 0;
  for_each_array(stored.shell, [&](auto& array) { bytes += std::span{array}.size_bytes(); });
  stored.offset = size_.fetch_add(bytes);
  std::uint64_t offset = stored.offset;
  for_each_array(stored.shell, [&](auto& array) {
    if (!transfer(pwrite, file_.get(), std::as_bytes(std::span{array}), offset))
      throw error{describe_failure("write the cache")};
    stored.sizes.push_back(array.size());
    array = {};
  });
  return stored;
}

example_batch batch_cache::load(const receipt& stored) const {
  example_batch batch = stored.shell;
  std::uint64_t offset = stored.offset;
  auto size = stored.sizes.begin();
  for_each_array(batch, [&]<class Array>(Array& array) {
    array = Array{*size++};
    if (!transfer(pread, file_.get(), std::as_writable_bytes(std::span{array}), offset))
      throw error{describe_failure("read the cache")};
  });
  return batch;
}

std::string batch_cache::describe_failure(std::string_view action) const {
  return base::describe_errno(folder_, action) + "; choose another folder with --cache_folder";
}

}  // namespace troupe::formats
