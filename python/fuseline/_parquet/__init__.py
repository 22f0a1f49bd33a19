"""Parquet files, by pyarrow, for the engine: see src/records/arrow/parquet_library.h."""
