fuseline_layer(runtime PUBLIC fuseline::graph PRIVATE absl::flat_hash_map)
