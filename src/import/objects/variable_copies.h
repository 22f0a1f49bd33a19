#pragma once

#include "import/saved/saved_graph.h"

namespace fuseline::importer {

// In the main graph of a SavedModel, Keras 3 gives each weight two variables: the one that the
// functions read, and a copy of it, which is all that the restore op may know. This makes them one.
void merge_variable_copies(SavedGraph& saved_graph);

}  // namespace fuseline::importer
