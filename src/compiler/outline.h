#pragma once

#include <vector>

#include "compiler/descriptions.h"
#include "graph/program.h"

namespace fuseline::internal {

std::vector<OutlineNode> outline_of(const SelectedGraph& selected);

}  // namespace fuseline::internal
