#include "cluster/arrays/storage.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <troupe/atomic_file.hpp>

#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"
#include "base/files/file.hpp"
#include "base/files/shared_part.hpp"
#include "cluster/caf/codecs.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::arrays {

namespace {

constexpr base::envelope array_file{"TROUPEAR", 1, "saved array", "this is no saved array"};
constexpr std::size_t block_size = std::size_t{4} << 20;

/// The elements of one rank: a table of `record`s, and then their states.
struct segment {
  std::uint64_t count = 0;
  std::uint64_t state_bytes = 0;
  std::uint64_t lowest = 0;
  std::uint64_t highest = 0;
  std::uint64_t table_checksum = 0;

  void serialize(auto& archive) { archive(count, state_bytes, lowest, highest, table_checksum); }
};

struct record {
  std::uint64_t number = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;
};

struct file_header {
  std::string type;
  array_index extent;
  std::vector<segment> segments;

  void serialize(auto& archive) { archive(type, extent, segments); }
};

/// What follows the envelope, and tells the header's size and checksum.
using header_lead = std::array<std::uint64_t, 2>;
constexpr std::size_t header_offset = base::envelope::size + sizeof(header_lead);

std::uint64_t size_of(const segment& part) {
  return part.count * sizeof(record) + part.state_bytes;
}

/// One block of bytes, although large arrays are attachments in a packet.
buffer flatten(const resident& element) {
  wire::writer state;
  element.state.use->write(state, element.state.value.get());
  wire::writer out;
  out.put(std::uint64_t{state.attachments().size()});
  for (const buffer& attached : state.attachments()) {
    out.put(std::uint64_t{attached.size()});
    out.write(attached.data(), attached.size());
  }
  out.write(state.bytes().data(), state.bytes().size());
  return out.take().body;
}

std::shared_ptr<void> unflatten(const purpose& state, std::span<const std::byte> bytes) {
  wire::reader flat{bytes};
  std::vector<buffer> attachments;
  for (auto left = flat.get<std::uint64_t>(); left > 0; --left)
    attachments.push_back(buffer::copy_of(flat.take(flat.get<std::uint64_t>())));
  wire::reader in{flat.take(flat.remaining()), attachments};
  std::shared_ptr<void> value = state.read(in);
  if (in.remaining() > 0)
    throw error{"it has more fields"};
  return value;
}

/// States are serialized twice, first for their sizes, so that no copy of them all is needed.
class saver {
 public:
  saver(array& whole, std::string path)
      : whole_{whole}, here_{cluster::local_rank::of(whole.host)}, path_{std::move(path)} {
    for (lane_store& store : whole.stores) {
      locks_.emplace_back(store.mutex);
      for (const auto& [number, element] : store.elements)
        elements_.push_back(&element);
    }
    std::ranges::sort(elements_, {}, &resident::number);
  }

  void save() {
    const bool is_first = whole_.host.rank() == 0;
    require_no_open_reduction();
    std::string shared;
    step([&] {
      shared = is_first ? file_.emplace(path_).share() : "";
      if (is_first && shared.empty())
        base::refuse({path_}, "it must be a regular file");
      make_table();
    });
    shared = here_.broadcast(shared);
    const auto segments = here_.all_reduce(std::map<int, segment>{{whole_.host.rank(), own_}},
                                           [](auto& into, auto& other) { into.merge(other); });
    const array_shape& shape = whole_.where.shape;
    file_header header{cluster::readable_name(*whole_.type.name), {shape.x, shape.y, shape.z}, {}};
    std::uint64_t offset = 0;
    for (const auto& [rank, part] : segments) {
      header.segments.push_back(part);
      offset += rank < whole_.host.rank() ? size_of(part) : 0;
    }
    wire::writer start;
    wire::write(start, header);
    base::file_scraps scraps;
    step([&] {
      if (is_first)
        write_header(start.bytes());
      else
        file_ = atomic_file::join(path_, shared);
      if (!file_)
        base::refuse({path_}, "the ranks do not all see its folder");
      scraps = write_segment(header_offset + start.bytes().size() + offset);
      file_->sync();
    });
    scraps = here_.all_reduce(scraps, [](auto& into, auto& other) { into.merge(other); });
    step([&] {
      if (!is_first)
        return;
      base::write_scraps(*file_, scraps);
      file_->commit();
    });
  }

 private:
  void step(const std::function<void()>& work) {
    whole_.host.agree([&] {
      try {
        here_.call_aside(work);
      } catch (...) {
        failure cause = failure::current();
        cause.message += fmt::format(" (saving array '{}')", whole_.where.name);
        cause.raise();
      }
    });
  }

  void require_no_open_reduction() {
    std::pair<std::uint64_t, std::uint64_t> range{~std::uint64_t{0}, 0};
    const auto widen = [](auto& into, const auto& other) {
      into = {std::min(into.first, other.first), std::max(into.second, other.second)};
    };
    for (const resident* element : elements_)
      widen(range, std::pair{element->contributions, element->contributions});
    if (const auto [least, most] = here_.all_reduce(range, widen); least != most) {
      base::fail(
          "array '{}' cannot be saved while some elements have yet to contribute to a reduction",
          whole_.where.name);
    }
  }

