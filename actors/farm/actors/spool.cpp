#include "actors/farm/actors/spool.hpp"

#include <cerrno>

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
  for (std::size_t done = 0; done < text.size();) {
    const ssize_t count =
        pread(file_.get(), &text[done], text.size() - done, static_cast<off_t>(kept.offset + done));
    if (count > 0)
      done += static_cast<std::size_t>(count);
    else if (count == 0 || errno != EINTR)
      throw error{base::describe_errno(name_, "read")};
  }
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
