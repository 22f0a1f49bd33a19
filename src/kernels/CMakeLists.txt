fuseline_layer(kernels PUBLIC fuseline::core PRIVATE PkgConfig::highway plain::libdivide)
# Each kernel includes itself once for each target.
set_target_properties(fuseline_kernels PROPERTIES UNITY_BUILD OFF)
if(FUSELINE_SANITIZE)
  # Coverage of their loops would slow a fuzzer and teach it nothing.
  target_compile_options(fuseline_kernels PRIVATE -fno-sanitize=fuzzer-no-link)
else()
  # A 6x16 product tile runs three times as fast with -O3 as with -O2 under gcc 12.
  target_compile_options(fuseline_kernels PRIVATE -O3)
endif()
# One build for each vector width: every further target costs a full compile of every kernel. Those
# above AVX-512 and NEON are left out by their bits, as each release of Highway names more of them.
set(above_avx512 "(HWY_AVX3-1)")
set(above_neon "((HWY_NEON-1)&-(2LL<<HWY_HIGHEST_TARGET_BIT_X86))")
target_compile_definitions(
  fuseline_kernels PUBLIC "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|${above_avx512}|${above_neon})")
