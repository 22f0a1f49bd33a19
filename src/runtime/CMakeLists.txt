fuseline_layer(runtime EXPORTED PUBLIC fuseline::graph absl::flat_hash_map)
