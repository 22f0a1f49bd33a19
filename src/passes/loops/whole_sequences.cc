#include "passes/loops/whole_sequences.h"

#include <algorithm>

#include "core/tensor_values.h"
#include "graph/axes.h"
#include "ops/linalg/dense.h"
#include "passes/loops/columns.h"
#include "passes/loops/total_ops.h"
#include "passes/loops/trip_count.h"
#include "passes/match/matmul.h"

namespace fuseline::passes {
namespace {

// A lifted value is kept for every step. Gates are narrower than this; a vocabulary is not.
constexpr std::int64_t kWidestLifted = 8192;
// Lifting recurses over the nodes of the body.
constexpr std::size_t kMostLifted = 1024;

bool is_float_product(const ir::Node* node) {
  return is_plain_matmul(node) && node->output()->type().dtype == DType::kFloat32;
}

// Lines flags up with the rows of matrices. Like Select, it refuses flags of another batch.
ir::Value* as_column_of(const ir::Builder& builder, ir::Operand flags, ir::Operand matrices) {
  ir::Operands sizes{sizes_of(builder, matrices, {matrices->type().rank() - 2}),
                     builder.int_vector({1})};
  if (flags->type().rank() == 2) sizes.insert(sizes.begin(), sizes_of(builder, flags, {0}));
  return builder.op("Reshape"_op, {flags, join_columns(builder, sizes)});
}

// The axes that an operand of the node names, once there is another in front.
ir::Operand moved_up(const ir::Builder& builder, const ir::Node& node, int operand) {
  const Tensor& named = *node.operand(operand)->constant();
  const int rank =
      std::max(node.operand(operand == 0 ? 1 : 0)->type().rank(), node.output()->type().rank());
  ops::Ints axes = to_ints(named);
  for (std::int64_t& axis : axes) axis += axis < 0 ? rank + 1 : 1;
  return builder.constant(from_ints(named.dtype(), named.shape(), axes));
}

}  // namespace

WholeSequences::WholeSequences(const ScanLoop& loop) : loop_(loop), builder_(loop.node()) {
  for (const ir::Operand& bound : step_bounds({loop.steps})) {
    for (const ScanLoop::Sequence& sequence : loop.sequences) {
      const ir::Dim rows = sequence.whole->type().dim(0);
      if (!bound_ && is_at_most(bound.value, rows)) {
        rows_ = rows;
        bound_ = bound;
      }
      if (provably_equal(rows_, rows)) {
        liftable_.insert(sequence.slice);
        lifted_[sequence.slice] = sequence.whole;
      }
    }
  }
  if (!bound_) return;
  liftable_.insert(loop.step);
  for (const ir::Node* node : loop.body().nodes()) {
    if (liftable_.size() < kMostLifted && can_lift_outputs(*node) && stays_small(*node)) {
      liftable_.insert(node->outputs().begin(), node->outputs().end());
    }
  }
}

ir::Operand WholeSequences::row_count() const {
  return rows_.is_known() ? builder_.int_scalar(rows_.value()) : bound_;
}

bool WholeSequences::can_lift_outputs(const ir::Node& node) const {
  const ir::Operands& operands = node.operands();
  const auto varies = [this](const ir::Operand& operand) { return can_lift(operand.value); };
  const auto is_ready = [&](const ir::Operand& operand) {
    return operand->type().rank() >= 0 && (varies(operand) || loop_.is_invariant(operand.value));
  };
  if (node.output_count() == 0 || node.purity() != ops::Purity::kPure ||
      std::none_of(operands.begin(), operands.end(), varies) ||
      !std::all_of(operands.begin(), operands.end(), is_ready)) {
    return false;
  }
  if (is_total_elementwise(node)) return true;
  if (node.is("Select"_op))
    return provably_same_shape(node.operand("t"_in)->type(), node.operand("e"_in)->type());
  if (is_float_product(&node))
    return node.operand("a"_in)->type().rank() == 2 && !varies(node.operand("b"_in));
  if (node.is("BiasAdd"_op))
    return node.input()->type().rank() == 2 && !varies(node.operand("bias"_in));
  if (const ir::AxisMap map = ir::axis_map_of(node); map.takes_leading_axes()) {
    for (int i = 0; i < node.operand_count(); ++i) {
      const bool names_axes = map[ops::In(i)].use == ir::AxisMap::Use::kAxes;
      if (names_axes ? operands[i]->constant() == nullptr : !varies(operands[i])) return false;
    }
    return true;
  }
  return std::all_of(node.outputs().begin(), node.outputs().end(),
                     [](const ir::Value* output) { return as_column_slice(output).has_value(); });
}

// Broadcasting against an invariant can make a value much larger than the sequences.
bool WholeSequences::stays_small(const ir::Node& node) const {
  const ir::Type& type = node.output()->type();
  if (type.rank() < 0 || type.rank() > 2) return false;
  const auto adds_nothing = [&](const ir::Operand& operand) {
    return operand->type().rank() == 0 ||
           (can_lift(operand.value) && operand->type().rank() == type.rank());
  };
  if (std::all_of(node.operands().begin(), node.operands().end(), adds_nothing)) return true;
  for (int axis = 0; axis < type.rank() && type.dtype != DType::kBool; ++axis) {
    const ir::Dim size = type.dim(axis);
    const auto has_size = [&](const ir::Operand& operand) {
      return can_lift(operand.value) && provably_equal(operand->type().dim(axis), size);
    };
    if (!(size.is_known() && size.value() <= kWidestLifted) &&
        std::none_of(node.operands().begin(), node.operands().end(), has_size)) {
      return false;
    }
  }
  return true;
}

ir::Operand WholeSequences::lift(ir::Operand value) {
  if (loop_.is_invariant(value.value)) return value;
  if (const auto found = lifted_.find(value.value); found != lifted_.end()) return found->second;
  const ir::Operand whole =
      value.value == loop_.step
          ? builder_.op("Range"_op, {builder_.int_scalar(0), row_count(), builder_.int_scalar(1)})
          : lift_output(*value.value);
  return lifted_[value.value] = whole;
}

// Lifted so that it broadcasts against values whose rank in one step is `rank`.
ir::Operand WholeSequences::lift_to_rank(ir::Operand value, int rank) {
  ir::Operand whole = lift(value);
  for (int has = value->type().rank(); has < rank && can_lift(value.value); ++has) {
    whole = builder_.op("ExpandDims"_op, {whole, builder_.int_scalar(1)});
  }
  return whole;
}

ir::Operand WholeSequences::lift_output(const ir::Value& value) {
  const ir::Node& node = *value.node();
  const int rank = value.type().rank();
  ops::OpId op = node.op();
  ir::Attrs attrs = node.attrs();
  ir::Operands operands;

  const ir::Node* product = node.is("BiasAdd"_op) ? node.input()->node() : &node;
  if (is_float_product(product)) {
    op = "Dense"_op;
    attrs = ops::DenseOptions{.has_bias = product != &node}.to_attrs();
    operands = {lift(product->operand("a"_in)), product->operand("b"_in)};
    if (product != &node) operands.push_back(node.operand("bias"_in));
  } else if (const std::optional<ColumnSlice> slice = as_column_slice(&value)) {
    return take_columns(builder_, lift(slice->whole), slice->first, slice->count);
  } else if (const ir::AxisMap map = ir::axis_map_of(node); map.takes_leading_axes()) {
    for (int i = 0; i < node.operand_count(); ++i) {
      const bool names_axes = map[ops::In(i)].use == ir::AxisMap::Use::kAxes;
      operands.push_back(names_axes ? moved_up(builder_, node, i) : lift(node.operand(i)));
    }
  } else if (node.is("Select"_op)) {
    op = "SelectV2"_op;
    const int condition_rank = node.operand("condition"_in)->type().rank();
    operands = {lift_to_rank(node.operand("condition"_in), condition_rank == 1 ? 1 : rank),
                lift(node.operand("t"_in)), lift(node.operand("e"_in))};
    if (condition_rank == 1 && rank == 2) {
      operands[0] = as_column_of(builder_, operands[0], operands[1]);
    }
  } else {
    if (node.is("BiasAdd"_op)) attrs = {};  // A matrix has its channels last in either format.
    for (const ir::Operand& operand : node.operands()) {
      operands.push_back(lift_to_rank(operand, rank));
    }
  }
  ir::Node& whole = builder_.node(op, operands, attrs);
  whole.set_name(node.name());
  return whole.output();
}

}  // namespace fuseline::passes
