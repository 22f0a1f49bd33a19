#pragma once

#include <memory>

#include "ops/tables/table_store.h"

namespace fuseline::ops {

// A store that is searched in these arrays, where they lie. Only their sizes are checked.
std::unique_ptr<TableStore> flat_store(FlatTable flat);

}  // namespace fuseline::ops
