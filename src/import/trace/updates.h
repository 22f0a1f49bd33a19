#pragma once

#include <vector>

#include "import/trace/tracer.h"

namespace fuseline::importer {

// The writes that change something. Filling a table that was filled at load does not. Throws for
// one whose target the wiring does not tell.
std::vector<Write> updates_of(const Tracer& tracer);

}  // namespace fuseline::importer
