fuseline_layer(runtime PUBLIC fuseline::passes PRIVATE absl::flat_hash_map)
