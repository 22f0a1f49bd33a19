fuseline_layer(diagnostics EXPORTED PUBLIC fuseline::compiler PRIVATE fuseline::records)
