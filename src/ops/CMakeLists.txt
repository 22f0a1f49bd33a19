fuseline_layer(
  ops SELF_REGISTERING
  PUBLIC fuseline::base fuseline::kernels
  PRIVATE absl::flat_hash_map absl::str_format absl::strings PkgConfig::re2 PkgConfig::utf8proc
          plain::farmhash plain::flatbuffers plain::highwayhash plain::kissfft plain::libdivide
          plain::protozero)
# KISS FFT's butterflies need their small functions inlined.
set_source_files_properties(signal/fourier_plan.cc PROPERTIES COMPILE_OPTIONS -O3)
