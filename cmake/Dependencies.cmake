# All that this build needs. The server looks for its own, and is left out without them.
include(${CMAKE_CURRENT_LIST_DIR}/LibraryDependencies.cmake)

fuseline_expect(Protobuf_PROTOC_EXECUTABLE protoc protobuf-compiler)
fuseline_find_package(CLI11 libcli11-dev)
fuseline_find_package(ZLIB zlib1g-dev)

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
