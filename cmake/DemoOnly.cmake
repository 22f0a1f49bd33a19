# For `make demo`: one program, with only the layers that load and run a model. All that the demo
# times is optimised as in a release, and the rest is compiled as quickly as it can be.
set(timed core base kernels ops runtime compiler)
set(untimed graph import keras stored passes)
set(untimed_op_folders extension image interactions parsing protos ragged random scan
                       sentencepiece signal state tables text)

foreach(layer ${timed} ${untimed})
  add_subdirectory(src/${layer})
endforeach()

# The program never leaves this machine, so one build of each kernel is enough.
target_compile_options(fuseline_kernels PRIVATE -march=native)
target_compile_definitions(fuseline_kernels PRIVATE HWY_COMPILE_ONLY_STATIC)

list(JOIN untimed_op_folders "|" folders)
get_target_property(timed_ops fuseline_ops SOURCES)
set(untimed_ops ${timed_ops})
list(FILTER timed_ops EXCLUDE REGEX "/src/ops/(${folders})/")
list(REMOVE_ITEM untimed_ops ${timed_ops})
set_target_properties(fuseline_ops PROPERTIES SOURCES "${timed_ops}")
add_library(fuseline_untimed_ops OBJECT ${untimed_ops})
fuseline_compile_by_folder(fuseline_untimed_ops)
add_dependencies(fuseline_untimed_ops fuseline_ops)  # For its generated header.
foreach(property COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_LIBRARIES)
  get_target_property(value fuseline_ops ${property})
  if(value)
    set_target_properties(fuseline_untimed_ops PROPERTIES ${property} "${value}")
  endif()
endforeach()
list(APPEND untimed untimed_ops)

# gcc also saves time if it collects no garbage below 512 MB.
foreach(layer ${untimed})
  target_compile_options(fuseline_${layer}
                         PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)
endforeach()

# These have many folders, which would each parse the same headers.
foreach(layer ops untimed_ops)
  target_precompile_headers(fuseline_${layer} PRIVATE src/ops/axis_map.h src/ops/inference.h
                                                      src/ops/registry.h)
endforeach()
foreach(layer import keras passes)
  target_precompile_headers(fuseline_${layer} PRIVATE src/graph/graph.h <filesystem> <functional>
                                                      <map> <set> <unordered_map> <unordered_set>)
endforeach()

# The linker keeps the first copy of an inline function that it meets, so the optimised objects
# come first. The archives then add nothing but the libraries that they need.
add_executable(demo examples/demo/demo.cc)
foreach(layer ${timed} ${untimed})
  target_link_libraries(demo PRIVATE "$<FILTER:$<TARGET_OBJECTS:fuseline_${layer}>,EXCLUDE,_pch>")
endforeach()
target_link_libraries(demo PRIVATE fuseline::compiler)
set_target_properties(demo PROPERTIES LINK_LIBRARY_OVERRIDE_fuseline_ops DEFAULT)
