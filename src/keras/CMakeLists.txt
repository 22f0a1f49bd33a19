fuseline_layer(
  keras
  PUBLIC fuseline::import
  PRIVATE absl::strings PkgConfig::zip plain::hdf5 plain::protozero simdjson::simdjson)
# It runs once for each load.
target_compile_options(fuseline_keras PRIVATE -Os)
