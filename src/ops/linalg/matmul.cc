#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/linalg/batched_product.h"
#include "ops/linalg/integer_operand.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

enum class Batching : std::uint8_t {
  kNone,       // MatMul
  kEqual,      // BatchMatMul
  kBroadcast,  // BatchMatMulV2, and V3, which names the dtype of its result
};

class MatMul final : public Op {
 public:
  MatMul(AttrReader& attrs, Batching batching, std::optional<DType> result_dtype = std::nullopt)
      : batching_(batching), result_dtype_(result_dtype) {
    const bool plain = batching == Batching::kNone;
    transposes_.a = attrs.get<bool>(plain ? "transpose_a" : "adj_x", false);
    transposes_.b = attrs.get<bool>(plain ? "transpose_b" : "adj_y", false);
    if (attrs.has("Tout")) result_dtype_ = attrs.get<DType>("Tout");
  }

  Types infer(const OperandTypes& in) const override {
    const Type& a = in[0];
    const Type& b = in[1];
    const DType dtype = result_dtype_.value_or(a.dtype);
    if (!is_numeric(dtype)) refuse_unsupported(dtype);
    std::optional<Dims> shape = Dims{};
    if (batching_ != Batching::kNone) shape = broadcast(batch_of(a), batch_of(b));
    if (shape) {
      shape->push_back(a.dim(transposes_.a ? -1 : -2));
      shape->push_back(b.dim(transposes_.b ? -2 : -1));
    }
    return {Type(dtype, shape)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const int rows = batching_ == Batching::kNone ? 0 : -2;
    const int columns = rows + 1;
    map.keep(In(0), transposes_.a ? columns : rows, Out(), rows);
    map.keep(In(1), transposes_.b ? rows : columns, Out(), columns);
    if (batching_ == Batching::kNone) return;
    for (const int i : {0, 1}) map.broadcast(In(i), Out(), /*skipped=*/2);
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    const Tensor& b = in[1].constant;
    const DType dtype = result_dtype_.value_or(b.dtype());
    if (in[0].dtype == DType::kInt8 && !transposes_.a && is_integer(dtype) && size_of(dtype) <= 4) {
      int8_b_ = lower_int8_matrix(in, 1, transposes_.b, packer);
    } else if (b.rank() >= 2 && (dtype == b.dtype() || dtype == DType::kFloat32)) {
      b_.narrow_or_lower(in, 1, MatrixStack::on_last_axes(b.shape(), transposes_.b), packer);
    }
  }

  void run(Call& call) const override {
    const Tensor& a = call[0];
    const Tensor& b = call[1];
    const auto expect = batching_ == Batching::kNone ? expect_rank : expect_min_rank;
    expect(a, 2, "the left matrix");
    expect(b, 2, "the right matrix");
    FL_CHECK(batching_ != Batching::kEqual ||
                 a.shape().slice(0, a.rank() - 2) == b.shape().slice(0, b.rank() - 2),
             "the batch sizes of {} and {} must be equal", a.shape(), b.shape());
    const Context& context = call.context();
    if (int8_b_) {
      const Tensor sums = int8_product(context, a, *int8_b_->weights);
      call.output() = cast(context, sums, result_dtype_.value_or(DType::kInt8));
      return;
    }
    if (!result_dtype_) {
      call.output() = batched_product(context, a, b, transposes_, b_);
      return;
    }
    const DType dtype = *result_dtype_;
    const Tensor right = b_.is_packed() ? shape_only(dtype, b.shape()) : cast(context, b, dtype);
    call.output() = batched_product(context, cast(context, a, dtype), right, transposes_, b_);
  }

 private:
  static std::optional<Dims> batch_of(const Type& type) {
    if (type.rank() < 2) return std::nullopt;
    return Dims(type.shape->begin(), type.shape->end() - 2);
  }

  Batching batching_;
  Transposes transposes_;
  std::optional<DType> result_dtype_;
  ProductOperand b_;
  std::shared_ptr<const PackedConstant> int8_b_;
};

const OpFamily kMatmulFamily{
    "linear algebra",
    {define<MatMul, Batching::kNone>("MatMul"_op, {.operands = {"a", "b"}}),
     // Its operands are dense, in float32 or bfloat16: "sparse" is a hint that they have many
     // zeros.
     define<MatMul, Batching::kNone, DType::kFloat32>("SparseMatMul"_op, {.operands = {"a", "b"}}),
     define<MatMul, Batching::kEqual>("BatchMatMul"_op, {.operands = {"x", "y"}}),
     define<MatMul, Batching::kBroadcast>("BatchMatMulV2"_op,
                                          {.operands = {"x", "y"}, .aliases = {"BatchMatMulV3"}})}};

}  // namespace
}  // namespace fuseline::ops
