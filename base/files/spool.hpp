#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include <troupe/error.hpp>

#include "base/files/file.hpp"

namespace troupe::base {

/// Output that waits to be printed: in memory up to a limit, and beyond it in a temporary file
/// without a name. One thread may keep text while another takes it.
class spool {
 public:
  static constexpr std::size_t memory_limit = std::size_t{32} << 20;

  struct piece {
    std::string text;  ///< Empty if it is in the file.
    std::uint64_t offset = 0;
    std::size_t size = 0;
  };

  /// Throws `error`.
  piece keep(std::string text) {
    const std::size_t size = text.size();
    if (in_memory_ + size <= memory_limit) {
      in_memory_ += size;
      return {std::move(text), 0, size};
    }
    if (!file_)
      create_file();
    write_fully(file_.get(), std::as_bytes(std::span{text}), name_);
    return {{}, std::exchange(end_, end_ + size), size};
  }

  /// Throws `error`.
  [[nodiscard]] std::string read(const piece& kept) const {
    if (kept.text.size() == kept.size)
      return kept.text;
    std::string text(kept.size, '\0');
    if (read_at(file_.get(), kept.offset, std::as_writable_bytes(std::span{text}), name_) <
        kept.size)
      throw error{name_ + " has shrunk"};
    return text;
  }

  /// Gives the text back and frees its room. Throws `error`.
  std::string take(piece kept) {
    if (kept.text.size() == kept.size) {
      in_memory_ -= kept.size;
      return std::move(kept.text);
    }
    std::string text = read(kept);
    discard_range(file_.get(), kept.offset, kept.size);
    return text;
  }

 private:
  void create_file() {
    const std::string folder = temporary_folder();
    name_ = "the file for waiting output in " + folder;
    file_ = create_nameless_file(folder);
    if (!file_)
      throw error{describe_errno(name_, "create")};
  }

  std::atomic<std::size_t> in_memory_ = 0;
  descriptor file_;
  std::string name_;
  std::uint64_t end_ = 0;
};

}  // namespace troupe::base
