fuseline_layer(extension EXPORTED PUBLIC fuseline::eager)
