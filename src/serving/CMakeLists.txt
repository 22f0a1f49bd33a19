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
add_custom_command(
  OUTPUT ${generated}/serving_config.pb.cc ${generated}/serving_config.pb.h
  COMMAND protobuf::protoc --cpp_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR}/config
          serving_config.proto
  DEPENDS config/serving_config.proto)

# What gRPC's reflection service hands out. No code is generated from these.
file(GLOB api_protos CONFIGURE_DEPENDS grpc/protos/*.proto)
add_custom_command(
  OUTPUT ${generated}/grpc_descriptors.inc
  COMMAND protobuf::protoc --include_imports --descriptor_set_out=${generated}/grpc_descriptors.pb
          -I${PROJECT_SOURCE_DIR}/src ${api_protos}
  COMMAND ${CMAKE_COMMAND} -DINPUT=${generated}/grpc_descriptors.pb
          -DOUTPUT=${generated}/grpc_descriptors.inc
          -P ${CMAKE_CURRENT_SOURCE_DIR}/grpc/protos/embed.cmake
  DEPENDS ${api_protos} config/serving_config.proto grpc/protos/embed.cmake)

fuseline_layer(
  serving
  SOURCES ${generated}/serving_config.pb.cc ${generated}/grpc_descriptors.inc
  PUBLIC fuseline::compiler fuseline::records
  PRIVATE absl::strings absl::synchronization Boost::headers plain::protozero protobuf::libprotobuf
          simdjson::simdjson ${grpc++_LIBRARY} ${grpc_LIBRARY} ${gpr_LIBRARY})
target_include_directories(fuseline_serving SYSTEM PRIVATE ${generated} ${grpc_INCLUDE_DIR})
get_target_property(sources fuseline_serving SOURCES)
list(FILTER sources EXCLUDE REGEX "/serving/program/")
if(FUSELINE_SANITIZE)
  # Debian's gRPC is not instrumented, so it is left out, and with it the program.
  list(FILTER sources EXCLUDE REGEX "/serving/grpc/(call|server|setup).cc")
endif()
set_target_properties(fuseline_serving PROPERTIES SOURCES "${sources}")

fuseline_compile_together(service *.cc batching/*.cc config/watcher.cc models/*.cc)
fuseline_compile_together(grpc grpc/*.cc)

# Flags and config files take no time to read, and the code for them a long time to optimise. But at
# -O0, their copies of std::string's members would serve the whole program.
set_source_files_properties(config/config.cc PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(${generated}/serving_config.pb.cc PROPERTIES COMPILE_OPTIONS "-O1;-w")

if(FUSELINE_SANITIZE)
  return()
endif()
add_executable(fuseline_server program/capacity.cc program/heap.cc program/main.cc
                               program/options.cc)
target_link_libraries(fuseline_server PRIVATE fuseline::serving CLI11::CLI11)
target_compile_definitions(fuseline_server PRIVATE FUSELINE_VERSION="${PROJECT_VERSION}")
set_target_properties(fuseline_server PROPERTIES OUTPUT_NAME fuseline-server
                                                 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_options(fuseline_server PRIVATE -O1)
set_source_files_properties(program/heap.cc PROPERTIES COMPILE_OPTIONS -O2)
