#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <troupe/kind.hpp>

#include "actors/learn/model/settings.hpp"
#include "base/formats/vw/input_files.hpp"

namespace troupe::learn {

std::vector<parameter> reader_parameters();
void check_reader_parameters(const settings& given);

bool wants_cache(const settings& given);

/// Empty for the usual one.
std::string cache_folder(const settings& given);

/// What a model and the `reader_parameters` together ask of the parser. Throws `input_error`.
formats::parse_settings parser_settings(const settings& given, const model_settings& chosen);

/// What the `reader_parameters` say about the input. Throws `input_error`.
formats::input_options options_from(const settings& given);

/// The parameters that a model file stores. Their defaults are in `model_settings`, because they
/// depend on one another and on the model that is loaded.
std::vector<parameter> model_parameters();

/// Those of `model_parameters` that the user gave.
setting_list given_settings(const settings& parameters);

}  // namespace troupe::learn
