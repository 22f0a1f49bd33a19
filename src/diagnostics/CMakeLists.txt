fuseline_layer(diagnostics PUBLIC fuseline::compiler PRIVATE fuseline::records)
