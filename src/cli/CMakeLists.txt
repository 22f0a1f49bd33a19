file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main.cc$")
file(GLOB page_files CONFIGURE_DEPENDS page/*)
add_custom_command(
  OUTPUT page.cc
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=page.cc -P ${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake
  DEPENDS ${page_files})
add_executable(fuseline_cli ${sources} page.cc)
fuseline_compile_by_folder(fuseline_cli)
target_link_libraries(fuseline_cli PRIVATE fuseline fuseline_tool_headers)
set_target_properties(fuseline_cli PROPERTIES OUTPUT_NAME fuseline
                                              RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Parsing the flags takes no time to run, and a long time to optimise. The linker keeps the first
# copy of an inline function that it meets, so this file comes last: else its unoptimised
# std::string would serve the whole program.
set_source_files_properties(
  main.cc PROPERTIES COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS FUSELINE_VERSION="${PROJECT_VERSION}")
add_library(fuseline_main STATIC main.cc)
target_link_libraries(fuseline_main PRIVATE fuseline fuseline_tool_headers CLI11::CLI11)
target_link_libraries(fuseline_cli PRIVATE fuseline_main)
