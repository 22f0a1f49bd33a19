#include "passes/embedding/padded_lookup.h"

#include <algorithm>

#include "ops/operand_checks.h"
#include "passes/embedding/dense_read.h"
#include "passes/embedding/idioms.h"
#include "passes/embedding/lookup_pass.h"
#include "passes/embedding/record.h"
#include "passes/match/axes.h"
#include "passes/rewriter.h"
#include "passes/simplify/uniform.h"

// sum(where(mask, table[ids] * weights * ..., 0), axis=-2). Whatever then divides the sums has only
// a row for each bag to work on, and stays as it is.
namespace fuseline::passes::embedding {
namespace {

using ir::Node;
using ir::Operand;

// Real graphs have 2 at most: weights, and a mask of zeros and ones.
constexpr int kMostSteps = 4;

struct PaddedLookup {
  DenseRead read;
  // These have the rows' rank or less, and a last axis of size 1 if they have any.
  ir::Operands factors{};
  Operand mask{};
  bool mask_marks_padding = false;
  std::string obstacle{};  // If not empty: why it does not fuse.
};

// The value that gives each id's row one number, which `spread` may have tiled along the row.
Operand as_one_per_id(Operand spread, const ir::Type& rows) {
  if (const Node* tile = spread->made_by("Tile"_op)) {
    ops::Ints along_row(std::max(spread->type().rank(), 1), 1);
    along_row.back() = rows.dim(-1).value();
    if (tile->operand("multiples"_in)->type().ints() == along_row) spread = tile->input();
  }
  const ir::Type& type = spread->type();
  const bool fits = type.rank() == 0 || (type.rank() <= rows.rank() && type.dim(-1).is(1));
  return fits ? spread : Operand();
}

// Each of these returns an obstacle, or nothing.

std::string absorb_factor(PaddedLookup& lookup, Operand factor, const ir::Type& rows) {
  if (lookup.mask) return "the rows are weighted after they are masked";
  const Operand weights = as_one_per_id(factor, rows);
  if (!weights || weights->type().dtype != rows.dtype)
    return fmt::format("expected one weight for each id, found {}", factor->type());
  lookup.factors.push_back(weights);
  return {};
}

std::string absorb_mask(PaddedLookup& lookup, const Node& select, bool marks_padding) {
  const ir::Type& condition = select.operand("condition"_in)->type();
  const ir::Type& rows = select.operand(marks_padding ? "e"_in : "t"_in)->type();
  const Operand zeros = select.operand(marks_padding ? "t"_in : "e"_in);
  if (lookup.mask) return "the rows are masked twice";
  if (!is_filled_with(zeros, 0) || !simplify::fits_within(zeros->type(), rows))
    return "expected the masked rows to become zeros";
  // The older op broadcasts nothing.
  const bool is_sure = select.is("SelectV2"_op) || (provably_same_shape(condition, rows) &&
                                                    provably_same_shape(zeros->type(), rows));
  lookup.mask = as_one_per_id(select.operand("condition"_in), rows);
  lookup.mask_marks_padding = marks_padding;
  if (is_sure && lookup.mask) return {};
  return fmt::format("expected a mask with one flag for each id, found {}", condition);
}

bool has_one_reader(Operand value) {
  return std::ranges::count_if(value->uses(), [](const ir::Use& use) {
           return !gives_sizes(*use.node) && !use.node->is("ZerosLike"_op);
         }) == 1;
}

// Absent unless gathered rows reach `value` through products and selections alone.
std::optional<PaddedLookup> trace_padded_rows(Operand value, int steps) {
  const Node* node = value->node();
  std::optional<PaddedLookup> found;
  if (const std::optional<DenseRead> read = match_dense_read(value)) {
    found = {*read};
  } else if (steps > 0 && node != nullptr && node->is_any({"Mul"_op, "Select"_op, "SelectV2"_op})) {
    // The rows are one of the last two operands.
    const int first = node->operand_count() - 2;
    for (int side = 0; side < 2 && (!found || !found->obstacle.empty()); ++side) {
      const Operand rows = node->operand(first + side);
      std::optional<PaddedLookup> inner = trace_padded_rows(rows, steps - 1);
      if (!inner) continue;
      if (inner->obstacle.empty()) {
        inner->obstacle = node->is("Mul"_op)
                              ? absorb_factor(*inner, node->operand(1 - side), rows->type())
                              : absorb_mask(*inner, *node, /*marks_padding=*/side == 1);
      }
      found = std::move(inner);
    }
  }
  if (found && found->obstacle.empty() && !has_one_reader(value))
    found->obstacle = "something else reads the rows before they are pooled";
  return found;
}

bool reduces_last_axis_of_ids(const Node& node) {
  if (!node.has_operand("reduction_indices"_in)) return false;
  const int rank = node.input()->type().rank();
  const auto axis = node.operand("reduction_indices"_in)->type().single_int();
  return rank >= 3 && ops::known_axis(axis, rank) == rank - 2;
}

std::string obstacle_in(const Node& pooling, const PaddedLookup& lookup) {
  const ir::Type& rows = pooling.input()->type();
  if (!lookup.obstacle.empty()) return lookup.obstacle;
  if (!pooling.is_any({"Sum"_op, "Mean"_op}))
    return fmt::format("expected a sum or a mean of the rows, found {}", pooling.op_name());
  if (size_of(rows.dtype) < 4) return fmt::format("the rows are summed in {}", rows.dtype);
  if (pooling.is("Mean"_op) && (lookup.mask || !lookup.factors.empty()) && !rows.dim(-2).is_known())
    return "a mean that counts the padding needs a fixed number of ids";
  return {};
}

Operand without_last_axis(Operand column, const Rewriter& rewriter) {
  const int rank = column->type().rank();
  if (rank == 0) return column;
  const Node* expand = column->made_by("ExpandDims"_op);
  if (expand != nullptr && is_last_axis(expand->operand("dim"_in), rank)) {
    return expand->input();
  }
  return rewriter.op("Squeeze"_op, {column}, {{"squeeze_dims", ops::Ints{rank - 1}}});
}

void replace_pooling(Node& pooling, const PaddedLookup& lookup) {
  Rewriter rewriter(pooling);
  Operand mask = lookup.mask ? without_last_axis(lookup.mask, rewriter) : Operand();
  if (lookup.mask_marks_padding) mask = rewriter.op("LogicalNot"_op, {mask});
  Operand weights;
  for (const Operand& factor : lookup.factors) {
    const Operand next = without_last_axis(factor, rewriter);
    weights = weights ? rewriter.op("Mul"_op, {weights, next}) : next;
  }

  ops::BagOptions options = lookup.read.options;
  options.rows = mask ? ops::RowFormat::kMasked : ops::RowFormat::kPadded;
  options.weighted = static_cast<bool>(weights);
  const bool is_plain_mean = pooling.is("Mean"_op) && !mask && !weights;
  if (is_plain_mean) {
    options.combiner = ops::Combiner::kMean;
    options.empty_row = ops::EmptyRow::kNaN;
  }
  ir::Operands operands{lookup.read.ids, mask, weights, lookup.read.table};
  std::erase(operands, Operand());
  Fusion record = bag_record(kEmbeddingLookupPass, *lookup.read.gather, pooling,
                             {{"params", lookup.read.table},
                              {"ids", lookup.read.ids},
                              {"mask", mask},
                              {"weights", weights}});
  // Errors are about the ids, so they name the gather.
  rewriter.set_name(lookup.read.gather->name());
  Node& bag = rewriter.node("EmbeddingBag"_op, operands, options.to_attrs());

  const ir::Type& rows = pooling.input()->type();
  ir::Value* result = bag.output();
  if (pooling.is("Mean"_op) && !is_plain_mean) {
    const auto count = static_cast<double>(rows.dim(-2).value());
    result = rewriter.op("RealDiv"_op, {result, rewriter.float_scalar(count, rows.dtype)});
  }
  if (pooling.attrs().get<bool>("keep_dims"))
    result = rewriter.op("ExpandDims"_op, {result, rewriter.int_scalar(rows.rank() - 2)});
  record.replaced = Rewriter::replace(pooling.output(), result);
  bag.notes().fusions.push_back(std::move(record));
}

}  // namespace

bool fuse_padded_lookup(Node& node) {
  if (!reduces_last_axis_of_ids(node)) return false;
  const std::optional<PaddedLookup> lookup = trace_padded_rows(node.input(), kMostSteps);
  // Ids that are checked outside a branch must be checked whether or not it is taken.
  if (!lookup || lookup->read.gather->parent() != node.parent()) return false;
  if (std::string reason = obstacle_in(node, *lookup); !reason.empty()) {
    return Rewriter::decline(
        node, {std::string(kEmbeddingLookupPass), std::string(node.name()), std::move(reason)});
  }
  replace_pooling(node, *lookup);
  return true;
}

}  // namespace fuseline::passes::embedding
