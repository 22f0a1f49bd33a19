#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "core/check.h"
#include "core/context.h"
#include "ops/attrs.h"
#include "ops/type.h"

namespace fuseline::ops {

class AxisMap;
class WeightPacker;

// The types of a node's operands, as Op::infer() and Op::lower() see them.
class OperandTypes {
 public:
  OperandTypes() = default;
  OperandTypes(const OperandTypes&) = delete;
  OperandTypes& operator=(const OperandTypes&) = delete;
  virtual ~OperandTypes() = default;

  virtual int size() const = 0;
  // Throws kInvalidArgument past the end, so a node with too few operands is refused.
  virtual const Type& operator[](int index) const = 0;

  // For ops with regions: the types that a region yields when given arguments of these types.
  // The region keeps the types of the last call.
  virtual Types infer_region(int region, const Types& arguments) const;
};

// Runs the regions of a loop or branch for its op.
class RegionRunner {
 public:
  RegionRunner() = default;
  RegionRunner(const RegionRunner&) = delete;
  RegionRunner& operator=(const RegionRunner&) = delete;
  virtual ~RegionRunner() = default;

  // Moves from `arguments`, which may be the same tensors as `results`. Checks the deadline.
  virtual void run(int region, std::span<Tensor> arguments, std::span<Tensor> results) = 0;
};

// One execution of an op: its inputs, and the places for its outputs.
class Call {
 public:
  struct Input {
    std::uint32_t slot : 31;
    std::uint32_t is_last_use : 1;
  };
  // Inputs and outputs are positions in `slots`. An output that nobody reads has `wanted` 0.
  struct Frame {
    Tensor* const* slots = nullptr;
    std::span<const Input> inputs;
    std::span<Tensor> outputs;
    const std::uint8_t* wanted = nullptr;  // Null: all of them.
    RegionRunner* regions = nullptr;
  };

  Call(Context& context, const Frame& frame) : context_(context), frame_(frame) {}

  int size() const { return static_cast<int>(frame_.inputs.size()); }
  // Throws kInvalidArgument past the end.
  const Tensor& operator[](int index) const {
    if (index < 0 || index >= size()) refuse_input(index);
    return *frame_.slots[frame_.inputs[index].slot];
  }
  // The input, moved if nothing reads it afterwards. If the result is_exclusive(), the op may
  // overwrite it. Do not read that input again through operator[].
  Tensor take(int index);

  int output_count() const { return static_cast<int>(frame_.outputs.size()); }
  Tensor& output(int index = 0) { return frame_.outputs[index]; }
  // An output that is not wanted may be left undefined.
  bool wants(int index) const { return frame_.wanted == nullptr || frame_.wanted[index] != 0; }
  // Allocates an output, uninitialised, and returns it.
  Tensor& allocate(int index, DType dtype, Shape shape);

  Context& context() const { return context_; }
  ThreadPool& threads() const { return context_.threads(); }
  RegionRunner& regions() const { return *frame_.regions; }

 private:
  [[noreturn]] void refuse_input(int index) const;

  Context& context_;
  Frame frame_;
};

// An operation: its attributes (read by the constructor, from an AttrReader&), its inference, its
// axis map and its execution. Loaded graphs, constant folding and eager calls all run these same
// objects.
class Op {
 public:
  Op() = default;
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  virtual ~Op() = default;

  // One type for each output. Shapes that do not fit are no error here, since the node may lie in a
  // branch that never runs: say less, and leave the refusal to run(). Throw for a dtype or
  // attribute that is not supported, so that it is reported at load.
  virtual Types infer(const OperandTypes& in) const = 0;

  // Says which axes of the operands the results keep: see axis_map.h. An op that mixes them all
  // says nothing. The map has the results' types.
  virtual void map_axes(const OperandTypes& in, AxisMap& map) const = 0;

  // Called at most once, when a model is planned, to do ahead what depends on constants alone. An
  // op that packs its weights gets only their dtype and shape from then on. Eager calls and
  // constant folding run an op without it.
  virtual void lower(const OperandTypes& /*in*/, WeightPacker& /*packer*/) {}

  // Checks its inputs in full, whatever was inferred: any tensors may arrive. Many threads may be
  // in here at once.
  virtual void run(Call& call) const = 0;
};

}  // namespace fuseline::ops
