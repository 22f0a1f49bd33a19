#include "import/write_lowering.h"

#include <limits>
#include <unordered_map>

namespace fuseline::importer {
namespace {

using Values = std::vector<ir::Value*>;

struct WriteForm {
  int operands;
  Values (*lower)(const Lowering& in, const WriteForm& form);
  std::string_view op{};
  std::string_view combine{};
};

Values assign(const Lowering& in, const WriteForm& /*form*/) { return {in.operands[0].value}; }

Values pure_form(const Lowering& in, const WriteForm& form) {
  ops::Attrs attrs = in.attrs;
  if (!form.combine.empty()) attrs.set("combine", form.combine);
  return {in.builder.op(ops::op_named(form.op), in.operands, attrs)};
}

Values count_up(const Lowering& in, const WriteForm& /*form*/) {
  const ir::Builder& builder = in.builder;
  const ir::Operand count = in.operands[0];
  const DType dtype = count->type().dtype;
  const std::int64_t limit = in.node.count_attr("limit");
  ir::Value* wide = builder.op("Cast"_op, {count}, {{"DstT", DType::kInt64}});
  const std::string message = fmt::format("reached the limit of {}", limit);
  builder.node("Assert"_op,
               {builder.op("Less"_op, {wide, builder.int_scalar(limit, DType::kInt64)}),
                builder.constant(Tensor::scalar<std::string_view>(message))});
  return {count.value, builder.op("AddV2"_op, {count, builder.int_scalar(1, dtype)})};
}

// The state of a tf.random.Generator is Philox's counter, low word first, and then its key.
Values skip_draws(const Lowering& in, const WriteForm& /*form*/) {
  constexpr std::int64_t kDrawsForEachElement = 256;
  const ir::Builder& builder = in.builder;
  ir::Value* elements = builder.op("Cast"_op, {in.operands[2]}, {{"DstT", DType::kInt64}});
  ir::Value* step = builder.op(
      "Mul"_op, {elements, builder.int_vector({kDrawsForEachElement, 0, 0}, DType::kInt64)});
  ir::Value* next = builder.op("UpdateAll"_op, {in.operands[0], step}, {{"combine", "add"}});
  return gives_own_value(in.node.op) ? Values{in.operands[0].value, next} : Values{next};
}

// Most writes come in two versions, which take the same inputs.
const WriteForm* find_form(std::string_view op) {
  static const std::unordered_map<std::string_view, WriteForm> kForms{
      {"Assign", {1, assign}},
      {"AssignAdd", {2, pure_form, "UpdateAll", "add"}},
      {"AssignSub", {2, pure_form, "UpdateAll", "subtract"}},
      {"ScatterUpdate", {3, pure_form, "UpdateRows", "replace"}},
      {"ScatterAdd", {3, pure_form, "UpdateRows", "add"}},
      {"ScatterSub", {3, pure_form, "UpdateRows", "subtract"}},
      {"ScatterMul", {3, pure_form, "UpdateRows", "multiply"}},
      {"ScatterDiv", {3, pure_form, "UpdateRows", "divide"}},
      {"ScatterMin", {3, pure_form, "UpdateRows", "min"}},
      {"ScatterMax", {3, pure_form, "UpdateRows", "max"}},
      {"ScatterNdUpdate", {3, pure_form, "TensorScatterUpdate"}},
      {"ScatterNdAdd", {3, pure_form, "TensorScatterAdd"}},
      {"ScatterNdSub", {3, pure_form, "TensorScatterSub"}},
      {"ScatterNdMin", {3, pure_form, "TensorScatterMin"}},
      {"ScatterNdMax", {3, pure_form, "TensorScatterMax"}},
      {"StridedSliceAssign", {5, pure_form, "TensorStridedSliceUpdate"}},
      {"CountUpTo", {1, count_up}},
      {"RngSkip", {3, skip_draws}},
      {"RngReadAndSkip", {3, skip_draws}},
      {"LookupTableInsert", {3, pure_form, "TableWithEntries"}},
      {"LookupTableImport", {3, pure_form, "TableOfEntries"}},
      {"LookupTableRemove", {2, pure_form, "TableWithoutKeys"}},
  };
  constexpr std::string_view kResource = "Resource";
  if (op.starts_with(kResource)) op.remove_prefix(kResource.size());
  for (const std::string_view suffix : {"VariableOp", "V2"}) {
    if (op.ends_with(suffix)) op.remove_suffix(suffix.size());
  }
  const auto found = kForms.find(op);
  return found != kForms.end() ? &found->second : nullptr;
}

}  // namespace

bool can_lower_write(std::string_view op) { return find_form(op) != nullptr; }

Values lower_write(const Lowering& write) {
  const WriteForm* form = find_form(write.node.op);
  if (form == nullptr) {
    fail(ErrorCode::kUnimplemented, "{} ({}) is not supported during a call", write.node.name,
         write.node.op);
  }
  FL_CHECK(std::ssize(write.operands) == form->operands,
           "{} ({}): it has too few or too many inputs", write.node.name, write.node.op);
  return form->lower(write, *form);
}

ir::Value* lower_find_in_state(const Lowering& find) {
  const ir::Builder& builder = find.builder;
  ir::Value* found = builder.op("LookupTableFindV2"_op, find.operands);
  // Only a dense table has inputs, and its keys may be vectors.
  if (!find.array->inputs.empty()) return found;
  const auto value_shape = find.array->shape_attr("value_shape").value_or(ops::Ints());
  ir::Value* shape = builder.op("Shape"_op, {find.operands[1]}, {{"out_type", DType::kInt64}});
  shape = builder.op("ConcatV2"_op, {shape, builder.int_vector(value_shape, DType::kInt64),
                                     builder.int_scalar(0)});
  return builder.op("Reshape"_op, {found, shape});
}

ir::Value* draw_seed(const ir::Builder& builder, const Tensor& saved) {
  const ops::Ints shape(saved.shape().begin(), saved.shape().end());
  ir::Value* bits =
      builder.op("RandomUniformInt"_op,
                 {builder.int_vector(shape, DType::kInt64), builder.int_scalar(0, DType::kInt64),
                  builder.int_scalar(std::numeric_limits<std::int32_t>::max(), DType::kInt64)});
  return builder.op("Cast"_op, {bits}, {{"DstT", saved.dtype()}});
}

}  // namespace fuseline::importer
