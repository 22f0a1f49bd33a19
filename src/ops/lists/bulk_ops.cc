// The ops that cut a tensor into a list, or join a list into a tensor.

#include <algorithm>

#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/lists/list_types.h"
#include "ops/lists/tensor_list.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Writes each row of `rows` at its index.
void scatter_rows(TensorList& list, const Tensor& rows, const Tensor& indices, bool grows) {
  expect_min_rank(rows, 1, "the tensor");
  expect_shape(indices, {rows.dim(0)}, "indices");
  const Ints positions = to_ints(indices);
  for (std::int64_t row = 0; row < rows.dim(0); ++row) {
    const std::int64_t index = positions[row];
    if (grows && index >= list.size()) list.resize(std::min(index, TensorList::kMostItems) + 1);
    list.set(index, row_of(rows, row));
  }
}

// (tensor, element_shape)
class FromTensor final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    const ItemDims item = merge_item_dims(row_dims(in[0]), spelled_item_dims(in[1]));
    return {list_type(in[0].dtype, in[0].dim(0), item)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map.convert(0); }

  void run(Call& call) const override {
    const Tensor& rows = call[0];
    expect_min_rank(rows, 1, "the tensor");
    TensorList& list = TensorList::emit(call, TensorList(rows.dtype(), read_item_shape(call[1])));
    list.resize(rows.dim(0));
    for (std::int64_t row = 0; row < rows.dim(0); ++row) list.set(row, row_of(rows, row));
  }
};

// (tensor, indices, element_shape), and in the second version num_elements.
class Scatter final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    return {list_type(in[0].dtype, {}, merge_item_dims(row_dims(in[0]), spelled_item_dims(in[2])))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map.convert(0); }

  void run(Call& call) const override {
    const std::int64_t length = call.size() > 3 ? to_int(call[3]) : -1;
    TensorList& list =
        TensorList::emit(call, TensorList(call[0].dtype(), read_item_shape(call[2])));
    if (length != -1) list.resize(length);
    scatter_rows(list, call[0], call[1], length == -1);
  }
};

// (list, tensor, indices). Only a TensorArray of fixed size sets the attribute.
class ScatterInto final : public Op {
 public:
  explicit ScatterInto(AttrReader& attrs)
      : grows_(attrs.get<bool>("resize_if_index_out_of_bounds", true)) {}

  Types infer(const OperandTypes& in) const override {
    const Type row(in[1].dtype, row_dims(in[1]));
    return {list_with(in[0], grows_ ? Dim() : list_length(in[0]), row)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (const int i : {0, 1}) map.convert(i);
  }

  void run(Call& call) const override {
    const Tensor rows = call[1];
    const Tensor indices = call[2];
    scatter_rows(TensorList::edit(call), rows, indices, grows_);
  }

 private:
  bool grows_;
};

// (tensor, element_shape, lengths)
class Split final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    return {list_type(in[0].dtype, in[2].dim(0), stacked_dims({}, row_dims(in[0])))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map.convert(0); }

  void run(Call& call) const override {
    const Tensor& whole = call[0];
    expect_min_rank(whole, 1, "the tensor");
    expect_rank(call[2], 1, "lengths");
    PartialShape item_shape = read_item_shape(call[1]);
    if (item_shape && !item_shape->empty()) item_shape->front() = -1;
    TensorList& list = TensorList::emit(call, TensorList(whole.dtype(), item_shape));
    const std::int64_t row_size = whole.shape().element_count(1, whole.rank());
    Shape shape = whole.shape();
    std::int64_t start = 0;
    for (const std::int64_t length : to_ints(call[2])) {
      FL_CHECK(length >= 0 && length <= whole.dim(0) - start,
               "a length of {} from row {} does not fit in {} rows", length, start, whole.dim(0));
      shape[0] = length;
      list.push_back(whole.view(start * row_size, shape));
      start += length;
    }
    FL_CHECK(start == whole.dim(0), "expected lengths that add up to {}, found {}", whole.dim(0),
             start);
  }
};

// Variants stack into a vector, whatever shape their list declares.
ItemDims stacked_item_dims(DType dtype, const Type& list, const Type& element_shape) {
  if (dtype == DType::kVariant) return Dims{};
  return merge_item_dims(list_item_dims(list), spelled_item_dims(element_shape));
}

// (list, element_shape)
class Stack final : public Op {
 public:
  explicit Stack(AttrReader& attrs)
      : dtype_(attrs.get<DType>("element_dtype")),
        length_(attrs.get<std::int64_t>("num_elements", -1)) {}

  Types infer(const OperandTypes& in) const override {
    const ItemDims item = stacked_item_dims(dtype_, in[0], in[1]);
    return {Type(dtype_, stacked_dims(length_ >= 0 ? length_ : list_length(in[0]), item))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map.convert(0); }

  void run(Call& call) const override {
    const TensorList& list = TensorList::in(call[0]);
    list.expect_dtype(dtype_);
    FL_CHECK(length_ < 0 || list.size() == length_, "expected a list of {} items, found {}",
             length_, list.size());
    call.output() = list.stack(call.context(), list.items(), read_item_shape(call[1]));
  }

 private:
  DType dtype_;
  std::int64_t length_;
};

// (list, indices, element_shape)
class Gather final : public Op {
 public:
  explicit Gather(AttrReader& attrs) : dtype_(attrs.get<DType>("element_dtype")) {}

