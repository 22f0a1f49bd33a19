set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Hidden symbols let the extension module share a process with TensorFlow and its protobuf.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Few layers repay -O3, and they ask for it themselves.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# No contraction: whether a * b + c rounds once or twice must not depend on the compiler's mood.
# Integer tensors wrap on overflow, as in TensorFlow.
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers
                    -ffp-contract=off -fwrapv -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # gcc 12 raises these falsely inside std::string, std::vector and std::optional.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-array-bounds
                      -Wno-stringop-overflow -Wno-stringop-overread)
  # In a unity build it takes each source for a header.
  add_compile_options(-Wno-subobject-linkage)
endif()
if(FUSELINE_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

find_program(FUSELINE_CCACHE ccache)
if(FUSELINE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let several checkouts share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${FUSELINE_CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold FUSELINE_HAS_MOLD)
if(FUSELINE_HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()
