// A sparse tensor as one value, or as one for each row: how map_fn carries it through a loop.
// TensorFlow gives each such value an axis of 3, for its parts.

#include <algorithm>
#include <memory>

#include "ops/array/gather.h"
#include "ops/array/strided_copy.h"
#include "ops/inference.h"
#include "ops/invoke.h"
#include "ops/lists/tensor_list.h"
#include "ops/operand_checks.h"
#include "ops/sparse/coo.h"

namespace fuseline::ops {
namespace {

constexpr std::int64_t kSparseParts = 3;

struct SparseVariant : Variant {
  static constexpr std::string_view kName = "a sparse tensor";

  explicit SparseVariant(Coo coo) : coo(std::move(coo)) {}

  Coo coo;
};

Tensor as_variant(Coo coo) {
  return Object::wrap(DType::kVariant, std::make_unique<SparseVariant>(std::move(coo)),
                      {kSparseParts});
}

[[noreturn]] void refuse_sparse_as_text() {
  fail(
      ErrorCode::kUnimplemented,
      "sparse tensors are not serialized as strings: pass their indices, values and shape instead");
}

Tensor as_variant_rows(const Context& context, const Coo& whole) {
  FL_CHECK(whole.rank() > 1, "expected a sparse tensor of at least 2 axes, found {}", whole.shape);
  flat_positions(context, whole.indices, whole.shape);  // Refuses an index outside the shape.
  const std::int64_t rank = whole.rank() - 1;
  Tensor inner = context.allocate(DType::kInt64, {whole.size(), rank});
  for (std::int64_t i = 0; i < whole.size(); ++i) {
    FL_CHECK(i == 0 || precedes(whole.at(i - 1), whole.at(i)),
             "indices must be in row-major order, each once, but indices[{}] is not", i);
    std::ranges::copy(whole.at(i).subspan(1), inner.mutable_data<std::int64_t>().data() + i * rank);
  }

  auto rows = std::make_unique<TensorList>(DType::kVariant, Ints{kSparseParts});
  rows->resize(whole.shape[0]);
  context.expect_room(rows->size(), 2 * sizeof(SparseVariant));
  std::int64_t end = 0;
  for (std::int64_t row = 0; row < rows->size(); ++row) {
    const std::int64_t first = end;
    while (end < whole.size() && whole.at(end)[0] == row) ++end;
    rows->set(row, as_variant(Coo{inner.view(first * rank, {end - first, rank}),
                                  whole.values.view(first, {end - first}),
                                  whole.shape.slice(1, whole.rank())}));
  }
  return Object::wrap(DType::kVariant, std::move(rows), {whole.shape[0], kSparseParts});
}

class SerializeSparse final : public Op {
 public:
  SerializeSparse(AttrReader& attrs, bool by_row) : by_row_(by_row) {
    if (attrs.get<DType>("out_type", DType::kString) != DType::kVariant) refuse_sparse_as_text();
  }

  Types infer(const OperandTypes& in) const override {
    if (!by_row_) return only(Type::vector(DType::kVariant, kSparseParts));
    const std::optional<Dims> shape = in[2].spelled_shape();
    const Dim rows = shape && !shape->empty() ? shape->front() : Dim();
    return only(Type(DType::kVariant, Dims{rows, kSparseParts}));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    element_bytes(call[1]);  // Refuses lists, which would let objects nest without limit.
    Coo coo = Coo::read(call[0], call[1], call[2]);
    call.output() = by_row_ ? as_variant_rows(call.context(), coo) : as_variant(std::move(coo));
  }

 private:
  bool by_row_;
};

// Several become the rows of one, which is as large as the largest along each axis.
class DeserializeSparse final : public Op {
 public:
  explicit DeserializeSparse(AttrReader& attrs) : dtype_(attrs.get<DType>("dtype")) {}

  Types infer(const OperandTypes& in) const override {
    if (in[0].dtype != DType::kVariant) refuse_sparse_as_text();
    return coo_types({}, {}, Type(dtype_));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    if (const auto* rows = dynamic_cast<const TensorList*>(&Object::unwrap<Variant>(call[0]))) {
      return stacked(call.context(), rows->items()).emit(call);
    }
    checked(call[0]).emit(call);
  }

 private:
  const Coo& checked(const Tensor& variant) const {
    const Coo& coo = Object::unwrap<SparseVariant>(variant).coo;
    expect_dtype(coo.values, dtype_, "the sparse values");
    return coo;
  }

  Coo stacked(Context& context, std::span<const Tensor> rows) const {
    FL_CHECK(!rows.empty(), "expected at least one sparse tensor, but found none");
    Shape shape = checked(rows[0]).shape;
    std::vector<Tensor> values;
    for (const Tensor& variant : rows) {
      const Coo& row = checked(variant);
      FL_CHECK(row.rank() == shape.rank(), "expected sparse tensors of {} axes, but one is {}",
               shape.rank(), row.shape);
      for (int axis = 0; axis < row.rank(); ++axis) {
        shape[axis] = std::max(shape[axis], row.shape[axis]);
      }
      values.push_back(row.values);
    }
    shape.insert(0, std::ssize(rows));
    values.push_back(Tensor::scalar<std::int32_t>(0));
    Coo whole{{}, invoke("ConcatV2"_op, context, values)[0], shape};

    whole.indices = context.allocate(DType::kInt64, {whole.size(), whole.rank()});
    std::int64_t* next = whole.indices.mutable_data<std::int64_t>().data();
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      const Coo& row = checked(rows[i]);
      for (std::int64_t entry = 0; entry < row.size(); ++entry) {
        *next++ = i;
        next = std::ranges::copy(row.at(entry), next).out;
      }
    }
    return whole;
  }

  DType dtype_;
};

constexpr OperandSpecs kSerializeSparseOperands{"sparse_indices", "sparse_values", "sparse_shape"};

const OpFamily kSparseVariantFamily{
    "sparse",
    {define<SerializeSparse, false>("SerializeSparse"_op, {.operands = kSerializeSparseOperands}),
     define<SerializeSparse, true>("SerializeManySparse"_op,
                                   {.operands = kSerializeSparseOperands}),
     define<DeserializeSparse>("DeserializeSparse"_op, {.operands = {"serialized_sparse"}})}};

}  // namespace
}  // namespace fuseline::ops
