#pragma once

#include <map>
#include <optional>
#include <string>

#include "fuseline/error.h"
#include "import/saved/saved_graph.h"
#include "import/saved/source.h"

namespace fuseline::importer {

// Makes signatures of a SavedModel's functions, by adding the nodes that TensorFlow would have
// written for them: of the one that `wanted` names, and with it or in a file that has no signature,
// of all the public ones. Returns why each of these signatures that cannot run does not.
// It also finds the targets of the signatures that have no outputs.
std::map<std::string, Error> sign_saved_functions(Source& source, SavedGraph& saved_graph,
                                                  const std::optional<std::string>& wanted);

}  // namespace fuseline::importer
