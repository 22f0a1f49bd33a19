#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/object.h"
#include "ops/budgeted.h"
#include "ops/op.h"

namespace fuseline::ops {

// What a kVariant tensor holds.
class Variant : public Object {
 public:
  static constexpr std::string_view kName = "a tensor list or a ragged tensor";

  // How many variants lie inside each other here, at most.
  virtual int depth() const { return 1; }
};

// TensorFlow's TensorList, which also stands for its TensorArray. Lists are values: an op changes
// one in place only when it holds the sole handle, which keeps a loop of writes linear.
class TensorList : public Variant {
 public:
  static constexpr std::string_view kName = "a tensor list";
  static constexpr std::int64_t kMostItems = std::int64_t{1} << 24;
  // Freeing lists of lists recurses.
  static constexpr int kMostDepth = 64;

  TensorList(DType dtype, PartialShape item_shape, std::int64_t capacity = -1)
      : dtype_(dtype), item_shape_(std::move(item_shape)), capacity_(capacity) {}

  static const TensorList& in(const Tensor& handle) { return unwrap<TensorList>(handle); }
  // Makes `list` the call's first output, and returns it there.
  static TensorList& emit(Call& call, TensorList list);
  // Makes the list in the first input the first output, copying it only if it is shared.
  static TensorList& edit(Call& call);

  int depth() const override { return depth_; }
  DType dtype() const { return dtype_; }
  const PartialShape& item_shape() const { return item_shape_; }
  std::int64_t size() const { return static_cast<std::int64_t>(items_.size()); }
  // Those that were never written are undefined.
  std::span<const Tensor> items() const { return items_; }

  void expect_dtype(DType dtype) const;
  void expect_index(std::int64_t index) const;

  void resize(std::int64_t size);
  void set(std::int64_t index, Tensor item);
  void push_back(Tensor item);
  // An item that was never written reads as zeros, shaped by `hint` and the other items.
  Tensor get(Context& context, std::int64_t index, const PartialShape& hint) const;
  // `items`, which come from this list, along a new first axis.
  Tensor stack(Context& context, std::span<const Tensor> items, const PartialShape& hint) const;

 private:
  Shape common_shape(std::span<const Tensor> items, const PartialShape& hint) const;

  DType dtype_;
  PartialShape item_shape_;
  std::int64_t capacity_;  // The most that push_back() allows; -1 for any number.
  int depth_ = 1;
  BudgetedVector<Tensor> items_;
};

// An element_shape operand: the scalar -1, or a vector with -1 for each dynamic dimension.
PartialShape read_item_shape(const Tensor& spelled);
// What both shapes say together. Throws if they disagree.
PartialShape merge_item_shapes(const PartialShape& a, const PartialShape& b);

// Row `index` of `tensor`, without a copy.
Tensor row_of(const Tensor& tensor, std::int64_t index);

}  // namespace fuseline::ops
