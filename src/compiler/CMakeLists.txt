fuseline_layer(compiler EXPORTED PUBLIC fuseline::import fuseline::keras fuseline::stored fuseline::passes fuseline::runtime)
