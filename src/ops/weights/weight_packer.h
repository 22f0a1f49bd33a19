#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ops/op.h"
#include "ops/weights/packed_constant.h"
#include "ops/weights/precisions.h"
#include "ops/weights/ready_weights.h"
#include "ops/weights/weight_store.h"

namespace fuseline::ops {

struct NarrowConstant;

struct NamedWeights {
  std::string node;  // One that reads them.
  kernels::SharedWeights weights;
};

// Weights that several ops read are in each list once.
struct LoweredWeights {
  std::vector<NamedWeights> packed{};
  std::vector<StoredWeights> report;
};

// Lowers the ops of one plan. They ask for their constants to be packed, and that is put off until
// the graph is gone. Each source can then be freed as soon as it is packed.
class WeightPacker {
 public:
  explicit WeightPacker(WeightStore& store, Precisions precisions = {})
      : store_(store), precisions_(precisions) {}

  // Calls op.lower(). Returns the operands that are to be shape_only() when it runs.
  std::vector<int> lower(Op& op, const OperandTypes& in, std::string_view node,
                         std::string_view op_name = {});
  // Does the packing, before any op runs. What is `ready` is neither packed nor read.
  LoweredWeights finish(std::vector<ReadyWeights> ready = {}) &&;
  // In place of that, for a compiled file: what a later finish() could be given.
  std::vector<ReadyWeights> make_ready() &&;

  // The rest is for Op::lower().
  Precision precision() const { return precisions_.products; }
  Precision table_precision() const { return precisions_.tables; }

  // Exactly, whatever the precision. The result gets its weights in finish().
  std::shared_ptr<const PackedConstant> pack(
      const Tensor& constant, const MatrixStack& stack,
      kernels::WeightFormat format = kernels::WeightFormat::kFloat32);
  // At precision(), which is not kExact. Null, and the reason is noted, if it all has to stay wide.
  // `parts` are the widths of runs of terms that are best rounded apart.
  std::shared_ptr<const NarrowConstant> narrow(const Tensor& constant, const MatrixStack& stack,
                                               const Ints& parts);
  // For weights that the op has packed by itself. They may be exchanged for equal ones.
  void adopt(kernels::SharedWeights& weights);
  // The op will read only the dtype and the shape of this constant operand.
  void release(int operand) { released_.push_back(operand); }

  // Why some of what the op packs or adopts is wider than the load asked for.
  void keep_wide(std::string reason) { reader_.reason = std::move(reason); }
  // For an op that does the work of several nodes: what follows is listed under this one.
  void report_as(std::string node) { reader_.node = std::move(node); }
  // The op reads the constant `source` as a table, which it holds in this format.
  void record_table(const Tensor& source, DType format, std::int64_t bytes,
                    std::string reason = {});

 private:
  struct Request {
    std::string node;
    Tensor source;
    std::shared_ptr<PackedConstant> packed;
  };

  // One op, and the weights of its products.
  struct Reader {
    std::string node;
    std::string_view op;
    std::string reason{};
    std::vector<std::shared_ptr<const PackedConstant>> constants{};
    std::vector<kernels::SharedWeights> adopted{};
  };

  void take_ready(std::vector<ReadyWeights> ready);
  void pack_requests();

  WeightStore& store_;
  Precisions precisions_;
  Reader reader_;  // The one that is being lowered.
  std::vector<Reader> readers_;
  std::vector<int> released_;
  std::vector<Request> requests_;
  std::multimap<const std::byte*, std::shared_ptr<PackedConstant>> by_address_;
  std::multimap<const std::byte*, std::shared_ptr<NarrowConstant>> narrowed_;
  std::vector<StoredWeights> tables_;
  std::set<const std::byte*> table_sources_;
};

}  // namespace fuseline::ops
