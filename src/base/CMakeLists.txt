fuseline_layer(base EXPORTED PUBLIC fuseline::core PRIVATE PkgConfig::utf8proc plain::protozero)
if(NOT FUSELINE_SANITIZE)
  # At -O2, gcc 12 does not vectorise the loops that convert inputs.
  target_compile_options(fuseline_base PRIVATE -O3)
endif()
