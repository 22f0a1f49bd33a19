#pragma once

#include "fuseline/signature.h"
#include "import/objects/traces.h"

namespace fuseline::importer {

// A trace's inputs and outputs with their keys, in the order of its function's arguments and
// results. They have no tensor names yet.
Signature signature_of(const Trace& trace);

}  // namespace fuseline::importer
