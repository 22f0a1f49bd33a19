#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "kernels/embedding_bag.h"
#include "ops/axis_map.h"
#include "ops/embedding/bag_options.h"
#include "ops/embedding/scratch.h"
#include "ops/embedding/table.h"
#include "ops/op.h"

// One lookup, from its operands to the kernel: what the ops that pool table rows share.
namespace fuseline::ops {

// Positions among a call's inputs.
struct BagOperands {
  int ids = 0;
  int rows = 0;
  int extent = 0;
  int weights = 0;
  int first_shard = 0;

  // EmbeddingBag's order, from operand `first` on.
  static BagOperands in_order(const BagOptions& options, int first = 0) {
    return {first + BagOptions::kIds, first + BagOptions::kRows, first + BagOptions::kExtent,
            first + options.weights_operand(), first + options.first_shard()};
  }
};

// These two are in bag_types.cc.
Type infer_bag(const OperandTypes& in, const BagOptions& options, const BagOperands& at);
// Labels the leading axes of the first result, which is the bag's or has its leading axes, and puts
// the labels on the operands. A bag that `broadcasts` may have 1 where that result has more.
void map_bag(const OperandTypes& in, const BagOptions& options, const BagOperands& at, AxisMap& map,
             bool broadcasts = false);

// Checks the operands and fills in all of `column` but where it writes. Returns the result's shape.
Shape prepare_bag(const Call& call, const BagOptions& options, const BagOperands& at,
                  Scratch& scratch, kernels::BagColumn& column);

// Runs the kernel over `rows` bags of each column, on threads. `names` is empty, or names each
// column for the message about a bad id.
void pool(const Call& call, std::span<const kernels::BagColumn> columns, std::int64_t rows,
          std::span<const std::string> names = {});

// Both steps, for a lookup with an output of its own.
Tensor run_bag(const Call& call, const BagOptions& options, const BagOperands& at);

}  // namespace fuseline::ops
