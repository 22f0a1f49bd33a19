#include "import/saved/addons_ops.h"

#include <initializer_list>
#include <utility>

namespace fuseline::importer {
namespace {

// Empty if it starts with none of them.
std::string_view after_prefix(std::string_view text,
                              std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (text.starts_with(prefix)) return text.substr(prefix.size());
  }
  return {};
}

// TensorFlow 1 allowed no namespace in an op's name.
std::string_view in_addons(std::string_view op) { return after_prefix(op, {"TFRA>", "Tfra"}); }

}  // namespace

std::string_view addons_table_action(std::string_view op) {
  return after_prefix(in_addons(op), {"CuckooHashTable", "HkvHashTable"});
}

std::string_view standard_op(std::string_view op) {
  using Spelling = std::pair<std::string_view, std::string_view>;
  constexpr Spelling kTableOps[] = {{"OfTensors", "MutableHashTableOfTensorsV2"},
                                    {"Import", "LookupTableImportV2"},
                                    {"Insert", "LookupTableInsertV2"},
                                    {"Remove", "LookupTableRemoveV2"},
                                    {"Size", "LookupTableSizeV2"}};
  // These only add kernels for the GPU.
  constexpr std::string_view kOthers[] = {"DynamicPartition",
                                          "DynamicStitch",
                                          "ParallelDynamicStitch",
                                          "SparseFillEmptyRows",
                                          "SparseReshape",
                                          "SparseSegmentSum",
                                          "SparseSegmentSumWithNumSegments"};
  const std::string_view name = in_addons(op);
  if (name.empty()) return op;
  for (const auto& [action, standard] : kTableOps) {
    if (addons_table_action(op) == action) return standard;
  }
  for (const std::string_view other : kOthers) {
    if (name == other) return other;
  }
  return name == "DynamicStitchFast" ? "DynamicStitch" : op;
}

}  // namespace fuseline::importer
