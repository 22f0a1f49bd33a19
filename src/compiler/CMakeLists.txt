fuseline_layer(compiler PUBLIC fuseline::import fuseline::keras fuseline::passes fuseline::runtime)
