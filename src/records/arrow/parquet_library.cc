#include "records/arrow/parquet_library.h"

#include "core/check.h"

namespace fuseline::records {
namespace {

const ParquetLibrary* lent_library = nullptr;

}  // namespace

const ParquetLibrary& ParquetLibrary::get() {
  if (!is_set()) fail(ErrorCode::kFailedPrecondition, "{}", kParquetNeedsPyArrow);
  return *lent_library;
}

bool ParquetLibrary::is_set() { return lent_library != nullptr; }

void ParquetLibrary::set(const ParquetLibrary& library) { lent_library = &library; }

}  // namespace fuseline::records
