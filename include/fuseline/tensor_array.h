#pragma once

#include <string>

#include "fuseline/value.h"

namespace fuseline {

struct TensorArrayOptions {
  bool dynamic_size = false;  // Whether a write past the end makes it longer.
  PartialShape element_shape{};
};

// A list of tensors that a while_loop can fill or read. It never changes: keep what write() gives.
class TensorArray : public CompositeTensor {
 public:
  TensorArray(DType dtype, const Value& size, const TensorArrayOptions& options = {});

  [[nodiscard]] TensorArray write(const Value& index, const Value& value) const;
  // With the rows of `value` as its items.
  [[nodiscard]] TensorArray unstack(const Value& value) const;
  // An item that was never written reads as zeros.
  Tensor read(const Value& index) const;
  Tensor stack() const;
  Tensor size() const;

  DType dtype() const { return dtype_; }
  const PartialShape& element_shape() const { return element_shape_; }
  std::string type_name() const override { return "TensorArray"; }

  // For branches and loops: the one opaque tensor that holds the items, the same array over another
  // such tensor, and this one with only what is known of the items of both.
  const Tensor& flow() const { return flow_; }
  TensorArray with_flow(Tensor flow) const;
  TensorArray joined(const TensorArray& other) const;

 private:
  DType dtype_;
  bool grows_;
  PartialShape element_shape_;
  Tensor flow_;
};

}  // namespace fuseline
