#include <algorithm>

#include "core/visit.h"
#include "kernels/interactions.h"
#include "kernels/matmul_tiles.h"
#include "ops/axis_map.h"
#include "ops/interactions/field_pairs.h"
#include "ops/linalg/product_operand.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// BilinearPairs(w, fields...), in float32, for w of [pairs, width, width]:
//
//   y = concat([(fields[left[p]] w[p]) * fields[right[p]] for each p], axis)
//
// Each field is [batch, width], or each is [batch, 1, width]. A batch of 1 broadcasts in a pair.
class BilinearPairs final : public Op {
 public:
  explicit BilinearPairs(AttrReader& attrs)
      : pairs_(FieldPairs::read(attrs)),
        last_field_(pairs_.last_field()),
        axis_(attrs.get<std::int64_t>("axis")) {
    FL_CHECK(axis_ == 1 || axis_ == 2, "expected axis 1 or 2, found {}", axis_);
  }

  Types infer(const OperandTypes& in) const override {
    if (in[0].dtype != DType::kFloat32) refuse_unsupported(in[0].dtype);
    check_field_count(in.size() - 1);
    std::optional<Dims> shape = broadcast(in[static_cast<int>(1 + pairs_.left[0])].shape,
                                          in[static_cast<int>(1 + pairs_.right[0])].shape);
    if (!shape || std::ssize(*shape) <= axis_) return {Type(DType::kFloat32)};
    (*shape)[axis_] = (*shape)[axis_] * pairs_.count();
    return {Type(DType::kFloat32, shape)};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (int i = 1; i < in.size(); ++i) {
      map.mark(In(i), {.label = map.label(Out(), 0), .axis = 0, .broadcasts = true});
    }
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    const Tensor& w = in[0].constant;
    if (w.dtype() == DType::kFloat32 && w.rank() == 3) {
      w_.lower(in, 0, MatrixStack::on_last_axes(w.shape()), packer);
    }
  }

  void run(Call& call) const override {
    check_field_count(call.size() - 1);
    const Tensor& w = call[0];
    expect_min_rank(call[1], static_cast<int>(axis_) + 1, "a field");
    const std::int64_t width = call[1].shape().back();
    expect_shape(w, {pairs_.count(), width, width}, "the weights");
    expect_dtype(w, DType::kFloat32, "the weights");
    Shape shape = call[1].rank() == 2 ? Shape{0, width} : Shape{0, 1, width};
    std::vector<kernels::ConstRows> fields;
    fields.reserve(call.size() - 1);
    for (int i = 1; i < call.size(); ++i) {
      expect_rank(call[i], shape.rank(), "a field");
      shape[0] = call[i].dim(0);
      expect_shape(call[i], shape, "a field");
      fields.push_back({call[i].data<float>().data(), shape[0] == 1 ? 0 : width});
    }
    shape[0] = batch_of(call);
    shape[static_cast<int>(axis_)] *= pairs_.count();
    Tensor& y = call.allocate(0, DType::kFloat32, shape);
    if (y.size() == 0) return;

    const MatrixStack stack = MatrixStack::on_last_axes(w.shape());
    const kernels::SharedWeights unlowered =
        w_.is_packed() ? nullptr : PackedConstant::pack(w, stack);
    const kernels::PackedWeights& packed = unlowered ? *unlowered : *w_.packed_as(stack);
    const kernels::MutableRows out{y.mutable_data<float>().data(), pairs_.count() * width};
    const double each = kernels::product_nanoseconds(kRowsAtOnce, width, out.stride) / kRowsAtOnce;
    call.threads().parallel_for(shape[0], each, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; row += kRowsAtOnce) {
        call.context().check_deadline();
        fill_rows(fields, packed, row, std::min(kRowsAtOnce, end - row), out);
      }
    });
  }

 private:
  // Few enough that the fields stay in cache through all the pairs.
  static constexpr std::int64_t kRowsAtOnce = 24;

  void check_field_count(int count) const {
    FL_CHECK(last_field_ < count, "there is no field {} among {}", last_field_, count);
  }

  std::int64_t batch_of(const Call& call) const {
    std::int64_t batch = -1;
    for (std::int64_t p = 0; p < pairs_.count(); ++p) {
      const std::int64_t left = call[static_cast<int>(1 + pairs_.left[p])].dim(0);
      const std::int64_t right = call[static_cast<int>(1 + pairs_.right[p])].dim(0);
      FL_CHECK(left == right || left == 1 || right == 1,
               "two fields have batches of {} and {}, which do not broadcast", left, right);
      const std::int64_t rows = left == 1 ? right : left;
      FL_CHECK(batch < 0 || rows == batch, "two pairs of fields have batches of {} and {}", batch,
               rows);
      batch = rows;
    }
    return batch;
  }

  void fill_rows(std::span<const kernels::ConstRows> fields, const kernels::PackedWeights& w,
                 std::int64_t first, std::int64_t rows, kernels::MutableRows out) const {
    const std::int64_t width = w.columns();
    for (std::int64_t p = 0; p < pairs_.count(); ++p) {
      const kernels::MutableRows c = out.from(first, p * width);
      // A square matrix is always in panels.
      kernels::multiply_panels({.rows = rows,
                                .depth = width,
                                .panel_depth = width,
                                .columns = width,
                                .a = fields[pairs_.left[p]].from(first),
                                .b = w.floats(p),
                                .addend = {},
                                .c = c});
      kernels::multiply_in_place(c, fields[pairs_.right[p]].from(first), rows, width);
    }
  }

  FieldPairs pairs_;
  std::int64_t last_field_;
  std::int64_t axis_;
  ProductOperand w_;
};

const OpFamily kBilinearPairsFamily{
    "linear algebra",
    {define<BilinearPairs>(
        "BilinearPairs"_op,
        {.operands = {"w", variadic("fields")}, .internal = true, .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
