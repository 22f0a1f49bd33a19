#pragma once

#include <cstdint>
#include <string>

#include "import/trace/scope.h"

namespace fuseline::importer {

// The same for all the nodes that stand for one variable or table.
std::string resource_key(const SavedNode& node);

// A node that would change a variable or a table. It is no step unless it is asked for.
struct Write {
  Site site;
  const SavedNode* target = nullptr;  // Null if the wiring does not say which.
  std::int64_t number = 0;            // Its place among the writes of its tracer.
  Site target_site{};
};

}  // namespace fuseline::importer
