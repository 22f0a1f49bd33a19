#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ops/op.h"
#include "ops/weights/packed_constant.h"
#include "ops/weights/weight_store.h"

namespace fuseline::ops {

struct NamedWeights {
  std::string node;  // One that reads them.
  kernels::SharedWeights weights;
};

// Lowers the ops of one plan. They ask for their constants to be packed, and that is put off until
// the graph is gone. Each source can then be freed as soon as it is packed.
class WeightPacker {
 public:
  explicit WeightPacker(WeightStore& store) : store_(store) {}

  // Calls op.lower(). Returns the operands that are to be shape_only() when it runs.
  std::vector<int> lower(Op& op, const OperandTypes& in, std::string_view node);
  // Does the packing, before any op runs. Lists each of the ops' packed weights once.
  std::vector<NamedWeights> finish() &&;

  // These three are for Op::lower(). The result of pack() gets its weights in finish().
  std::shared_ptr<const PackedConstant> pack(const Tensor& constant, const MatrixStack& stack);
  // For weights that the op has packed by itself. They may be exchanged for equal ones.
  void adopt(kernels::SharedWeights& weights);
  // The op will read only the dtype and the shape of this constant operand.
  void release(int operand) { released_.push_back(operand); }

 private:
  struct Request {
    std::string node;
    Tensor source;
    std::shared_ptr<PackedConstant> packed;
  };

  WeightStore& store_;
  std::string_view node_;
  std::vector<int> released_;
  std::vector<Request> requests_;
  std::multimap<const std::byte*, std::shared_ptr<PackedConstant>> by_address_;
  std::vector<NamedWeights> listed_;
};

}  // namespace fuseline::ops
