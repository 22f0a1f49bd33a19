#pragma once

#include "graph/program.h"

namespace fuseline::stored {

// Follows a selection's `inputs` and `outputs`. A compiled file has only its signatures, so the
// inputs must be all of the signature's and the outputs some, by key or by tensor name.
void keep_named_tensors(const Selection& selection, SelectedGraph& selected);

}  // namespace fuseline::stored
