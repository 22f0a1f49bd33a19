fuseline_layer(
  ops SELF_REGISTERING
  PUBLIC fuseline::base fuseline::kernels
  PRIVATE absl::flat_hash_map absl::str_format absl::strings PkgConfig::re2 PkgConfig::utf8proc
          plain::farmhash plain::highwayhash plain::libdivide plain::protozero)
