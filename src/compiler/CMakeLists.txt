fuseline_layer(compiler EXPORTED PUBLIC fuseline::import fuseline::keras fuseline::passes fuseline::runtime)
