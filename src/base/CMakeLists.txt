fuseline_layer(base PUBLIC fuseline::core)
