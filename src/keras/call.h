#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keras/config.h"
#include "keras/emitter.h"
#include "keras/release.h"

namespace fuseline::keras {

struct Layer;
class Tracer;

// In the order in which tf.nest.flatten has them. Write `return {y}` to drop the mask, as a layer
// without `supports_masking` does, and `return {{y, x.mask}}` to pass it on.
using Outputs = std::vector<Masked>;

// One call of a layer: all that its function reads, and where it adds its ops. An error that the
// function throws gets the layer's name and class in front.
class Call : public Emitter {
 public:
  Call(Tracer& tracer, ir::Region& region, Layer& layer, std::string scope,
       std::vector<Datum> arguments, Config keywords);

  const Release& release() const;
  // As in the table.
  const std::string& class_name() const;
  const Config& config() const;
  // What it computes in: float64 if its policy says so, and otherwise float32.
  DType dtype() const;
  std::optional<DType> declared_dtype() const;

  // The one tensor of the first argument. A `mask` keyword has become the inputs' masks.
  Masked input() const;
  // The same, cast to dtype().
  Masked float_input() const;
  // All tensors of the first argument.
  std::vector<Masked> inputs() const;
  // By position or else by keyword, and None if it is neither. A layer's list of inputs is one
  // argument. In Keras 2 only the first is ever given by position.
  const Datum& argument(std::size_t position, std::string_view keyword) const;
  const std::vector<Datum>& arguments() const { return arguments_; }
  const Config& keywords() const { return keywords_; }
  // Whether it, or a model around it, was called with training=True.
  bool training() const { return training_; }

  // By its name in the table's list, and cast to dtype() if it holds floats. Throws unless it has
  // this shape, in which -1 stands for any size.
  Tensor weight_tensor(std::string_view name, const Ints& shape) const;
  Value* weight(std::string_view name, const Ints& shape) const {
    return named_constant(weight_tensor(name, shape), name);
  }
  // One that reports call "SCOPE/NAME:0".
  Value* named_constant(const Tensor& value, std::string_view name) const;
  // As it is in the file, and undefined if it is not there. In a .keras file this also finds a
  // variable that is stored by name, such as "idf_weights".
  Tensor find_weight(std::string_view name) const;
  // The contents of a file in the layer's folder under assets/, such as "vocabulary.txt".
  std::optional<std::string> asset(std::string_view name) const;

  // For layers that hold others.
  Layer& layer() const { return *layer_; }
  Tracer& tracer() const { return *tracer_; }
  const std::string& scope() const { return scope_; }
  // The same call, adding its ops to the body of a loop.
  Call inside(ir::Region& body) const;

 private:
  friend class Tracer;

  Tracer* tracer_;
  Layer* layer_;
  std::string scope_;
  std::vector<Datum> arguments_;
  Config keywords_;
  bool training_ = false;
};

}  // namespace fuseline::keras
