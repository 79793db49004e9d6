#include "actors/learn/actors/parsed_data.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "actors/learn/actors/parameters.hpp"
#include "actors/learn/model/model_table.hpp"
#include "actors/learn/training/score_keeper.hpp"

namespace troupe::learn {

namespace {

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20;

bool has_label(const example_batch& batch) {
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (batch[i].header.labelled())
      return true;
  }
  return false;
}

}  // namespace

parsed_data::batches parsed_data::for_model(const model_settings& chosen,
                                            const formats::feature_selection& selection,
                                            const std::atomic<bool>& cancelled) {
  const formats::parse_settings parsing = parser_settings(given_, chosen);
  const std::lock_guard lock{mutex_};
  formats::table_expectations tables = expectations_of(chosen, true);
  tables.selection = selection;
  const auto found = std::ranges::find_if(copies_, [&](const copy& each) {
    return each.parsing == parsing && each.selection == selection;
  });
  if (found == copies_.end())
    copies_.push_front(parse(parsing, tables, cancelled));
  else
    copies_.splice(copies_.begin(), copies_, found);
  return copies_.front().examples;
}

std::vector<std::string> parsed_data::warnings() {
  const std::lock_guard lock{warnings_mutex_};
  return warnings_;
}

parsed_data::copy parsed_data::parse(const formats::parse_settings& parsing,
                                     const formats::table_expectations& tables,
                                     const std::atomic<bool>& cancelled) {
  formats::input_options options = options_from(given_);
  options.model = tables;
  formats::input_files input{std::move(options)};
  input_log log{input.files().front().path, true};
  std::vector<example_batch> kept;
  std::unique_ptr<formats::block_file> shared;
  std::vector<std::string> said;
  std::uint64_t bytes = 0;
  bool fits = true;
  bool labelled = false;
  while (!input.finished()) {
    if (cancelled)
      throw error{"the job was cancelled"};
    const std::optional<formats::block_order> order = input.next(std::chrono::milliseconds{100});
    if (!order)
      continue;
    const formats::input_file& file = input.files()[order->file];
    if (file.shared && order->index == 0)
      shared = std::make_unique<formats::block_file>(file.path);
    example_batch batch = formats::parse_block(*order, file, shared.get(), parsing);
    std::ranges::move(log.add(batch.notes), std::back_inserter(said));
    labelled = labelled || has_label(batch);
    // What does not fit is still parsed, so that the refusal can name the amount.
    fits = make_room(bytes += batch.bytes());
    if (fits)
      kept.push_back(std::move(batch));
    else
      kept.clear();
  }
  input.check_unchanged();
  if (!labelled)
    throw log.no_label_error();
  if (!fits) {
    given_.refuse("memory", fmt::format("the parsed examples need {} MiB on each rank, but "
                                        "'memory' is {}; raise it, or tune on a sample",
                                        (bytes + mebibyte - 1) / mebibyte,
                                        given_.get<std::uint64_t>("memory")));
  }
  if (log.skipped() > 0)
    said.push_back(log.skipped_warning());
  const std::lock_guard lock{warnings_mutex_};
  for (std::string& line : said) {
    if (std::ranges::count(warnings_, line) == 0)
      warnings_.push_back(std::move(line));
  }
  return {parsing, tables.selection,
          std::make_shared<const std::vector<example_batch>>(std::move(kept)), bytes};
}

bool parsed_data::make_room(std::uint64_t bytes) {
  const std::uint64_t limit = given_.get<std::uint64_t>("memory") * mebibyte;
  auto each = copies_.begin();
  for (std::uint64_t total = bytes; each != copies_.end() && total + each->bytes <= limit; ++each)
    total += each->bytes;
  copies_.erase(each, copies_.end());
  return bytes <= limit;
}

}  // namespace troupe::learn
