fuseline_layer(stored PUBLIC fuseline::graph PRIVATE absl::flat_hash_map plain::protozero)
# The linker's hash of the code tells whether a file's cache is this build's.
target_link_options(fuseline_stored INTERFACE LINKER:--build-id)
