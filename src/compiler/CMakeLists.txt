fuseline_layer(compiler PUBLIC fuseline::import fuseline::passes fuseline::runtime)
