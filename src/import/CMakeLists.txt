set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/model.pb.cc ${generated}/model.pb.h
  COMMAND protobuf::protoc --cpp_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR}/saved model.proto
  DEPENDS saved/model.proto)
set_source_files_properties(${generated}/model.pb.cc PROPERTIES COMPILE_OPTIONS "-O1;-w")

fuseline_layer(
  import
  SOURCES ${generated}/model.pb.cc
  PUBLIC fuseline::graph
  PRIVATE absl::flat_hash_map PkgConfig::re2 PkgConfig::snappy plain::protozero protobuf::libprotobuf)
target_include_directories(fuseline_import SYSTEM PRIVATE ${generated})
