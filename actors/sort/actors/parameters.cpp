#include "actors/sort/actors/parameters.hpp"

#include <fstream>
#include <utility>

#include <fmt/format.h>

#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/table_parameters.hpp"
#include "actors/sort/algorithm/dataset.hpp"
#include "actors/sort/algorithm/memory.hpp"
#include "actors/sort/datasets/array_file.hpp"
#include "base/formats/bytes/byte_source.hpp"
#include "base/formats/npy/npy.hpp"
#include "base/formats/vw/input_files.hpp"

namespace troupe::sort {

namespace {

using enum parameter::type;

std::vector<parameter> with_shared_parameters(std::vector<parameter> own) {
  own.insert(own.begin(), {"input", input_path, "An .npy, raw, CSV or TSV file, or -"});
  own.insert(
      own.end(),
      {{"indices", output_path, "Write where each item was in the input, from 0, as int64"},
       {.name = "by",
        .help = "The name or number of a table's column; later ones break ties",
        .list = true},
       {.name = "format",
        .help = "The input's format; by default, what its name, its start or 'dtype' shows",
        .choices = {"npy", "raw", "csv"}},
       {.name = "dtype", .help = "The type of raw, little-endian input", .choices = dtype_names()},
       {.name = "row_length",
        .holds = integer,
        .help = "Take raw input as rows of this many items",
        .least = 1},
       {.name = "memory", .help = "The most memory for the data on each rank, such as 8G"}});
  for (parameter& each : jobs::dialect_parameters())
    own.push_back(std::move(each));
  own.push_back(jobs::encoding_parameter());
  return own;
}

/// The format that the parameters settle, or an empty string if it is up to the file.
std::string stated_format(const settings& given) {
  if (given.has("format"))
    return given.get<std::string>("format");
  if (given.has("dtype"))
    return "raw";
  const auto path = given.get<std::string>("input");
  return path.ends_with(".npy") || path.ends_with(".npz") ? "npy" : "";
}

bool starts_as_npy(const std::string& path) {
  std::string start(formats::npy_magic.size(), '\0');
  std::ifstream{path}.read(start.data(), std::ssize(start));
  return start == formats::npy_magic;
}

/// An empty `format` stands for the port `items`.
void refuse_ineffective(const settings& given, std::string_view format) {
  const auto only_for = [&](const std::string& name, bool applies, std::string_view inputs) {
    if (given.given(name) && !applies) {
      given.refuse(name, fmt::format("'{}' is for {}, but the input is {}", name, inputs,
                                     format.empty() ? "the port 'items'" : format));
    }
  };
  for (const char* name : {"indices", "format"})
    only_for(name, !format.empty(), "files");
  for (const char* name : {"dtype", "row_length"})
    only_for(name, format == "raw", "raw files");
  for (const char* name : {"by", "encoding"})
    only_for(name, format == "csv", "tables");
  for (const parameter& each : jobs::dialect_parameters())
    only_for(each.name, format == "csv", "tables");
  if ((format == "npy" || format == "raw") && !given.has("k") && names_text_output(given))
    given.refuse(
        "output",
        "a sorted array is written in its own format, not as the text that this name suggests");
}

}  // namespace

std::vector<parameter> sort_parameters() {
  return with_shared_parameters({
      {.name = "output",
       .holds = output_path,
       .help = "Write the sorted data here, in the input's format, or to -",
       .flags = {"-o"}},
      {"descending", boolean, "Put the largest first", false},
      {.name = "temp_dir",
       .holds = input_path,
       .help = "Keep data that does not fit in memory here, and not in TMPDIR or /var/tmp",
       .free_on_resume = true},
      {.name = "min_share",
       .holds = integer,
       .help = "Beyond 8 ranks, use only as many as get this many items each",
       .fallback = 65536,
       .least = 1,
       .free_on_resume = true},
  });
}

std::vector<parameter> topk_parameters() {
  return with_shared_parameters({
      {.name = "k",
       .holds = integer,
       .help = "How many items to keep, of each row of an array",
       .required = true,
       .flags = {"-k"}},
      {.name = "output",
       .holds = output_path,
       .help = "Write the winners here, in the input's format, or as text if the name ends in "
               ".csv, .tsv or .txt",
       .flags = {"-o"}},
      {"smallest", boolean, "Keep the smallest instead of the largest", false},
  });
}

void check_parameters(const settings& given) {
  if (given.has("memory") && !base::parse_bytes(given.get<std::string>("memory")))
    given.refuse("memory", "'memory' takes a number and a unit, such as 512M or 1.5G");
  if (!given.has("input")) {
    if (given.has("k") && given.get<std::int64_t>("k") < 0)
      given.refuse("k",
                   fmt::format("k is {}, but it cannot be negative", given.get<std::int64_t>("k")));
    refuse_ineffective(given, "");
  }
  if (given.has("input") == given.connected("in.items"))
    given.refuse("input", "the actor needs either an 'input' file or 'in.items', and not both");
  if (!given.has("input"))
    return;
  if (given.connected("job.checkpoint"))
    given.refuse("input", "sorting a file takes no checkpoints; only a stream of items does");
  if (!given.has("k") && !given.has("output") && !given.has("indices"))
    given.refuse("output", "a sort needs an 'output' (-o FILE, or -o - for standard output)");
  const std::string format = stated_format(given);
  if (format == "raw" && !given.has("dtype"))
    given.refuse("format", "raw input needs a 'dtype', such as float32");
  if (!format.empty() || given.has("row_length"))
    refuse_ineffective(given, format.empty() ? "without a 'dtype'" : format);
}

bool names_text_output(const settings& given) {
  const std::string output = jobs::text_or_empty(given, "output");
  return formats::has_table_extension(output) || formats::format_extension(output) == ".txt";
}

void check_k(const assignment& work, std::uint64_t items) {
  if (!work.k)
    return;
  const auto k = work.parameters.get<std::int64_t>("k");
  if (k < 0 || std::cmp_greater(k, items)) {
    work.parameters.refuse(
        "k", fmt::format("k is {}, but it must be from 0 to the number of items, {}", k, items));
  }
}

std::unique_ptr<dataset> open_input(const assignment& work) {
  std::string format = stated_format(work.parameters);
  if (format.empty())
    format = !formats::is_stream(work.input) && starts_as_npy(work.input) ? "npy" : "csv";
  refuse_ineffective(work.parameters, format);
  return format == "csv" ? open_csv(work) : open_array(work, format == "raw");
}

}  // namespace troupe::sort
