#include "compiler/needs/flow.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/tensor_values.h"

namespace fuseline::internal {
namespace {

using Values = std::vector<const ir::Value*>;

constexpr int kAll = -1;
// To one value. Sharding by division takes two, and a counter in a loop would take no end of them.
constexpr std::size_t kMostPaths = 3;

// Ops whose output holds the elements of an operand, or words cut from them.
struct Carrier {
  std::string_view op_names;
  int operand;
  int output;
};
constexpr Carrier kCarriers[] = {
    {"Identity EnsureShape CheckNumerics Cast Reshape ReshapeToSizes ExpandDims Squeeze Transpose "
     "Slice StridedSlice Tile TileBySizes BroadcastTo BroadcastToSizes Pad PadV2 ReverseV2 "
     "ReverseSequence Gather GatherV2 GatherNd Unique UniqueV2 UniqueWithCounts Max StringLower "
     "StringStrip StaticRegexReplace RegexReplace StringToNumber StringNGrams UnicodeEncode "
     "TensorListFromTensor TensorListScatter TensorListScatterV2 TensorListGetItem TensorListStack",
     0, 0},
    {"Unpack SplitV DynamicPartition", 0, kAll},
    {"Split", 1, kAll},
    {"ConcatV2 Pack Select SelectV2 Maximum TensorListScatterIntoExistingList", kAll, 0},
    {"StringSplit StringSplitV2 UnicodeDecode UnicodeDecodeWithOffsets", 0, 1},
    {"SparseFillEmptyRows SparseReorder SparseSlice RaggedFillEmptyRows RaggedGather", 1, 1},
    {"RaggedTensorToSparse", kAll, 1},
    {"RaggedTensorToTensor", 1, 0},
    {"SparseToDense", 2, 0},
};

Values carried_to(const ir::Node& node, int operand) {
  if (node.is("While")) return {node.region(1).argument(operand), node.output(operand)};
  if (node.is("Yield")) {
    const ir::Node* owner = node.parent()->owner();
    return owner != nullptr && owner->is("If") ? Values{owner->output(operand)} : Values{};
  }
  for (const Carrier& carrier : kCarriers) {
    if ((carrier.operand != kAll && carrier.operand != operand) ||
        !is_any(node, carrier.op_names)) {
      continue;
    }
    if (carrier.output != kAll) return {node.output(carrier.output)};
    return {node.outputs().begin(), node.outputs().end()};
  }
  return {};
}

// Follows the arithmetic that shards ids, offsets them into a shared table, or takes 1 - x.
std::optional<Path> rescaled(const ir::Node& node, int operand, Path path) {
  if (!is_any(node, "AddV2 Sub FloorDiv")) return std::nullopt;
  const Tensor* other = node.operand(1 - operand)->constant();
  if (other == nullptr || other->size() == 0 || !is_numeric(other->dtype())) return std::nullopt;
  if (is_floating(other->dtype())) {
    if (other->size() != 1) return std::nullopt;
    if (node.is("Sub") && operand == 1 && to_doubles(*other)[0] == 1) {
      path.is_complement = !path.is_complement;
    }
    return path;
  }
  if (operand == 1 && !node.is("AddV2")) return std::nullopt;
  const auto [least, most] = std::ranges::minmax(to_ints(*other));
  if (node.is("FloorDiv")) {
    path.divisor *= least;
  } else {
    path.offset += (node.is("Sub") ? -least : most) * path.divisor;
  }
  return path.divisor > 0 ? std::optional(path) : std::nullopt;
}

}  // namespace

std::vector<Reading> readings_of(const ir::Value& source) {
  std::vector<Reading> readings;
  std::unordered_map<const ir::Value*, std::vector<Path>> seen;
  const auto reach = [&](const ir::Value* value, Path path) {
    std::vector<Path>& paths = seen[value];
    if (paths.size() == kMostPaths || std::ranges::count(paths, path) > 0) return;
    paths.push_back(path);
    for (const ir::Use& use : value->uses()) readings.push_back({use.node, use.index, path});
  };
  reach(&source, {});
  for (std::size_t next = 0; next < readings.size();) {
    const auto [node, operand, path] = readings[next++];
    for (const ir::Value* value : carried_to(*node, operand)) reach(value, path);
    if (const auto changed = rescaled(*node, operand, path)) reach(node->output(), *changed);
  }
  return readings;
}

bool counts_entries(const ir::Value& source) {
  Values pending{&source};
  std::unordered_set<const ir::Value*> seen{&source};
  while (!pending.empty()) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    for (const auto [node, operand] : value->uses()) {
      if (operand == entry_operands(*node).values) return true;
      if (is_any(*node, "GatherNd StringSplit StringSplitV2")) continue;  // These make entries.
      const bool keeps_axis =
          node->traits().elementwise || node->op_name().starts_with("StringToHashBucket") ||
          is_any(*node, "LookupTableFindV2 AsString DynamicStitch Gather GatherV2");
      // The index of each element in a Unique stands for it, so all outputs count.
      const Values next = keeps_axis || node->is("Unique")
                              ? Values(node->outputs().begin(), node->outputs().end())
                              : carried_to(*node, operand);
      for (const ir::Value* output : next) {
        if (seen.insert(output).second) pending.push_back(output);
      }
    }
  }
  return false;
}

EntryOperands entry_operands(const ir::Node& node) {
  const std::string_view op = node.op_name();
  if (op.starts_with("SparseSegment")) return {.values = 1, .row_ids = 2};
  if (op.starts_with("Segment") || op.starts_with("UnsortedSegment")) {
    return {.values = 0, .row_ids = 1};
  }
  if (op == "SparseToDense") return {.indices = 0, .values = 2, .dense_shape = 1};
  if (op == "SparseReshape") return {.indices = 0, .dense_shape = 1};
  if (op == "RaggedFillEmptyRows") return {.values = 1, .row_ids = 0};
  if (op == "RaggedTensorToTensor") return {.values = 1};
  if (op == "RaggedTensorToSparse") return {.values = node.operand_count() - 1};
  if (is_any(node,
             "SparseFillEmptyRows SparseReorder SparseSlice SparseSoftmax SparseReduceSum "
             "SparseReduceMax SparseDenseCwiseMul SparseTensorDenseAdd SparseTensorDenseMatMul")) {
    return {.indices = 0, .values = 1, .dense_shape = 2};
  }
  return {};
}

bool is_any(const ir::Node& node, std::string_view op_names) {
  const std::string_view op = node.op_name();
  for (std::size_t at = op_names.find(op); at != std::string_view::npos;
       at = op_names.find(op, at + 1)) {
    const std::size_t end = at + op.size();
    if ((at == 0 || op_names[at - 1] == ' ') && (end == op_names.size() || op_names[end] == ' ')) {
      return true;
    }
  }
  return false;
}

}  // namespace fuseline::internal
