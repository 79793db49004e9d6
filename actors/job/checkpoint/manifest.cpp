#include "actors/job/checkpoint/manifest.hpp"

#include <troupe/wire.hpp>

#include "base/files/envelope.hpp"

namespace troupe::jobs {

namespace {

constexpr base::envelope manifest_format{"TROUPECK", 1, "checkpoint",
                                         "this is not a checkpoint of Troupe"};

}  // namespace

std::vector<std::byte> manifest::encode() const {
  wire::writer out;
  out.write(manifest_format.bytes().data(), manifest_format.size);
  wire::write(out, *this);
  out.put(base::checksum(out.bytes()));
  return {out.bytes().begin(), out.bytes().end()};
}

manifest manifest::decode(std::span<const std::byte> bytes, const std::string& path) {
  constexpr std::size_t checksum_size = sizeof(std::uint64_t);
  if (bytes.size() < manifest_format.size + checksum_size)
    throw input_error{{path}, "the checkpoint is cut short"};
  const auto covered = bytes.first(bytes.size() - checksum_size);
  manifest_format.check({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, {path});
  wire::reader in{covered.subspan(manifest_format.size)};
  if (wire::reader{bytes.last(checksum_size)}.get<std::uint64_t>() != base::checksum(covered))
    throw input_error{{path}, "the checkpoint is damaged: its checksum is wrong"};
  manifest read;
  try {
    wire::read(in, read);
  } catch (const std::exception&) {
    throw input_error{{path}, "the checkpoint is damaged: its index cannot be read"};
  }
  return read;
}

}  // namespace troupe::jobs
