file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/(main|arguments).cc$")
file(GLOB page_files CONFIGURE_DEPENDS page/*)
add_custom_command(
  OUTPUT page.cc
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=page.cc -P ${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake
  DEPENDS ${page_files})
add_library(fuseline_commands OBJECT ${sources} page.cc)
fuseline_compile_by_folder(fuseline_commands)
target_link_libraries(fuseline_commands PUBLIC fuseline fuseline_tool_headers)

# Parsing the flags takes no time to run, and a long time to optimise. The linker keeps the first
# copy of an inline function that it meets, so this file comes last: else its unoptimised
# std::string would serve the whole program.
add_library(fuseline_arguments STATIC arguments.cc)
target_compile_options(fuseline_arguments PRIVATE -O0)
target_compile_definitions(fuseline_arguments PRIVATE FUSELINE_VERSION="${PROJECT_VERSION}")
target_link_libraries(fuseline_arguments PRIVATE fuseline fuseline_tool_headers CLI11::CLI11)

add_executable(fuseline_cli main.cc)
target_link_libraries(fuseline_cli PRIVATE fuseline_commands fuseline_arguments)
set_target_properties(fuseline_cli PROPERTIES OUTPUT_NAME fuseline
                                              RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The same command, for Python to load: see python_host.h.
if(FUSELINE_BUILD_PYTHON)
  add_library(fuseline_command MODULE)
  target_link_libraries(fuseline_command PRIVATE fuseline_commands fuseline_arguments)
  target_link_options(fuseline_command PRIVATE LINKER:-Bsymbolic-functions)
  set_target_properties(fuseline_command PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  add_dependencies(fuseline_cli fuseline_command)
endif()
