fuseline_layer(eager EXPORTED SELF_REGISTERING PUBLIC fuseline::compiler)
# Local functions here have the names of the public ones, and would hide them from the next file.
set_target_properties(fuseline_eager PROPERTIES UNITY_BUILD OFF)
