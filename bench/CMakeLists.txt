# One program for all the kernels: each *_benchmark.cc registers its own cases.
file(GLOB kernel_benchmarks CONFIGURE_DEPENDS *_benchmark.cc)
add_executable(kernel_benchmarks ${kernel_benchmarks})
target_link_libraries(kernel_benchmarks PRIVATE fuseline::kernels PkgConfig::highway
                                                benchmark::benchmark_main)
target_include_directories(kernel_benchmarks PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})

if(TARGET fuseline_server)
  add_executable(http_benchmark EXCLUDE_FROM_ALL http/connections.cc)
  target_link_libraries(http_benchmark PRIVATE fuseline fuseline::serving benchmark::benchmark_main)
endif()
