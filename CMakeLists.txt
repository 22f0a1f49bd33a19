cmake_minimum_required(VERSION 3.24)
project(fuseline VERSION 0.1.0 LANGUAGES CXX)

option(FUSELINE_BUILD_TESTS "Build the C++ tests, benchmarks and examples" ${PROJECT_IS_TOP_LEVEL})
option(FUSELINE_BUILD_PYTHON "Build the Python extension module" OFF)
option(FUSELINE_UNITY_BUILD "Compile each folder as one file: quick to build, slow to edit" ON)
option(FUSELINE_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
option(FUSELINE_KERNELS_ONLY "Build only the core, the kernels and their tests: for a port" OFF)
set(FUSELINE_SANITIZE "" CACHE STRING "Build with sanitizers: address or thread")

include(cmake/Toolchain.cmake)
include(cmake/Sanitizers.cmake)
include(cmake/Layers.cmake)
if(FUSELINE_KERNELS_ONLY)
  include(cmake/KernelsOnly.cmake)
  return()
endif()
include(cmake/Dependencies.cmake)

# Each layer depends only on those before it.
foreach(layer core base kernels ops graph import keras passes runtime compiler eager records
              diagnostics serving cli)
  add_subdirectory(src/${layer})
endforeach()

# What a program links to. Once installed, it passes on none of the layers' flags.
add_library(fuseline INTERFACE)
add_library(fuseline::fuseline ALIAS fuseline)
target_link_libraries(fuseline INTERFACE $<BUILD_INTERFACE:fuseline::eager>
                                         $<INSTALL_INTERFACE:$<LINK_ONLY:fuseline_eager_whole>>)
target_compile_features(fuseline INTERFACE cxx_std_20)

if(FUSELINE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(FUSELINE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
  add_subdirectory(examples/demo)
  add_subdirectory(examples/streaming)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()
