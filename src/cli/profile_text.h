#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "compiler/internal.h"

namespace fuseline::cli {

// Where the time of a mean call went, by scope and by op.
std::string profile_as_text(std::span<const internal::StepTime> steps, std::int64_t calls);

}  // namespace fuseline::cli
