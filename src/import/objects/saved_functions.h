#pragma once

#include <map>
#include <optional>
#include <string>

#include "fuseline/error.h"
#include "import/saved/saved_graph.h"
#include "import/saved/source.h"

namespace fuseline::importer {

// Makes signatures of a SavedModel's functions, by adding the nodes that TensorFlow would have
// written for them: of all the public ones if the file has no signature, and of the one that
// `wanted` names. Returns why each of these signatures that cannot run does not.
std::map<std::string, Error> sign_saved_functions(Source& source, SavedGraph& saved_graph,
                                                  const std::optional<std::string>& wanted);

}  // namespace fuseline::importer
