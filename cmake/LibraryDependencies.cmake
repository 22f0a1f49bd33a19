# What the library links to. This file is installed, and find_package(fuseline) runs it too.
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