  Types infer(const OperandTypes& in) const override {
    const ItemDims item = stacked_item_dims(dtype_, in[0], in[2]);
    return {Type(dtype_, stacked_dims(in[1].element_count(), item))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map.convert(0); }

  void run(Call& call) const override {
    const TensorList& list = TensorList::in(call[0]);
    list.expect_dtype(dtype_);
    BudgetedVector<Tensor> picked;
    for (const std::int64_t index : to_ints(call[1])) {
      list.expect_index(index);
      picked.push_back(list.items()[index]);
    }
    call.output() = list.stack(call.context(), picked, read_item_shape(call[2]));
  }

 private:
  DType dtype_;
};

// Joins the items along their first axis, and gives their lengths too. The second version takes
// (list, element_shape, leading_dims), and the first has element_shape as an attribute.
class Concat final : public Op {
 public:
  Concat(AttrReader& attrs, bool shape_is_attribute) : dtype_(attrs.get<DType>("element_dtype")) {
    if (shape_is_attribute) item_shape_ = attrs.get<PartialShape>("element_shape", std::nullopt);
  }

  Types infer(const OperandTypes& in) const override {
    ItemDims dims = list_item_dims(in[0]);
    if (dims && !dims->empty()) dims->front() = dims->front() * list_length(in[0]);
    return {Type(dtype_, dims), Type::vector(DType::kInt64, list_length(in[0]))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map.convert(0); }

  void run(Call& call) const override {
    const TensorList& list = TensorList::in(call[0]);
    list.expect_dtype(dtype_);
    const PartialShape declared = merge_item_shapes(
        list.item_shape(), call.size() > 1 ? read_item_shape(call[1]) : item_shape_);
    Shape shape = empty_shape(list, declared);
    const Ints lengths = item_lengths(list, declared, call.size() > 2 ? to_ints(call[2]) : Ints());
    for (const std::int64_t length : lengths) {
      FL_CHECK(!__builtin_add_overflow(shape[0], length, &shape[0]), "the lengths overflow");
    }

    Tensor joined = call.context().zeros(dtype_, shape);
    const std::size_t row_bytes = shape.element_count(1, shape.rank()) * size_of(dtype_);
    std::byte* next = joined.mutable_bytes();
    for (std::int64_t i = 0; i < list.size(); ++i) {
      const Tensor& item = list.items()[i];
      if (item.defined()) std::copy_n(item.bytes(), item.byte_size(), next);
      next += lengths[i] * row_bytes;
    }
    call.output(0) = std::move(joined);
    call.output(1) = Tensor::vector<std::int64_t>(lengths);
  }

 private:
  // The shape that the items share, with no rows.
  static Shape empty_shape(const TensorList& list, PartialShape shape) {
    if (shape && !shape->empty()) shape->front() = 0;
    for (const Tensor& item : list.items()) {
      if (!item.defined()) continue;
      expect_min_rank(item, 1, "a list item");
      Ints sizes(item.shape().begin(), item.shape().end());
      sizes.front() = 0;
      shape = merge_item_shapes(shape, sizes);
    }
    FL_CHECK(shape && !shape->empty() && *std::min_element(shape->begin(), shape->end()) >= 0,
             "nothing was written to the list, so all sizes but the first must be known, found {}",
             fuseline::to_string(shape));
    return Shape(*shape);
  }

  static Ints item_lengths(const TensorList& list, const PartialShape& declared,
                           const Ints& leading_dims) {
    Ints lengths;
    for (const Tensor& item : list.items()) {
      const std::size_t index = lengths.size();
      std::int64_t length = item.defined() ? item.dim(0) : declared.value_or(Ints{-1}).front();
      if (length < 0 && index < leading_dims.size()) length = leading_dims[index];
      FL_CHECK(length >= 0, "list item {} was never written, and its length is not known", index);
      lengths.push_back(length);
    }
    return lengths;
  }

  DType dtype_;
  PartialShape item_shape_;
};

const OpFamily kBulkFamily{
    "lists",
    {
        define<FromTensor>("TensorListFromTensor"_op, {.operands = {"tensor", "element_shape"}}),
        define<Scatter>("TensorListScatter"_op,
                        {.operands = {"tensor", "indices", "element_shape"}}),
        define<Scatter>("TensorListScatterV2"_op,
                        {.operands = {"tensor", "indices", "element_shape", "num_elements"}}),
        define<ScatterInto>("TensorListScatterIntoExistingList"_op,
                            {.operands = {"input_handle", "tensor", "indices"}}),
        define<Split>("TensorListSplit"_op, {.operands = {"tensor", "element_shape", "lengths"}}),
        define<Stack>("TensorListStack"_op, {.operands = {"input_handle", "element_shape"}}),
        define<Gather>("TensorListGather"_op,
                       {.operands = {"input_handle", "indices", "element_shape"}}),
        define<Concat, true>("TensorListConcat"_op, {.operands = {"input_handle"}}),
        define<Concat, false>("TensorListConcatV2"_op,
                              {.operands = {"input_handle", "element_shape", "leading_dims"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