  void make_table() {
    for (const resident* element : elements_) {
      const buffer bytes = flatten(*element);
      table_.push_back({element->number, bytes.size(), base::checksum(bytes)});
      own_.state_bytes += bytes.size();
    }
    own_.count = table_.size();
    own_.lowest = table_.empty() ? 0 : table_.front().number;
    own_.highest = table_.empty() ? 0 : table_.back().number;
    own_.table_checksum = base::checksum(std::as_bytes(std::span{table_}));
  }

  void write_header(std::span<const std::byte> header) {
    wire::writer out;
    out.write(array_file.bytes().data(), base::envelope::size);
    out.put(header_lead{header.size(), base::checksum(header)});
    out.write(header.data(), header.size());
    file_.value().write_at(0, out.bytes());
  }

  base::file_scraps write_segment(std::uint64_t offset) {
    base::shared_part part{file_.value(), offset, whole_.host.rank() == 0};
    wire::writer block;
    const auto flush = [&] { part.append(block.take().body); };
    block.write(table_.data(), table_.size() * sizeof(record));
    for (std::size_t at = 0; at < table_.size(); ++at) {
      const buffer bytes = flatten(*elements_[at]);
      if (base::checksum(bytes) != table_[at].checksum)
        throw error{"a state gives different bytes each time that it is serialized"};
      block.write(bytes.data(), bytes.size());
      if (block.bytes().size() >= block_size)
        flush();
    }
    flush();
    return std::move(part).finish();
  }

  array& whole_;
  cluster::local_rank& here_;
  std::string path_;
  std::vector<std::unique_lock<std::mutex>> locks_;  // A timer may wake an element.
  std::vector<const resident*> elements_;
  std::vector<record> table_;
  segment own_;
  std::optional<atomic_file> file_;
};

class loader {
 public:
  loader(array& whole, const std::string& path)
      : whole_{whole},
        path_{path},
        file_{base::open_for_reading(path)},
        size_{base::file_size(file_.get(), path)},
        own_{whole.where.at_home_on(whole.host.rank())} {}

  void load() {
    array_file.check(base::read_string(file_.get(), base::envelope::size, path_), {path_});
    const auto [length, checksum] =
        wire::reader{read(base::envelope::size, sizeof(header_lead))}.get<header_lead>();
    const buffer bytes = read_checked(header_offset, length, checksum);
    wire::reader in{bytes};
    file_header header;
    wire::read(in, header);
    const array_shape shape{header.extent.x, header.extent.y, header.extent.z};
    if (const std::string own = cluster::readable_name(*whole_.type.name); header.type != own)
      base::refuse({path_}, "its elements are of type {}, not {}", header.type, own);
    if (shape != whole_.where.shape)
      base::refuse({path_}, "its shape is {}, not {}", describe(shape),
                   describe(whole_.where.shape));
    std::uint64_t offset = header_offset + length;
    for (const segment& part : header.segments) {
      if (!own_.empty() && part.lowest <= own_.back() && part.highest >= own_.front())
        load_segment(part, offset);
      offset += size_of(part);
    }
    if (offset != size_ || loaded_ != own_.size())
      refuse_damage();
  }

 private:
  [[noreturn]] void refuse_damage() const { base::refuse({path_}, "it is cut short or damaged"); }

  /// Neighbours in the file share a read.
  buffer read(std::uint64_t offset, std::uint64_t length) {
    if (offset > size_ || length > size_ - offset)
      refuse_damage();
    if (offset < block_offset_ || offset + length > block_offset_ + block_.size()) {
      block_ = buffer{std::clamp<std::uint64_t>(64 << 10, length, size_ - offset)};
      block_offset_ = offset;
      if (base::read_at(file_.get(), offset, block_, path_) != block_.size())
        refuse_damage();
    }
    return block_.slice(offset - block_offset_, length);
  }

  buffer read_checked(std::uint64_t offset, std::uint64_t length, std::uint64_t checksum) {
    buffer bytes = read(offset, length);
    if (base::checksum(bytes) != checksum)
      refuse_damage();
    return bytes;
  }

  void load_segment(const segment& part, std::uint64_t offset) {
    const buffer table = read_checked(offset, part.count * sizeof(record), part.table_checksum);
    offset += table.size();
    for (wire::reader records{table}; records.remaining() > 0;) {
      const auto each = records.get<record>();
      if (std::ranges::binary_search(own_, each.number))
        add(each.number, read_checked(offset, each.size, each.checksum));
      offset += each.size;
    }
  }

  void add(std::uint64_t number, const buffer& bytes) {
    try {
      whole_.add(number, unflatten(*whole_.type.state, bytes));
      ++loaded_;
    } catch (const std::exception& problem) {
      base::refuse({path_}, "element {} was saved by another version of its type: {}",
                   whole_.where.describe(whole_.where.index_of(number)), problem.what());
    }
  }

  array& whole_;
  const std::string& path_;
  base::descriptor file_;
  std::uint64_t size_;
  std::vector<std::uint64_t> own_;
  std::size_t loaded_ = 0;
  buffer block_;
  std::uint64_t block_offset_ = 0;
};

}  // namespace

void write_file(array& whole, const std::string& path) {
  saver{whole, path}.save();
}

void read_file(array& whole, const std::string& path) {
  try {
    loader{whole, path}.load();
  } catch (...) {
    failure cause = failure::current();
    cause.message += fmt::format(" (loading array '{}')", whole.where.name);
    cause.raise();
  }
}

}  // namespace troupe::arrays
