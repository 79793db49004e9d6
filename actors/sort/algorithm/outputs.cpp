#include "actors/sort/algorithm/outputs.hpp"

#include <algorithm>

#include <troupe/parallel.hpp>

#include "base/formats/bytes/byte_source.hpp"

namespace troupe::sort {

namespace {

/// The disk works on one piece while the next is copied.
constexpr std::size_t piece_size = std::size_t{4} << 20;

}  // namespace

buffer outputs::target::take_piece() {
  const std::size_t size = std::min(piece_size, unsent.size());
  buffer piece = unsent.slice(0, size);
  unsent = size < unsent.size() ? unsent.slice(size, unsent.size() - size) : buffer{};
  return piece;
}

outputs::outputs(const per_output<std::string>& paths, std::size_t parts, source next,
                 std::function<void(std::uint64_t)> count_bytes)
    : values_{paths.values},
      indices_{paths.indices},
      next_{std::move(next)},
      count_bytes_{std::move(count_bytes)},
      alone_{parts == 1} {}

void outputs::create(const std::function<atomic_file&(const std::string&)>& create_file,
                     const printer& print) {
  print_ = print;
  for (target* each : {&values_, &indices_}) {
    if (!each->path.empty() && each->path != "-")
      each->file = &create_file(each->path);
  }
}

per_output<std::string> outputs::share() {
  // Sharing gives the temporary files names, and so they would outlive a killed process.
  if (alone_)
    return {};
  const auto name_of = [](target& each) { return each.file != nullptr ? each.file->share() : ""; };
  return {name_of(values_), name_of(indices_)};
}

bool outputs::join(const per_output<std::string>& shared) {
  const auto reach = [this](target& each, const std::string& name) {
    if (name.empty())
      return each.path.empty() || (alone_ && !formats::is_stream(each.path));
    if (each.file == nullptr) {
      each.joined = atomic_file::join(each.path, name);
      each.file = each.joined ? &*each.joined : nullptr;
    }
    return each.file != nullptr;
  };
  return reach(values_, shared.values) && reach(indices_, shared.indices);
}

per_output<base::file_scraps> outputs::write_part(pool& threads,
                                                  per_output<std::uint64_t> offsets) {
  const auto part_of = [](target& to, std::uint64_t offset) {
    return to.file != nullptr ? std::optional{base::shared_part{*to.file, offset, !to.joined}}
                              : std::nullopt;
  };
  std::optional<base::shared_part> values = part_of(values_, offsets.values);
  std::optional<base::shared_part> indices = part_of(indices_, offsets.indices);
  std::optional<per_output<buffer>> next = next_piece();
  while (next) {
    const auto write = [&, piece = *next] {
      if (values)
        values->append(piece.values);
      if (indices)
        indices->append(piece.indices);
    };
    run_all(threads, {write, [&] { next = next_piece(); }});
  }
  for (target* each : {&values_, &indices_}) {
    if (each->joined)
      each->joined->sync();
  }
  return {values ? std::move(*values).finish() : base::file_scraps{},
          indices ? std::move(*indices).finish() : base::file_scraps{}};
}

void outputs::write_scraps(const per_output<base::file_scraps>& scraps) const {
  if (values_.file != nullptr)
    base::write_scraps(*values_.file, scraps.values);
  if (indices_.file != nullptr)
    base::write_scraps(*indices_.file, scraps.indices);
}

void outputs::append(const per_output<buffer>& piece) {
  const auto write = [this](target& to, const buffer& bytes) {
    if (to.file != nullptr)
      to.file->write(bytes);
    else if (to.path == "-" && !bytes.empty())
      print_({bytes.as<char>().data(), bytes.size()});
  };
  write(values_, piece.values);
  write(indices_, piece.indices);
}

std::optional<per_output<buffer>> outputs::next_piece() {
  if (values_.unsent.empty() && indices_.unsent.empty()) {
    const auto more = next_();
    if (!more)
      return std::nullopt;
    if (!values_.path.empty())
      values_.unsent = more->values;
    indices_.unsent = more->indices;
  }
  per_output<buffer> piece{values_.take_piece(), indices_.take_piece()};
  count_bytes_(piece.values.size() + piece.indices.size());
  return piece;
}

}  // namespace troupe::sort
