fuseline_layer(runtime PUBLIC fuseline::graph absl::flat_hash_map)
