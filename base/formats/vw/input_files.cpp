#include "base/formats/vw/input_files.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"

namespace troupe::formats {

namespace {

/// The size and time of a regular file. Both are -1 if it is gone.
std::pair<std::uint64_t, std::int64_t> stamp_of(const std::string& path) {
  std::error_code gone;
  const std::uint64_t size = std::filesystem::file_size(path, gone);
  const auto time = std::filesystem::last_write_time(path, gone);
  return {size, gone ? -1 : time.time_since_epoch().count()};
}

input_file inspect(const std::string& path, const input_options& options) {
  input_file file{path, is_stream(path), options.tables.value_or(has_table_extension(path))};
  file.undecided = !file.table && !options.tables && options.model.known;
  if (file.stream)
    return file;
  std::string start(bytes_to_judge_by, '\0');
  start.resize(base::read_fully(base::open_for_reading(path).get(),
                                std::as_writable_bytes(std::span{start}), path));
  file.shared = !file.table && !file.undecided && options.encoding.empty() &&
                !is_encoded(std::string_view{start}.substr(0, byte_source::magic_size));
  file.weighted_labels = file.shared && has_weighted_labels(start);
  std::tie(file.size, file.modified) = stamp_of(path);
  return file;
}

std::vector<input_file> inspect_all(const input_options& options) {
  std::vector<input_file> files;
  files.reserve(options.paths.size());
  for (const std::string& path : options.paths)
    files.push_back(inspect(path, options));
  return files;
}

}  // namespace

std::string format_extension(const std::string& path) {
  std::string lower = path;
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  std::filesystem::path name = lower;
  if (name.extension() == ".gz" || name.extension() == ".zst")
    name = name.stem();
  return name.extension();
}

bool has_table_extension(const std::string& path) {
  const std::string extension = format_extension(path);
  return extension == ".csv" || extension == ".tsv";
}

example_batch parse_block(const block_order& order, const input_file& file,
                          const block_file* shared, const parse_settings& settings) {
  const text_block block = order.text ? *order.text : shared->read(order.index);
  example_batch batch = order.layout ? parse_table(block, *order.layout, settings)
                                     : parse_examples(block, settings, order.weighted_labels);
  batch.notes.file = display_name(file.path);
  batch.notes.starts_file = order.index == 0;
  batch.notes.table = order.table;
  return batch;
}

input_files::input_files(input_options options)
    : options_{std::move(options)},
      files_{inspect_all(options_)},
      binder_{options_.columns, options_.model, std::ranges::all_of(files_, &input_file::table)} {}

void input_files::start_at(input_position position) {
  if (position.files > files_.size()) {
    base::refuse({}, "the checkpoint is damaged: it goes on in file {} of {}", position.files,
                 files_.size());
  }
  current_ = std::max<std::size_t>(position.files, 1) - 1;
  first_index_ = position.blocks;
}

std::optional<block_order> input_files::next(std::chrono::milliseconds patience) {
  const input_file& file = files_[current_];
  block_order order{current_, index_};
  if (file.shared) {
    weighted_labels_ = file.weighted_labels;
  } else {
    if (!table_ && !lines_ && !open_stream(file, patience))
      return std::nullopt;
    order.text = table_ ? table_->next(patience) : lines_->next(patience);
    if (!order.text && index_ == 0 && file_finished())
      order.text = text_block::copy_of(0, "");
    if (order.text && table_)
      describe_table(*table_, *order.text, order);
    else if (order.text && judged_)
      judge_labels(file, order.text->text());
  }
  order.weighted_labels = weighted_labels_;
  const bool found = file.shared || order.text;
  index_ += found ? 1 : 0;
  const bool wanted = found && order.index >= first_index_;
  if (file_finished()) {
    if (index_ < first_index_)
      throw input_error{{file.path}, "the checkpoint is damaged: it goes on after the file's end"};
    ++current_;
    index_ = first_index_ = 0;
    lines_.reset();
    table_.reset();
  }
  return wanted ? std::optional{std::move(order)} : std::nullopt;
}

bool input_files::file_finished() const {
  if (table_)
    return table_->finished();
  return lines_ ? lines_->finished() : index_ * options_.block_size >= files_[current_].size;
}

bool input_files::open_stream(const input_file& file, std::chrono::milliseconds patience) {
  if (!undecided_)
    undecided_.emplace(file.path, options_.encoding);
  bool table = file.table;
  if (file.undecided) {
    const auto line = undecided_->peek_line(std::chrono::steady_clock::now() + patience);
    if (!line)
      return false;
    table = parse_examples(text_block::copy_of(0, *line), {}, has_weighted_labels(*line))
                .notes.bad_line > 0;
  }
  judged_.reset();
  if (table) {
    table_.emplace(std::move(*undecided_), binder_.with_header(options_.csv), options_.block_size,
                   default_block_size);
  } else if (options_.eager && file.stream) {
    weighted_labels_ = false;
    judged_.emplace();
    lines_.emplace(std::move(*undecided_), options_.block_size, true);
  } else {
    const auto start =
        undecided_->peek(bytes_to_judge_by, std::chrono::steady_clock::now() + patience);
    if (!start)
      return false;
    weighted_labels_ = has_weighted_labels(*start);
    lines_.emplace(std::move(*undecided_), options_.block_size);
  }
  undecided_.reset();
  return true;
}

/// Lines that have been answered cannot be read again, so it is an error if later ones show that
/// they may have meant something else.
void input_files::judge_labels(const input_file& file, std::string_view text) {
  std::string start = std::exchange(judged_, std::nullopt).value_or("");
  const bool was_open_to_doubt = start.find(':') != std::string::npos;
  start += text.substr(0, bytes_to_judge_by);
  weighted_labels_ = has_weighted_labels(start);
  if (weighted_labels_ && was_open_to_doubt) {
    throw input_error{{display_name(file.path)},
                      "its lines start with LABEL:IMPORTANCE, which the first ones did not show; "
                      "give the first label a sign, as in +1:2"};
  }
  if (!weighted_labels_ && start.size() < bytes_to_judge_by)
    judged_ = std::move(start);
}

void input_files::describe_table(const csv_stream& table, const text_block& block,
                                 block_order& order) {
  std::string_view rows = block.text();
  if (index_ == 0) {
    rows.remove_prefix(table.dialect().data_start);
    binder_.open(display_name(files_[current_].path), table.dialect(), rows);
  }
  if (index_ < first_index_)
    return;
  binder_.find_labels(rows);
  order.layout = binder_.layout();
  order.table = binder_.take_news();
  order.table.ends_file = table.finished();
}

void input_files::check_unchanged() const {
  for (const input_file& file : files_) {
    if (!file.stream && stamp_of(file.path) != std::pair{file.size, file.modified})
      throw input_error{{file.path},
                        "the file changed during the run; with -c it is read only once"};
  }
}

}  // namespace troupe::formats
