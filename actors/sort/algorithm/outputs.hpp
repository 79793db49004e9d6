#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <troupe/atomic_file.hpp>

#include "actors/sort/algorithm/dataset.hpp"
#include "base/files/shared_part.hpp"

namespace troupe::sort {

/// One part's way to the outputs. The first part owns the files. The others write into them at
/// their offsets if they can, and otherwise hand it their pieces. Every call may block.
class outputs {
 public:
  using printer = std::function<void(std::string_view)>;

  /// As `dataset::next_output`. It is not called again after the end.
  using source = std::function<std::optional<per_output<buffer>>()>;

  /// `-` is standard output. An output without a path drops what it gets. `count_bytes` is told the
  /// size of each piece.
  outputs(const per_output<std::string>& paths, std::size_t parts, source next,
          std::function<void(std::uint64_t)> count_bytes);

  [[nodiscard]] bool any() const { return !values_.path.empty() || !indices_.path.empty(); }

  /// For the first part.
  void create(const std::function<atomic_file&(const std::string&)>& create_file,
              const printer& print);

  /// For the first part: what the others pass to `join`.
  per_output<std::string> share();

  /// Returns whether this part can write all outputs by itself.
  bool join(const per_output<std::string>& shared);

  /// Writes this part's output from these offsets on, and puts it on the disk. Returns what it
  /// leaves to the first part.
  per_output<base::file_scraps> write_part(pool& threads, per_output<std::uint64_t> offsets);

  /// For the first part.
  void write_scraps(const per_output<base::file_scraps>& scraps) const;

  /// For the first part: adds a piece to the end.
  void append(const per_output<buffer>& piece);

  /// The source's next piece, cut to a few MiB.
  std::optional<per_output<buffer>> next_piece();

 private:
  struct target {
    std::string path;
    atomic_file* file = nullptr;
    std::optional<atomic_file> joined{};
    buffer unsent{};

    buffer take_piece();
  };

  target values_;
  target indices_;
  source next_;
  std::function<void(std::uint64_t)> count_bytes_;
  printer print_;
  bool alone_;
};

}  // namespace troupe::sort
