file(GLOB sources CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(_core NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
fuseline_compile_by_folder(_core)
target_include_directories(_core PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(_core PRIVATE FUSELINE_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE fuseline fuseline_tool_headers)

if(SKBUILD)
  return()
endif()

# The build tree holds a package that can be imported, with PYTHONPATH=build/python.
set(package ${CMAKE_CURRENT_BINARY_DIR}/fuseline)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS fuseline/[a-z]* fuseline/_[a-z]* fuseline/__init__.py*)
foreach(entry ${entries})
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${entry} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${package}/include SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib ${package}/lib SYMBOLIC)

# The Python in which build/bin/fuseline reads and writes Parquet.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/bin/fuseline-python
     CONTENT "#!/bin/sh
PYTHONPATH='${CMAKE_CURRENT_BINARY_DIR}'\${PYTHONPATH:+:$PYTHONPATH} exec '${Python_EXECUTABLE}' \"$@\"
"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
