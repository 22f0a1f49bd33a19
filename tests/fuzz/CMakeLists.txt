# Each file in targets/ is a fuzzer, fuzz_<name>, in the address-sanitized build. In every build,
# fuzz_replay gives each target the inputs that once broke it, which are kept in inputs/<name>.
file(GLOB targets CONFIGURE_DEPENDS targets/*.cc)
file(GLOB helpers CONFIGURE_DEPENDS support/*.cc)
file(GLOB ops_helpers CONFIGURE_DEPENDS ops/*.cc)

add_library(fuzz_dependencies INTERFACE)
target_include_directories(fuzz_dependencies INTERFACE ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(fuzz_dependencies INTERFACE FUSELINE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(fuzz_dependencies INTERFACE plain::protozero)
if(NOT TARGET fuseline_serving)
  list(FILTER targets EXCLUDE REGEX "/rest.cc$")
endif()

add_executable(fuzz_replay replay.cc seeded_ops.cc stored_ops.cc ${helpers} ${ops_helpers}
                           ${targets})
set_target_properties(fuzz_replay PROPERTIES UNITY_BUILD ${FUSELINE_UNITY_BUILD}
                                             UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(fuzz_replay PRIVATE -O0)
target_link_libraries(fuzz_replay PRIVATE fuzz_dependencies fuseline::records
                                          $<TARGET_NAME_IF_EXISTS:fuseline_serving> GTest::gtest_main)
add_test(NAME fuzz_replay COMMAND fuzz_replay --gtest_brief=1)

if(NOT FUSELINE_SANITIZE STREQUAL "address")
  return()
endif()

add_library(fuzz_support STATIC ${helpers})
target_link_libraries(fuzz_support PUBLIC fuzz_dependencies)
target_compile_options(fuzz_support PRIVATE -fno-sanitize=fuzzer-no-link)
target_include_directories(fuzz_support PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
add_library(fuzz_entry OBJECT entry.cc)
target_link_libraries(fuzz_entry PRIVATE fuzz_support)

foreach(source ${targets})
  cmake_path(GET source STEM name)
  set(layers fuseline::records)
  if(name STREQUAL "ops")
    set(layers fuseline::graph)
  elseif(name STREQUAL "rest")
    list(PREPEND layers fuseline::serving)
  endif()
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_entry fuzz_support ${layers})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
endforeach()
target_sources(fuzz_ops PRIVATE ${ops_helpers})
set_target_properties(fuzz_ops PROPERTIES UNITY_BUILD ${FUSELINE_UNITY_BUILD})
# What guides this fuzzer is the ops' coverage, and not that of its own mutator.
target_compile_options(fuzz_ops PRIVATE -fno-sanitize=fuzzer-no-link)
