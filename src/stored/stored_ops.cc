#include "stored/stored_ops.h"

#include <algorithm>
#include <string>

#include "graph/evaluator.h"

namespace fuseline::stored {
namespace {

// Its operands, attributes and meaning are part of the format, and never change.
struct OwnOp {
  std::string_view name;
  std::string_view attributes{};  // With spaces between them.
};

constexpr std::string_view kAnyAttributes = "*";

// docs/compiled-file.md specifies each, and the files in tests/data/compiled pin what it computes.
// To add an op or an attribute is to make a new format.
constexpr OwnOp kOwnOps[] = {
    {"DynamicGRU",
     "has_initial_h has_lengths has_recurrent_bias output_time_major reset_after reverse "
     "time_major"},
    {"DynamicLSTM",
     "forget_bias has_initial_c has_initial_h has_lengths output_time_major reverse time_major"},
    {"EmbeddingBag",
     "combiner default_id empty_row max_norm partition prune_ids prune_weights rows shards "
     "weighted"},
    {"EmbeddingLookup", "max_norm partition shards"},
    {"If"},
    {"Kernel", kAnyAttributes},
    {"Scan", "item_dtypes item_shapes last_only slice_shapes states"},
    {"TableEntries", "absent"},
    {"TableOfEntries"},
    {"TableWithEntries"},
    {"TableWithoutKeys"},
    {"UpdateAll", "combine"},
    {"UpdateRows", "combine"},
    {"While"},
    {"Widen"},
};

// Only a pass sets these on TensorFlow's ops.
constexpr std::string_view kAttributesOfPasses = "column_buckets";

bool lists(std::string_view names, std::string_view name) {
  return names == kAnyAttributes ||
         fmt::format(" {} ", names).find(fmt::format(" {} ", name)) != std::string::npos;
}

const OwnOp* find_own_op(std::string_view name) {
  const OwnOp* found = std::ranges::find(kOwnOps, name, &OwnOp::name);
  return found != std::end(kOwnOps) ? found : nullptr;
}

bool may_store(const OwnOp* own, std::string_view attribute) {
  return own != nullptr ? lists(own->attributes, attribute)
                        : !lists(kAttributesOfPasses, attribute);
}

[[noreturn]] void refuse_unknown(std::string_view what) {
  fail(ErrorCode::kUnimplemented,
       "{} is not supported; a later release of Fuseline may have written this file", what);
}

}  // namespace

ir::Attrs attributes_to_store(const ir::Node& node) {
  const OwnOp* own = find_own_op(node.op_name());
  if (node.traits().internal && own == nullptr) {
    fail(ErrorCode::kUnimplemented, "{}: a compiled file cannot hold this op", ir::describe(node));
  }
  ir::Attrs stored;
  for (const ir::Attrs::Entry& attribute : node.attrs().entries()) {
    if (may_store(own, attribute.name)) {
      stored.set(attribute.name, attribute.value);
    } else if (!attribute.is_default) {
      fail(ErrorCode::kUnimplemented, "{}: a compiled file cannot hold the attribute '{}'",
           ir::describe(node), attribute.name);
    }
  }
  return stored;
}

ops::OpId stored_op(std::string_view name) {
  const ops::OpSpec* spec = ops::find_op(name);
  if (spec == nullptr || (spec->traits.internal && find_own_op(name) == nullptr)) {
    refuse_unknown(fmt::format("the op {}", name));
  }
  return spec->id;
}

void expect_stored_attributes(const ir::Node& node, const ir::Attrs& given) {
  const OwnOp* own = find_own_op(node.op_name());
  for (const ir::Attrs::Entry& attribute : given.entries()) {
    if (node.attrs().find(attribute.name) == nullptr || !may_store(own, attribute.name))
      refuse_unknown(fmt::format("the attribute '{}' of {}", attribute.name, node.op_name()));
  }
}

}  // namespace fuseline::stored
