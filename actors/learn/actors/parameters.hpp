#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <troupe/kind.hpp>

#include "actors/learn/model/settings.hpp"
#include "base/formats/vw/input_files.hpp"

namespace troupe::learn {

std::vector<parameter> reader_parameters();

/// What the `reader_parameters` say about the input. Throws `input_error`.
formats::input_options options_from(const settings& given);

/// The parameters that a model file stores. Their defaults are in `model_settings`, because they
/// depend on one another and on the model that is loaded.
std::vector<parameter> model_parameters();

/// Those of `model_parameters` that the user gave.
setting_list given_settings(const settings& parameters);

}  // namespace troupe::learn
