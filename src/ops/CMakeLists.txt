set(protos ${CMAKE_CURRENT_SOURCE_DIR}/protos)
add_custom_command(
  OUTPUT generated/built_in_descriptors.inc
  COMMAND protobuf::protoc --include_imports --descriptor_set_out=built_in.pb -I${protos}
          built_in_serving.proto
  COMMAND ${CMAKE_COMMAND} -DINPUT=built_in.pb -DOUTPUT=generated/built_in_descriptors.inc -P
          ${protos}/embed.cmake
  DEPENDS protos/built_in_data.proto protos/built_in_serving.proto)

fuseline_layer(
  ops SELF_REGISTERING
  SOURCES generated/built_in_descriptors.inc
  PUBLIC fuseline::base fuseline::kernels
  PRIVATE absl::flat_hash_map absl::str_format absl::strings PkgConfig::re2 PkgConfig::utf8proc
          plain::farmhash plain::flatbuffers plain::highwayhash plain::kissfft plain::libdivide
          plain::protozero protobuf::libprotobuf)
target_include_directories(fuseline_ops PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
# KISS FFT's butterflies need their small functions inlined.
set_source_files_properties(signal/fourier_plan.cc PROPERTIES COMPILE_OPTIONS -O3)
