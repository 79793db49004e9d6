#include "base/formats/vw/batch_builder.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/core/messages.hpp"
#include "base/formats/vw/feature_scanner.hpp"

namespace troupe::formats {

namespace {

using base::quote;

constexpr std::uint32_t ngram_multiplier = 27942141;
constexpr std::size_t most_features_in_line = std::size_t{8} << 20;

/// The most features that a line can have without passing the limit on products, in any groups.
std::uint32_t few_features(const parse_settings& settings) {
  std::size_t longest = 0;
  for (const std::string& term : settings.interactions)
    longest = std::max(longest, term.size());
  if (longest == 0)
    return std::numeric_limits<std::uint32_t>::max();
  const double each = static_cast<double>(settings.most_products) /
                      static_cast<double>(settings.interactions.size());
  return static_cast<std::uint32_t>(std::pow(each, 1 / static_cast<double>(longest)));
}

}  // namespace

void batch_builder::begin_batch(std::size_t text_size, const parse_settings& settings) {
  settings_ = &settings;
  notes_ = {.text_bytes = static_cast<std::uint32_t>(text_size)};
  features_ = 0;
  records_.clear();
  segments_.clear();
  tags_.clear();
  names_.clear();
  // A feature takes at least two bytes of text, and so does the line of a constant.
  text_features_ = text_size / 2 + 2 + feature_scanner::capacity;
  reserve(text_features_);
  choose_groups();
  few_features_ = few_features(settings);
}

void batch_builder::choose_groups() {
  const bool keeping = !settings_->keep.empty();
  ignored_.reset();
  for (const char group : keeping ? settings_->keep : settings_->ignore)
    ignored_[static_cast<unsigned char>(group)] = true;
  if (keeping)
    ignored_.flip();
  if (settings_->ngram != planned_ngram_ || settings_->skips != planned_skips_) {
    ngrams_ = {settings_->ngram, settings_->skips};
    planned_ngram_ = settings_->ngram;
    planned_skips_ = settings_->skips;
  }
  always_rearrange_ = ignored_.any() || !settings_->ngram.empty();
}

example_batch batch_builder::finish_batch(std::uint64_t block) {
  example_batch batch{records_, segments_, {ids_.data(), values_.data(), features_}, tags_};
  batch.block = block;
  batch.notes = std::move(notes_);
  if (!names_.empty())
    batch.names = shared_array<char>::copy_of(names_);
  return batch;
}

void batch_builder::reserve(std::size_t count) {
  const std::size_t needed = features_ + count;
  if (needed <= ids_.size())
    return;
  shared_array<std::uint32_t> ids{needed + needed / 4};
  shared_array<float> values{ids.size()};
  std::copy_n(ids_.data(), features_, ids.data());
  std::copy_n(values_.data(), features_, values.data());
  ids_ = ids;
  values_ = values;
}

void batch_builder::name_feature(std::string_view space, std::string_view name,
                                 std::string_view text) {
  std::string whole{space};
  if (!space.empty())
    whole += '^';
  const std::size_t own_start = whole.size();
  whole += name;
  if (!text.empty())
    whole.append("^").append(text);
  line_names_.push_back({std::move(whole), own_start, own_start + name.size()});
}

void batch_builder::set_label(float label, std::string_view word) {
  const char* const at = word.data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
  if (const unsigned classes = settings_->classes; classes > 0) {
    if (label < 1 || double{label} > classes || label != std::floor(label))
      refuse(at, "the label {} is not a class from 1 to {}", quote(word), classes);
  } else if (std::abs(label) > largest_value) {
    refuse(at, "the label {} or its square is not finite", quote(word));
  } else if (settings_->signed_labels && std::abs(label) > 1) {
    refuse(at, "the label {} is not -1, 0 or 1, as two classes need", quote(word));
  }
  header_.label = label;
}

void batch_builder::set_named_label(std::string_view name, const char* at) {
  const std::vector<std::string>& names = settings_->labels;
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    refuse(at, "the label {} is not in named_labels{}", quote(name), base::suggest(name, names));
  header_.label = static_cast<float>(found - names.begin() + 1);
}

void batch_builder::finish_example(const char* line) {
  if (rearrange_)
    rearrange(line);
  if (features_ - first_feature_ > few_features_)
    check_products(line);
  const auto exceeds_cubic = [](const std::string& term) { return term.size() > 3; };
  if (has_large_value_ || std::ranges::any_of(settings_->interactions, exceeds_cubic))
    check_interactions(line);
  if (settings_->constant) {
    ids_[features_] = constant_id;
    values_[features_++] = 1;
  }
  if (settings_->keep_names) {
    for (const feature_name& name : line_names_)
      names_.append(name.whole) += '\n';
    if (settings_->constant)
      names_ += "Constant\n";
  }
  if (settings_->signed_labels && header_.label == 0) {
    header_.label = -1;
    note_line(notes_.zero_label_line);
  }
  if (!settings_->class_weights.empty() && header_.labelled()) {
    if (const auto found = settings_->class_weights.find(header_.label);
        found != settings_->class_weights.end())
      header_.importance *= found->second;
  }
  if (!tag_.empty()) {
    if (!header_.labelled() && to_number(tag_))
      note_line(notes_.numeric_tag_line);
    tags_ += tag_;
  }
  header_.features_end = features_;
  header_.segments_end = static_cast<std::uint32_t>(segments_.size());
  header_.tag_end = static_cast<std::uint32_t>(tags_.size());
  records_.push_back(header_);
}

void batch_builder::drop_example(std::uint32_t line, std::size_t column, std::string cause) {
  features_ = first_feature_;
  segments_.resize(first_segment_);
  if (notes_.bad_line == 0) {
    notes_.bad_line = line;
    notes_.bad_column = static_cast<std::uint32_t>(column);
    notes_.bad_cause = std::move(cause);
  }
}

void batch_builder::note_line(std::uint32_t& first) const {
  if (first == 0)
    first = notes_.lines;
}

/// Joins the segments of each group in order of first appearance, with its n-grams after them.
void batch_builder::rearrange(const char* line) {
  written_ids_.assign(ids_.data() + first_feature_, ids_.data() + features_);
  written_values_.assign(values_.data() + first_feature_, values_.data() + features_);
  written_segments_.assign(segments_.data() + first_segment_, segments_.data() + segments_.size());
  written_names_.clear();
  written_names_.swap(line_names_);
  features_ = first_feature_;
  segments_.resize(first_segment_);
  std::bitset<256> done = ignored_;
  for (const segment& leader : written_segments_) {
    if (done[leader.group])
      continue;
    done[leader.group] = true;
    const std::uint32_t first = features_;
    for (const segment& piece : written_segments_) {
      if (piece.group != leader.group)
        continue;
      std::copy_n(&written_ids_[piece.first], piece.size, &ids_[features_]);
      std::copy_n(&written_values_[piece.first], piece.size, &values_[features_]);
      features_ += piece.size;
      if (settings_->keep_names)
        std::copy_n(&written_names_[piece.first], piece.size, std::back_inserter(line_names_));
    }
    add_ngrams(leader.group, first, line);
    add_segment(leader.group, first);
  }
}

void batch_builder::add_ngrams(std::uint32_t group, std::uint32_t first, const char* line) {
  const std::uint32_t end = features_;
  for (const ngram_plan::shape& shape : ngrams_.shapes_of(group)) {
    if (shape.back() >= end - first)
      continue;
    const std::uint32_t count = end - first - shape.back();
    if (features_ - first_feature_ + count > most_features_in_line)
      refuse(line, "with its n-grams the line has more than {} features", most_features_in_line);
    // The rest of the block is written without a test for room.
    reserve(count + text_features_);
    std::uint32_t* const grams = &ids_[features_];
    std::copy_n(&ids_[first], count, grams);
    for (const std::uint32_t distance : shape) {
      const std::uint32_t* const others = &ids_[first + distance];
      for (std::uint32_t i = 0; i < count; ++i)
        grams[i] = grams[i] * ngram_multiplier + others[i];
    }
    std::fill_n(&values_[features_], count, 1.0F);
    features_ += count;
    for (std::uint32_t i = 0; settings_->keep_names && i < count; ++i) {
      const std::size_t start = first - first_feature_ + i;
      std::string whole = line_names_[start].whole.substr(0, line_names_[start].own_end);
      for (const std::uint32_t distance : shape) {
        const feature_name& other = line_names_[start + distance];
        whole.append("^").append(other.whole, other.own_start, other.own_end - other.own_start);
      }
      line_names_.push_back({.whole = std::move(whole)});
    }
  }
}

/// A group that a term names k times gives each choice of k of its features once. A wildcard counts
/// as a group of all features.
void batch_builder::check_products(const char* line) const {
  std::array<double, 256> sizes{};
  for (const segment& part : std::span{segments_}.subspan(first_segment_))
    sizes[part.group] += part.size;
  sizes[any_group] = features_ - first_feature_;
  double total = 0;
  for (const std::string& term : settings_->interactions) {
    double products = 1;
    for (auto group = term.begin(); group != term.end(); ++group) {
      const auto before = static_cast<double>(std::count(term.begin(), group, *group));
      products *= (sizes[static_cast<unsigned char>(*group)] + before) / (before + 1);
    }
    if (total += products; total > static_cast<double>(settings_->most_products)) {
      refuse(
          line,
          "with the interaction {} the line has {:.3g} products of features, but the limit is {}",
          quote(term), total, settings_->most_products);
    }
  }
}

void batch_builder::check_interactions(const char* line) const {
  for (const std::string& term : settings_->interactions) {
    double product = 1;
    for (const char group : term)
      product *= largest_in(group);
    if (product >= largest_value)
      refuse(line, "the interaction {} gives a value whose square is not finite", quote(term));
  }
}

float batch_builder::largest_in(char group) const {
  float largest = 0;
  for (const segment& part : std::span{segments_}.subspan(first_segment_)) {
    if (group != any_group && part.group != static_cast<unsigned char>(group))
      continue;
    for (const float value : std::span{&values_[first_feature_ + part.first], part.size})
      largest = std::max(largest, std::abs(value));
  }
  return largest;
}

}  // namespace troupe::formats
