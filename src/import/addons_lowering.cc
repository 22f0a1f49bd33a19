#include "import/addons_lowering.h"

#include "import/saved/addons_ops.h"

namespace fuseline::importer {
namespace {

// It may be one row, with or without a first axis, or a matrix with a row for each key, whatever
// shape the keys have.
ir::Operand default_as_tensorflows(const ir::Builder& builder, ir::Operand keys,
                                   ir::Operand fallback) {
  const ir::Type& type = fallback->type();
  if (type.rank() == 1) return fallback;
  if (type.rank() == 2 && type.dim(0).is(1))
    return builder.op("Reshape"_op, {fallback, builder.int_vector({-1})});
  if (type.rank() == 2 && keys->type().rank() == 1) return fallback;
  const std::int64_t width = type.dim(-1).is_known() ? type.dim(-1).value() : -1;
  ir::Value* shape = builder.op(
      "ConcatV2"_op,
      {builder.op("Shape"_op, {keys}), builder.int_vector({width}), builder.int_scalar(0)});
  return builder.op("Reshape"_op, {fallback, shape});
}

std::vector<ir::Value*> find_rows(const Lowering& in) {
  FL_CHECK(in.operands.size() == 3, "{} ({}): expected 3 inputs, found {}", in.node.name,
           in.node.op, in.operands.size());
  const ir::Operand keys = in.operands[1];
  return {in.builder.op(
      "LookupTableFindV2"_op,
      {in.operands[0], keys, default_as_tensorflows(in.builder, keys, in.operands[2])})};
}

std::vector<ir::Value*> find_rows_and_presence(const Lowering& in) {
  ir::Value* rows = find_rows(in)[0];
  ir::Value* entries = in.builder.op("TableEntries"_op, {in.operands[0], in.operands[1]});
  return {rows,
          in.builder.op("GreaterEqual"_op, {entries, in.builder.int_scalar(0, DType::kInt64)})};
}

// The two kinds of table name these attributes differently.
std::vector<ir::Value*> export_rows(const Lowering& in) {
  ops::Attrs attrs = in.attrs;
  if (const ops::Attr* keys = in.attrs.find("key_dtype")) attrs.set("Tkeys", *keys);
  if (const ops::Attr* values = in.attrs.find("value_dtype")) attrs.set("Tvalues", *values);
  return in.builder.node("LookupTableExportV2"_op, in.operands, attrs).outputs();
}

}  // namespace

LowerFunction find_addons_lowering(std::string_view op) {
  const std::string_view action = addons_table_action(op);
  if (action == "Find") return find_rows;
  if (action == "FindWithExists") return find_rows_and_presence;
  return action == "Export" ? export_rows : nullptr;
}

}  // namespace fuseline::importer
