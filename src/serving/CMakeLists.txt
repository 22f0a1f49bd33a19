# The server is built where gRPC and Boost are present, and nothing else links to them.
# gRPC's CMake package needs its code generators, and its pkg-config file takes most of a minute.
find_path(grpc_INCLUDE_DIR grpcpp/server.h)
foreach(part grpc++ grpc gpr)
  find_library(${part}_LIBRARY ${part})
endforeach()
find_package(Boost 1.81 QUIET CONFIG)
if(NOT grpc_INCLUDE_DIR OR NOT grpc++_LIBRARY OR NOT Boost_FOUND)
  message(NOTICE "fuseline-server is left out: it needs gRPC and Boost 1.81 or later "
                 "(on Debian, libgrpc++-dev and libboost1.81-dev)")
  return()
endif()

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB_RECURSE protos CONFIGURE_DEPENDS *.proto)
string(REPLACE ${PROJECT_SOURCE_DIR}/src ${generated} stems "${protos}")
list(TRANSFORM stems REPLACE "proto$" pb.cc OUTPUT_VARIABLE proto_sources)
list(TRANSFORM stems REPLACE "proto$" pb.h OUTPUT_VARIABLE proto_headers)
add_custom_command(
  OUTPUT ${proto_sources} ${proto_headers}
  COMMAND protobuf::protoc --cpp_out=${generated} -I${PROJECT_SOURCE_DIR}/src ${protos}
  DEPENDS ${protos})
add_library(fuseline_serving_protos STATIC ${proto_sources})
target_include_directories(fuseline_serving_protos SYSTEM PUBLIC ${generated})
target_link_libraries(fuseline_serving_protos PRIVATE protobuf::libprotobuf)
target_compile_options(fuseline_serving_protos PRIVATE -O1 -w)

# The protos are linked whole, as gRPC's reflection service finds them only by name. The engine is
# left for each program to link: libfuseline.so, or in tests its layers.
fuseline_layer(
  serving
  PUBLIC fuseline_tool_headers
  PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,fuseline_serving_protos>" absl::strings
          absl::synchronization Boost::headers plain::protozero protobuf::libprotobuf
          simdjson::simdjson ${grpc++_LIBRARY} ${grpc_LIBRARY} ${gpr_LIBRARY})
target_include_directories(fuseline_serving SYSTEM PRIVATE ${grpc_INCLUDE_DIR})
get_target_property(sources fuseline_serving SOURCES)
list(FILTER sources EXCLUDE REGEX "/serving/program/")
if(FUSELINE_SANITIZE)
  # Debian's gRPC is not instrumented, so it is left out, and with it the program.
  list(FILTER sources EXCLUDE REGEX "/serving/grpc/(arrivals|call|server|setup).cc")
endif()
set_target_properties(fuseline_serving PROPERTIES SOURCES "${sources}")

fuseline_compile_together(service *.cc batching/*.cc config/watcher.cc models/*.cc sessions/*.cc)
fuseline_compile_together(grpc grpc/*.cc)

# Flags and config files take no time to read, and the code for them a long time to optimise. But at
# -O0, their copies of std::string's members would serve the whole program.
set_source_files_properties(config/config.cc PROPERTIES COMPILE_OPTIONS -O1)

if(FUSELINE_SANITIZE)
  return()
endif()
add_executable(fuseline_server program/capacity.cc program/heap.cc program/main.cc
                               program/options.cc)
target_link_libraries(fuseline_server PRIVATE fuseline fuseline::serving CLI11::CLI11)
target_compile_definitions(fuseline_server PRIVATE FUSELINE_VERSION="${PROJECT_VERSION}")
set_target_properties(fuseline_server PROPERTIES OUTPUT_NAME fuseline-server
                                                 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_options(fuseline_server PRIVATE -O1)
set_source_files_properties(program/heap.cc PROPERTIES COMPILE_OPTIONS -O2)
