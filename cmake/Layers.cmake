# Most of a file's compile time is its headers, so each folder of a target is compiled as one file.
# Names in anonymous namespaces must therefore differ within a folder.
function(fuseline_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${FUSELINE_UNITY_BUILD}
                                             UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()

# Makes the files that match some patterns one group, whatever their folders.
function(fuseline_compile_together group)
  file(GLOB sources ${ARGN})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endfunction()

# Lets libfuseline.so export what a target defines. Inline functions stay hidden, so each module has
# its own copy of them and of their static data.
function(fuseline_export_symbols target)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
endfunction()

# Makes the current folder's sources, and any named as SOURCES, the library fuseline::<name>.
# With SELF_REGISTERING it is linked whole, for files that nothing refers to by symbol.
# With EXPORTED, those who link to libfuseline.so may call it.
function(fuseline_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "EXPORTED;SELF_REGISTERING" "" "PUBLIC;PRIVATE;SOURCES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(fuseline_${name} STATIC ${sources} ${arg_SOURCES})
  target_include_directories(fuseline_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                     $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_link_libraries(fuseline_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  fuseline_compile_by_folder(fuseline_${name})
  if(arg_EXPORTED)
    fuseline_export_symbols(fuseline_${name})
  endif()

  if(arg_SELF_REGISTERING)
    add_library(fuseline_${name}_whole INTERFACE)
    target_link_libraries(fuseline_${name}_whole
                          INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,fuseline_${name}>")
    add_library(fuseline::${name} ALIAS fuseline_${name}_whole)
  else()
    add_library(fuseline::${name} ALIAS fuseline_${name})
  endif()
endfunction()
