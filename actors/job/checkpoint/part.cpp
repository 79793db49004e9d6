#include "actors/job/checkpoint/part.hpp"

#include <fmt/format.h>

#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"
#include "base/files/file.hpp"

namespace troupe {

namespace jobs {

namespace {

std::uint64_t checksum_of(const std::vector<buffer>& pieces) {
  std::uint64_t sum = 0;
  for (const buffer& piece : pieces)
    sum = base::checksum(std::span{piece.data(), piece.size()}, sum);
  return sum;
}

}  // namespace

void part_writer::put(const std::string& key, const wire::packet& value) {
  const std::lock_guard lock{mutex_};
  if (sections_.contains(key))
    base::fail("the key '{}' is saved twice", key);
  if (!file_)
    file_.emplace(folder_ + '/' + name_);
  std::vector<buffer> pieces{value.body};
  pieces.insert(pieces.end(), value.attachments.begin(), value.attachments.end());
  section added{name_, size_, {}, checksum_of(pieces)};
  for (const buffer& piece : pieces) {
    file_->write(piece);
    added.sizes.push_back(piece.size());
    size_ += piece.size();
  }
  sections_.emplace(key, std::move(added));
}

section_index part_writer::commit() {
  const std::lock_guard lock{mutex_};
  if (file_)
    file_->commit();
  return sections_;
}

void saved_actor::get(const std::string& key,
                      const std::function<void(wire::reader&)>& read) const {
  const auto found = sections.find(key);
  if (found == sections.end())
    base::refuse({folder_}, "the checkpoint has no value for '{}'", key);
  const section& stored = found->second;
  const std::string path = folder_ + '/' + stored.file;
  const auto damaged = [&](std::string_view how) {
    return input_error{{path}, fmt::format("the checkpoint is damaged: '{}' {}", key, how)};
  };
  const base::descriptor file = base::open_for_reading(path);
  const std::uint64_t end = base::file_size(file.get(), path);
  if (stored.offset > end || stored.sizes.empty())
    throw damaged("is cut short");
  std::vector<buffer> pieces;
  for (std::uint64_t at = stored.offset; const std::uint64_t size : stored.sizes) {
    if (size > end - at || base::read_at(file.get(), at, pieces.emplace_back(size), path) != size)
      throw damaged("is cut short");
    at += size;
  }
  if (checksum_of(pieces) != stored.checksum)
    throw damaged("has a wrong checksum");
  wire::reader in{pieces.front(), std::span{pieces}.subspan(1)};
  try {
    read(in);
  } catch (const std::exception& cause) {
    throw damaged(fmt::format("cannot be read: {}", cause.what()));
  }
  if (in.remaining() > 0)
    throw damaged("holds more than its actor loads");
}

}  // namespace jobs

void checkpoint_writer::put(const std::string& key, const wire::packet& value) const {
  part_->put(key, value);
}

void checkpoint_writer::save_output(const std::string& key, atomic_file& output) const {
  std::uint64_t blocks = 0;
  for (std::uint64_t offset = 0;; ++blocks) {
    buffer block{std::size_t{4} << 20};
    block = block.slice(0, output.read_at(offset, block));
    if (block.empty())
      break;
    save(fmt::format("{}/{}", key, blocks), block);
    offset += block.size();
  }
  save(key, blocks);
}

std::vector<std::string> checkpoint_reader::keys(std::string_view prefix) const {
  std::vector<std::string> found;
  for (const auto& [key, stored] : saved_->sections) {
    if (key.starts_with(prefix))
      found.push_back(key);
  }
  return found;
}

void checkpoint_reader::get(const std::string& key,
                            const std::function<void(wire::reader&)>& read) const {
  saved_->get(key, read);
}

void checkpoint_reader::load_output(const std::string& key, atomic_file& output) const {
  std::uint64_t blocks = 0;
  load(key, blocks);
  for (std::uint64_t index = 0; index < blocks; ++index) {
    buffer block;
    load(fmt::format("{}/{}", key, index), block);
    output.write(block);
  }
}

}  // namespace troupe
