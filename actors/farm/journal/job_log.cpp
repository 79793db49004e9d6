#include "actors/farm/journal/job_log.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/formats/csv/cells.hpp"

namespace troupe::farm {

namespace {

constexpr std::string_view header =
    "number,name,host,rank,start,seconds,attempts,status,code,command\n";

std::string_view status_of(const outcome& how) {
  switch (how.why) {
    case outcome::cause::exited:
      return how.succeeded() ? "succeeded" : "failed";
    case outcome::cause::signalled:
      return "killed";
    case outcome::cause::timed_out:
      return "timed out";
    case outcome::cause::not_started:
      return "not started";
    default:
      return "given up";
  }
}

}  // namespace

job_log::job_log(std::string path, bool resume)
    : path_{std::move(path)},
      file_{open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | (resume ? 0 : O_TRUNC),
                 0666)} {
  if (!file_)
    throw input_error{base::describe_errno(path_, "open")};
  const std::uint64_t size = base::file_size(file_.get(), path_);
  if (size == 0) {
    write(std::string{header});
    return;
  }
  if (base::read_string(file_.get(), header.size(), path_) != header)
    throw input_error{{path_}, "is no job log, so a resumed farm cannot add to it"};
  std::byte last{};
  base::read_at(file_.get(), size - 1, {&last, 1}, path_);
  if (last != std::byte{'\n'})
    write("\n");
}

void job_log::add(std::size_t position, const command& ran, const outcome& how,
                  const attempt_facts& last, const std::string& host) const {
  const bool has_code = how.why == outcome::cause::exited || how.why == outcome::cause::signalled;
  write(fmt::format("{},{},{},{},{:.3f},{:.3f},{},{},{},{}\n", position + 1,
                    formats::as_csv_cell(ran.name), formats::as_csv_cell(host), last.rank,
                    last.start, last.seconds, last.number, status_of(how),
                    has_code ? std::to_string(how.code) : "", formats::as_csv_cell(ran.run)));
}

void job_log::add_unstarted(std::size_t position, const command& left,
                            std::string_view status) const {
  write(fmt::format("{},{},,,,,,{},,{}\n", position + 1, formats::as_csv_cell(left.name), status,
                    formats::as_csv_cell(left.run)));
}

void job_log::write(const std::string& text) const {
  base::write_fully(file_.get(), std::as_bytes(std::span{text}), path_);
}

}  // namespace troupe::farm
