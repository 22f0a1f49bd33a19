// The ops that make an empty list, or reach one item at a time.

#include <algorithm>

#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/inference.h"
#include "ops/lists/list_types.h"
#include "ops/lists/tensor_list.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// (element_shape, num_elements)
class Reserve final : public Op {
 public:
  explicit Reserve(AttrReader& attrs) : dtype_(attrs.get<DType>("element_dtype")) {}

  Types infer(const OperandTypes& in) const override {
    return {list_type(dtype_, single_size(in[1]), spelled_item_dims(in[0]))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    TensorList::emit(call, TensorList(dtype_, read_item_shape(call[0]))).resize(to_int(call[1]));
  }

 private:
  DType dtype_;
};

// (element_shape, max_num_elements)
class Empty final : public Op {
 public:
  explicit Empty(AttrReader& attrs) : dtype_(attrs.get<DType>("element_dtype")) {}

  Types infer(const OperandTypes& in) const override {
    return {list_type(dtype_, 0, spelled_item_dims(in[0]))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    TensorList::emit(call, TensorList(dtype_, read_item_shape(call[0]), to_int(call[1])));
  }

 private:
  DType dtype_;
};

// (list, index, element_shape)
class GetItem final : public Op {
 public:
  explicit GetItem(AttrReader& attrs) : dtype_(attrs.get<DType>("element_dtype")) {}

  Types infer(const OperandTypes& in) const override {
    return {Type(dtype_, list_item_dims(in[0]))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map.convert(0); }

  void run(Call& call) const override {
    const TensorList& list = TensorList::in(call[0]);
    const std::int64_t index = to_int(call[1]);
    list.expect_dtype(dtype_);
    list.expect_index(index);
    const Tensor& item = list.items()[index];
    call.output() =
        item.defined() ? item : list.get(call.context(), index, read_item_shape(call[2]));
  }

 private:
  DType dtype_;
};

// (list, index, item)
class SetItem final : public Op {
 public:
  explicit SetItem(AttrReader& attrs)
      : grows_(attrs.get<bool>("resize_if_index_out_of_bounds", false)) {}

  Types infer(const OperandTypes& in) const override {
    return {list_with(in[0], grows_ ? Dim() : list_length(in[0]), in[2])};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const std::int64_t index = to_int(call[1]);
    Tensor item = call[2];
    TensorList& list = TensorList::edit(call);
    if (grows_ && index >= list.size()) list.resize(std::min(index, TensorList::kMostItems) + 1);
    list.set(index, std::move(item));
  }

 private:
  bool grows_;
};

// (list, item)
class PushBack final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    return {list_with(in[0], list_length(in[0]) + 1, in[1])};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    Tensor item = call[1];
    TensorList::edit(call).push_back(std::move(item));
  }
};

// (list, element_shape) gives the shorter list and its former last item.
class PopBack final : public Op {
 public:
  explicit PopBack(AttrReader& attrs) : dtype_(attrs.get<DType>("element_dtype")) {}

  Types infer(const OperandTypes& in) const override {
    const ItemDims item = list_item_dims(in[0]);
    return {list_type(dtype_, {}, item), Type(dtype_, item)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const PartialShape hint = read_item_shape(call[1]);
    TensorList& list = TensorList::edit(call);
    list.expect_dtype(dtype_);
    FL_CHECK(list.size() > 0, "cannot pop from an empty list");
    call.output(1) = list.get(call.context(), list.size() - 1, hint);
    list.resize(list.size() - 1);
  }

 private:
  DType dtype_;
};

// (list, size)
class Resize final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    if (!in[0].stacked) return {Type::scalar(DType::kVariant)};
    return {list_type(in[0].stacked->dtype, single_size(in[1]), list_item_dims(in[0]))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const std::int64_t size = to_int(call[1]);
    TensorList::edit(call).resize(size);
  }
};

class Length final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Type length = Type::scalar(DType::kInt32);
    length.elements = Dims{list_length(in[0])};
    length.range = {.min = 0, .max = TensorList::kMostItems};
    return {length};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    call.output() = Tensor::scalar(static_cast<std::int32_t>(TensorList::in(call[0]).size()));
  }
};

class ElementShape final : public Op {
 public:
  explicit ElementShape(AttrReader& attrs) : dtype_(attrs.get<DType>("shape_type", DType::kInt32)) {
    FL_CHECK(is_integer(dtype_), "expected an integer shape_type, found {}", dtype_);
  }

  Types infer(const OperandTypes& /*in*/) const override { return {Type(dtype_)}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const PartialShape& shape = TensorList::in(call[0]).item_shape();
    call.output() = shape ? from_ints(dtype_, {static_cast<std::int64_t>(shape->size())}, *shape)
                          : from_ints(dtype_, {}, Ints{-1});
  }

 private:
  DType dtype_;
};

const OpFamily kItemFamily{
    "lists",
    {
        define<Reserve>("TensorListReserve"_op, {.operands = {"element_shape", "num_elements"}}),
        define<Empty>("EmptyTensorList"_op, {.operands = {"element_shape", "max_num_elements"}}),
        define<GetItem>("TensorListGetItem"_op,
                        {.operands = {"input_handle", "index", "element_shape"}}),
        define<SetItem>("TensorListSetItem"_op, {.operands = {"input_handle", "index", "item"}}),
        define<PushBack>("TensorListPushBack"_op, {.operands = {"input_handle", "tensor"}}),
        define<PopBack>("TensorListPopBack"_op, {.operands = {"input_handle", "element_shape"}}),
        define<Resize>("TensorListResize"_op, {.operands = {"input_handle", "size"}}),
        define<Length>("TensorListLength"_op, {.operands = {"input_handle"}}),
        define<ElementShape>("TensorListElementShape"_op, {.operands = {"input_handle"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
