#include "actors/farm/actors/spool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <troupe/error.hpp>

namespace troupe::farm {

spool::piece spool::keep(std::string text) {
  const std::size_t size = text.size();
  if (in_memory_ + size <= memory_limit) {
    in_memory_ += size;
    return {std::move(text), 0, size};
  }
  if (!file_)
    create_file();
  base::write_fully(file_.get(), std::as_bytes(std::span{text}), name_);
  return {{}, std::exchange(end_, end_ + size), size};
}

std::string spool::take(piece kept) {
  if (kept.text.size() == kept.size) {
    in_memory_ -= kept.size;
    return std::move(kept.text);
  }
  std::string text(kept.size, '\0');
  if (base::read_at(file_.get(), kept.offset, std::as_writable_bytes(std::span{text}), name_) <
      kept.size)
    throw error{name_ + " has shrunk"};
  // Where the file system cannot do this, the room comes back when the farm ends.
  fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            static_cast<off_t>(kept.offset), static_cast<off_t>(kept.size));
  return text;
}

void spool::create_file() {
  const std::string folder = base::temporary_folder();
  name_ = "the file for waiting output in " + folder;
  file_ = base::create_nameless_file(folder);
  if (!file_)
    throw error{base::describe_errno(name_, "create")};
}

}  // namespace troupe::farm
