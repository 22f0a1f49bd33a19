#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "kernels/matmul.h"

// The product of a recurrent layer's state with its weights, step after step.
//
// A lone row is bound by reading the weights, not by arithmetic, so it reads each weight once for
// two steps. Units are finished a block at a time. While a block's weights pass by, the units that
// were finished before it are multiplied for the next step as well. That step takes the blocks in
// the opposite order, which leaves it just the weights that it can share with the one after.
// Several rows take their terms in the same order, and so get the same bits.
//
// In kInt8, h can be rounded only once all its units are finished. So each step reads all weights,
// which are a quarter of the bytes.
namespace fuseline::kernels {

class ByteRows;

// Room for the product, which one step may begin for the next.
struct StateSums {
  MutableRows rows;  // At least two, as wide as the weights.
  bool has_head_start = false;
};

struct StateStep {
  std::int64_t rows;
  ConstRows h;
  MutableRows next_h;  // In the same allocation as h.
  StateSums* sums;
  bool is_h_zero;
  bool backwards;  // Alternates from step to step.
};

// Some adjacent units, and h's share of their gates: `count` sums for each gate in turn.
struct UnitBlock {
  std::int64_t first;
  std::int64_t count;
  ConstRows h_sums;  // Absent if they have been added to the input's share.
};

class StateWeights {
 public:
  struct Options {
    std::int64_t gates;
    bool h_is_units;  // Whether finishing a unit gives that element of the next h.
    const float* bias = nullptr;
    WeightFormat format = WeightFormat::kFloat32;
  };

  // `weights` has a row for each element of h, and the columns of one gate after another.
  StateWeights(const MatrixView& weights, const Options& options);

  using Finish = std::function<void(const UnitBlock& block)>;

  // Calls `finish` for all units, perhaps on several threads. With `h_is_units`, it has to write
  // them to step.next_h. Without, or with few weights, the units are all one block. A layer with no
  // bias may give the input's share as `x_sums`: one block is then added to that, to spare the L1
  // cache.
  void multiply(const Context& context, const StateStep& step, MutableRows x_sums,
                const Finish& finish) const;

  SharedWeights& packed() { return weights_; }

 private:
  struct Block {
    std::int64_t first;
    std::int64_t count;
  };
  // Rows [first, last) of the weights.
  struct Terms {
    std::int64_t first;
    std::int64_t last;
  };

  void sweep(const Context& context, const StateStep& step, const ByteRows* rounded_h,
             std::int64_t begin, std::int64_t end, const Finish& finish) const;
  void sweep_for_two_steps(const Context& context, const StateStep& step,
                           const Finish& finish) const;

  // Those of a block's terms that the step before could have added, and the rest.
  Terms early_terms(const Block& block, bool backwards) const;
  Terms late_terms(const Block& block, bool backwards) const;
  // c = a weights + addend, over some terms of a block. With no terms, it leaves c alone.
  void add_terms(const Block& block, Terms terms, std::int64_t rows, ConstRows a, ConstRows addend,
                 MutableRows c) const;
  const float* bias_of(const Block& block) const { return bias_.data() + gates_ * block.first; }

  std::int64_t gates_;
  std::int64_t depth_;
  std::vector<Block> blocks_;
  SharedWeights weights_;  // Its columns, and the bias, lie block after block.
  std::vector<float> bias_;
  bool is_finite_;  // If not, a zero in h cannot stand for a term that is left out.
};

}  // namespace fuseline::kernels
