fuseline_layer(
  records EXPORTED
  PUBLIC fuseline::compiler absl::inlined_vector
  PRIVATE absl::strings PkgConfig::re2 PkgConfig::utf8proc PkgConfig::zip plain::protozero simdjson::simdjson
          ZLIB::ZLIB)

# These groups follow what each program links. A later line takes its files from an earlier one.
fuseline_compile_together(files files/*.cc)
fuseline_compile_together(output output/*.cc npy.cc npz.cc)
fuseline_compile_together(rows rows/*.cc examples/*.cc inflater.cc inputs.cc text.cc files/input.cc
                          files/tfrecord.cc spool.cc)
fuseline_compile_together(arrow arrow/*.cc)
fuseline_compile_together(json json_*.cc row_outputs.cc rows/json_cells.cc rows/kept_cell.cc
                          rows/list_text.cc examples/from_json.cc arrow/extension_types.cc)
