#include "compiler/input_hints/hints.h"

#include <algorithm>
#include <set>

#include "compiler/input_hints/flow.h"
#include "core/tensor_values.h"
#include "ops/tables/table.h"
#include "passes/columns/example_features.h"

namespace fuseline::internal {
namespace {

using Role = InputHints::Role;

constexpr std::int64_t kMostWords = 4096;

// `features` are those of the graph, if `source` is one of its inputs.
InputHints hints_of(const ir::Value& source, Flow& flow,
                    std::span<const passes::ParsedFeature> features = {});

std::optional<std::int64_t> known(ir::Dim size) {
  return size.is_known() ? std::optional(size.value()) : std::nullopt;
}

const Tensor* scalar_constant(const ir::Operand& operand) {
  const Tensor* constant = operand->constant();
  return constant != nullptr && constant->size() == 1 ? constant : nullptr;
}

// Whether a condition is checked, and not just used.
bool is_asserted(const ir::Value& condition) {
  std::vector<const ir::Value*> pending{&condition};
  std::set<const ir::Node*> seen;
  while (!pending.empty()) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    for (const ir::Use& use : value->uses()) {
      const ir::Node& node = *use.node;
      if (node.is_any({"Assert"_op, "If"_op}) && node.purity() == ops::Purity::kEffect) return true;
      if (node.is_any({"All"_op, "LogicalAnd"_op}) && seen.insert(&node).second) {
        pending.push_back(node.output());
      }
    }
  }
  return false;
}

// What the elements that are read here must stay below.
std::optional<std::int64_t> bound_at(const ir::Node& node, int operand) {
  const auto is = [&](ops::OperandName name) { return node.is_operand(operand, name); };
  if (node.is_any({"Gather"_op, "GatherV2"_op}) && is("indices"_in)) {
    const auto axis = node.is("Gather"_op) ? node.attrs().get<std::int64_t>("batch_dims")
                                           : node.operand("axis"_in)->type().single_int();
    return axis ? known(node.operand("params"_in)->type().dim(static_cast<int>(*axis)))
                : std::nullopt;
  }
  if (node.has_operand("segment_ids"_in) && is("indices"_in))
    return known(node.operand("data"_in)->type().dim(0));
  if (node.is("DynamicPartition"_op) && is("partitions"_in)) return node.output_count();
  if (node.is("OneHot"_op) && is("indices"_in))
    return node.operand("depth"_in)->type().single_int();
  if (node.is_any({"DenseBincount"_op, "Bincount"_op}) && operand == 0) {
    return node.operand("size"_in)->type().single_int();
  }
  const bool is_below = node.is(operand == 0 ? "Less"_op : "Greater"_op);
  const bool is_at_most = node.is(operand == 0 ? "LessEqual"_op : "GreaterEqual"_op);
  if ((is_below || is_at_most) && is_asserted(*node.output())) {
    const auto bound = node.operand(1 - operand)->type().single_int();
    if (bound) return *bound + (is_at_most ? 1 : 0);
  }
  return std::nullopt;
}

void note_numbers(const Reading& reading, InputHints& hints) {
  const auto& [node, operand, path, part] = reading;
  if (const auto bound = bound_at(*node, operand)) {
    const std::int64_t limit = *bound * path.divisor - path.offset;
    if (limit > 0) hints.id_limit = std::min(limit, hints.id_limit.value_or(limit));
  }
  if (node->is("Bucketize"_op)) hints.boundaries = node->attrs().get<ops::Floats>("boundaries");
  if (node->is_any({"AsString"_op, "FloorMod"_op, "SparseCross"_op, "SparseCrossHashed"_op}))
    hints.is_hashed = true;
  if (node->is_any({"Log"_op, "Log1p"_op, "Sqrt"_op, "Rsqrt"_op}) ||
      (node->is("Pow"_op) && operand == 0)) {
    hints.is_positive = true;
  }
}

// Evenly spaced, as a vocabulary is often sorted by frequency.
Tensor some_keys(const ops::Table& table) {
  const Tensor keys = table.keys();
  const std::int64_t count = std::min(keys.size(), kMostWords);
  Tensor chosen = Tensor::uninitialized(keys.dtype(), {count});
  const std::size_t bytes = size_of(keys.dtype());
  for (std::int64_t i = 0; i < count; ++i) {
    std::copy_n(keys.bytes() + i * keys.size() / count * bytes, bytes,
                chosen.mutable_bytes() + i * bytes);
  }
  return chosen.clone();
}

void note_words(const Reading& reading, InputHints& hints) {
  const auto& [node, operand, path, part] = reading;
  if (node->is("LookupTableFindV2"_op) && node->is_operand(operand, "keys"_in) &&
      !hints.vocabulary.defined()) {
    const ops::Table* table = ops::Table::of(node->operand("table_handle"_in)->type());
    if (table != nullptr && table->size() > 0) hints.vocabulary = some_keys(*table);
  }
  if (operand != 0) return;
  if (node->is("StringToNumber"_op)) hints.spelled = node->output()->type().dtype;
  if (hints.separator) return;
  if (node->is_any({"UnicodeDecode"_op, "UnicodeDecodeWithOffsets"_op})) hints.separator = "";
  if (node->is_any({"RegexSplitWithOffsets"_op, "WhitespaceTokenizeWithOffsetsV2"_op}))
    hints.separator = " ";
  if (node->is_any({"StringSplit"_op, "StringSplitV2"_op})) {
    const Tensor* given =
        scalar_constant(node->operand(node->is("StringSplit"_op) ? "delimiter"_in : "sep"_in));
    const std::string_view text = given != nullptr ? given->item<std::string_view>() : " ";
    // The first op takes a set of characters, and none splits into bytes.
    hints.separator = node->is("StringSplit"_op) ? text.substr(0, 1) : text.empty() ? " " : text;
  }
}

void note_padding(const Reading& reading, DType dtype, InputHints& hints) {
  const auto& [node, operand, path, part] = reading;
  if (!node->is("NotEqual"_op) || path.is_shifted() || hints.padding.defined()) return;
  const Tensor* marker = scalar_constant(node->operand(1 - operand));
  if (marker != nullptr && (marker->dtype() == DType::kString) == (dtype == DType::kString)) {
    hints.padding = marker->clone();
  }
}

// Row lengths are the differences of neighbouring splits.
bool is_differenced(const ir::Node& node) {
  if (!node.is("Sub"_op)) return false;
  const ir::Node* ends = node.operand(0)->made_by("StridedSlice"_op);
  const ir::Node* starts = node.operand(1)->made_by("StridedSlice"_op);
  return ends != nullptr && starts != nullptr && ends->input() == starts->input() &&
         ends->input()->type().rank() == 1 && ends->output()->type().rank() == 1;
}

Role role_at(const Reading& reading, DType dtype) {
  const auto& [node, operand, path, part] = reading;
  if (is_floating(dtype)) {
    if (!node->is("RealDiv"_op) || operand != 1) return Role::kValues;
    return path.is_complement ? Role::kDropRate : Role::kKeepProbability;
  }
  if (!is_integer(dtype) || path.is_shifted()) return Role::kValues;
  switch (part) {
    case ir::AxisMap::Part::kIndices: return Role::kIndices;
    case ir::AxisMap::Part::kDenseShape: return Role::kDenseShape;
    case ir::AxisMap::Part::kRowIds: return Role::kRowIds;
    case ir::AxisMap::Part::kRowSplits: return Role::kRowSplits;
    default: return is_differenced(*node) ? Role::kRowSplits : Role::kValues;
  }
}

void note_width(const Reading& reading, const ir::Value& source, InputHints& hints) {
  const auto& [node, operand, path, part] = reading;
  const auto depth_of = [&](const ir::Operand& matrix, std::string_view transposed) {
    return known(matrix->type().dim(reading.node->attrs().get<bool>(transposed) ? 1 : 0));
  };
  if (node->is("SparseTensorDenseMatMul"_op) &&
      (node->is_operand(operand, "a_indices"_in) || node->is_operand(operand, "a_shape"_in))) {
    hints.width = depth_of(node->operand("b"_in), "adjoint_b");
  }
  if (operand != 0 || node->input().value != &source) return;
  if (node->is("MatMul"_op)) hints.width = depth_of(node->operand("b"_in), "transpose_b");
  if (node->is_any({"Reshape"_op, "ReshapeToSizes"_op})) {
    const ir::Type& result = node->output()->type();
    ir::Dim row = 1;
    for (int axis = 1; axis < result.rank(); ++axis) row = row * result.dim(axis);
    if (known(row) > 1) hints.width = row.value();
  }
}

void note_records(const ir::Node& node, std::span<const passes::ParsedFeature> features, Flow& flow,
                  InputHints& hints) {
  if (node.is("DecodeCSV"_op) && hints.fields.empty()) {
    hints.role = Role::kCsv;
    hints.separator = node.attrs().get<std::string>("field_delim");
    for (const ir::Value* column : node.outputs()) {
      hints.fields.push_back({.dtype = column->type().dtype, .hints = hints_of(*column, flow)});
    }
  }
  // An empty string is a message of any type.
  if (node.is("DecodeProtoV2"_op)) hints.role = Role::kRecord;
  for (const passes::ParsedFeature& feature : features) {
    if (feature.reader != &node) continue;
    const FeatureSpec& spec = feature.spec;
    hints.role = Role::kRecord;
    hints.record = spec.record;
    const bool is_new = std::ranges::none_of(hints.fields, [&](const FieldHints& field) {
      return field.name == spec.name && field.is_list == spec.in_sequence;
    });
    if (!is_new) continue;
    FieldHints& field =
        hints.fields.emplace_back(FieldHints{.name = spec.name,
                                             .dtype = spec.dtype,
                                             .is_list = spec.in_sequence,
                                             .is_repeated = feature.is_repeated,
                                             .item_size = feature.item_size,
                                             .hints = hints_of(*feature.values, flow)});
    field.hints.per_entry = field.is_repeated;
  }
}

InputHints hints_of(const ir::Value& source, Flow& flow,
                    std::span<const passes::ParsedFeature> features) {
  InputHints hints;
  const DType dtype = source.type().dtype;
  for (const Reading& reading : flow.readings_of(source)) {
    note_numbers(reading, hints);
    note_words(reading, hints);
    note_padding(reading, dtype, hints);
    note_width(reading, source, hints);
    if (hints.role == Role::kValues) hints.role = role_at(reading, dtype);
    // Other records within records are left to the plain strings, which also ends any cycle.
    if (dtype == DType::kString && reading.operand == 0 && source.node() == nullptr) {
      note_records(*reading.node, features, flow, hints);
    }
  }
  return hints;
}

// The time-major sequence that this node walks along, if any.
const ir::Type* sequence_at(const ir::Node& node) {
  const bool is_block = node.is_any({"BlockLSTM"_op, "BlockLSTMV2"_op});
  if (!is_block &&
      !node.is_any({"TensorListFromTensor"_op, "TensorListScatter"_op, "TensorListScatterV2"_op,
                    "TensorListScatterIntoExistingList"_op})) {
    return nullptr;
  }
  const ir::Type& type = node.operand(is_block ? "x"_in : "tensor"_in)->type();
  return type.rank() >= 3 ? &type : nullptr;
}

}  // namespace

GraphHints hints_of(const ir::Graph& graph) {
  GraphHints hints;
  Flow flow;
  ir::Dims batch_sizes;
  for (const ir::Node* node : graph.root().all_nodes()) {
    std::optional<std::int64_t> steps;
    if (const ir::Type* sequence = sequence_at(*node)) {
      if (sequence->dim(1).is_symbolic()) batch_sizes.push_back(sequence->dim(1));
      steps = known(sequence->dim(0));
    } else if (node->is("Unpack"_op) && node->input()->type().rank() == 3) {
      steps = node->output_count();  // An unrolled loop.
    }
    if (steps > 1) hints.steps = std::min(*steps, hints.steps.value_or(*steps));
  }
  const std::vector<passes::ParsedFeature> features = passes::parsed_features(graph);
  for (const ir::Value* input : graph.root().arguments()) {
    InputHints& made = hints.inputs.emplace_back(hints_of(*input, flow, features));
    made.time_major = std::ranges::count(batch_sizes, input->type().dim(1)) > 0;
    made.per_entry = flow.counts_entries(*input);
  }
  return hints;
}

}  // namespace fuseline::internal
