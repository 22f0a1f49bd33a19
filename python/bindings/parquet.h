#pragma once

namespace fuseline::python {

// Makes fuseline/_parquet the engine's ParquetLibrary. Nothing is imported until a file needs it.
void lend_pyarrow();

}  // namespace fuseline::python
