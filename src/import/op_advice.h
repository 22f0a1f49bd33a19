#pragma once

#include <string_view>

namespace fuseline::importer {

// What to do about any part of a graph that cannot run.
inline constexpr std::string_view kGeneralAdvice =
    "to run the rest of the model, name the tensors before that part as outputs, or those after it "
    "as inputs; or write the op as a function in an Extension (docs/extending.md)";

// What to do next about an op that is not supported.
std::string_view advice_on(std::string_view op);

}  // namespace fuseline::importer
