# All that this build needs. The server looks for its own, and is left out without them.
include(${CMAKE_CURRENT_LIST_DIR}/Finders.cmake)

fuseline_find_package(Threads libc6-dev)
fuseline_find_package(PkgConfig pkg-config)

fuseline_find_package(absl libabsl-dev)
fuseline_find_package(fmt libfmt-dev)
fuseline_find_package(Protobuf libprotobuf-dev)
fuseline_find_package(simdjson libsimdjson-dev)

include(${CMAKE_CURRENT_LIST_DIR}/Hdf5.cmake)
fuseline_find_module(highway libhwy libhwy-dev)
fuseline_find_module(re2 re2 libre2-dev)
fuseline_find_module(snappy snappy libsnappy-dev)
fuseline_find_module(utf8proc libutf8proc libutf8proc-dev)
fuseline_find_module(zip libzip libzip-dev)

fuseline_find_plain(farmhash farmhash.h libfarmhash-dev)
fuseline_find_plain(flatbuffers flatbuffers/flatbuffers.h libflatbuffers-dev HEADER_ONLY)
fuseline_find_plain(highwayhash highwayhash/sip_hash.h libhighwayhash-dev)
fuseline_find_plain(kissfft kissfft/kissfft.hh libkissfft-dev HEADER_ONLY)
fuseline_find_plain(libdivide libdivide.h libdivide-dev HEADER_ONLY)
fuseline_find_plain(protozero protozero/pbf_reader.hpp libprotozero-dev HEADER_ONLY)

fuseline_expect(Protobuf_PROTOC_EXECUTABLE protoc protobuf-compiler)
fuseline_find_package(ZLIB zlib1g-dev)

if(NOT FUSELINE_DEMO_ONLY)
  fuseline_find_package(CLI11 libcli11-dev)
endif()
if(FUSELINE_BUILD_PYTHON)
  fuseline_find_package(Python python3-dev 3.10 COMPONENTS Interpreter Development.Module)
endif()
if(FUSELINE_BUILD_TESTS)
  fuseline_find_package(GTest libgtest-dev)
  fuseline_find_package(benchmark libbenchmark-dev)
endif()

fuseline_describe_missing(missing)
if(missing)
  message(FATAL_ERROR "${missing}")
endif()

if(FUSELINE_BUILD_PYTHON)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
  if(NOT nanobind_FOUND)
    message(FATAL_ERROR "Fuseline's Python module needs nanobind, which was not found:\n"
                        "  ${Python_EXECUTABLE} -m pip install 'nanobind>=3.1,<4'")
  endif()
endif()
