# libfuseline.so: the engine, once, under its C and C++ interfaces.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(fuseline SHARED ${sources})
add_library(fuseline::fuseline ALIAS fuseline)
add_library(fuseline::c_api ALIAS fuseline)  # tests/c_api finds it by its folder's name.
fuseline_compile_by_folder(fuseline)
fuseline_export_symbols(fuseline)
target_compile_definitions(fuseline PRIVATE FUSELINE_VERSION="${PROJECT_VERSION}")
target_compile_features(fuseline INTERFACE cxx_std_20)
target_include_directories(fuseline INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

list(TRANSFORM fuseline_engine_layers PREPEND fuseline_ OUTPUT_VARIABLE archives)
list(JOIN archives "," whole)
target_link_libraries(fuseline PRIVATE ${archives} ${CMAKE_DL_LIBS})

configure_file(exports.map exports.map)
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
# Its threads may outlive every model, so a host's dlclose() must not unmap their code.
target_link_options(fuseline PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions
                    LINKER:-z,nodelete)
set_target_properties(
  fuseline PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports}
                      LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,${whole}")

# For the two programs and the Python module, which also use headers under src.
add_library(fuseline_tool_headers INTERFACE)
target_include_directories(fuseline_tool_headers INTERFACE ${PROJECT_SOURCE_DIR}/include
                                                           ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuseline_tool_headers INTERFACE fmt::fmt absl::inlined_vector)
# clang names a template of libfmt 9 otherwise than gcc, which built it. This header defines it.
target_compile_options(fuseline_tool_headers
                       INTERFACE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-include fmt/format.h>")
