#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/tensor.h"
#include "fuseline/value.h"

// Ops, Keras layers, scope fusions and kernels of your own: see docs/extending.md.
namespace fuseline {

// What is known of a tensor. Sizes may be unknown (-1) while a model loads, and so may the rank.
struct TensorType {
  DType dtype = DType::kInvalid;
  PartialShape shape{};
  Tensor value{};  // Undefined unless the elements are known.
};

// Each is a bool, std::int64_t, double, std::string, DType or Tensor, or a list of them. A shape is
// a list of sizes, with -1 for an unknown one, or none for an unknown rank.
using Attributes = std::map<std::string, Value, std::less<>>;

// Native code that runs in each call. Any number of threads may be in both functions at once.
struct Kernel {
  // One type for each output, which holds numbers or bools. It throws to refuse its inputs. It is
  // called at load, and before each compute() with the inputs' values: then it must give all sizes.
  std::function<std::vector<TensorType>(std::span<const TensorType> inputs,
                                        const Attributes& attributes)>
      infer;
  // Fills the outputs, which have those types and are not initialised.
  std::function<void(std::span<const Tensor> inputs, const Attributes& attributes,
                     std::span<Tensor> outputs)>
      compute;
  // The inputs whose first axis is rows. Naming any promises that each output has those rows too,
  // and that none of its rows depends on another row of these. Calls can then share a batch.
  std::vector<int> row_inputs{};
};

// The functions below are written with the eager API, and are traced while a model loads.
using TensorFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)>;

// Each input is one Tensor of the node. Where the op takes a list, its items come one by one.
using OpFunction = std::function<std::vector<Tensor>(const std::vector<Value>& inputs,
                                                     const Attributes& attributes)>;

struct LayerCall {
  std::string name;
  Attributes config;        // The settings that hold no dict.
  std::string config_json;  // All of them.
  // In the file's order, and each with its name there.
  std::vector<Tensor> weights;
  std::vector<std::string> weight_names;
  std::vector<Value> arguments;  // Of Keras's call(): each a Tensor, a list or a plain value.
  Attributes keywords;
  std::vector<Tensor> masks;  // Of each tensor in the first argument. Undefined where it has none.
};

struct LayerResult {
  std::vector<Tensor> outputs;
  std::vector<Tensor> masks{};  // Of the first so many outputs. Undefined where one has none.
};

using LayerFunction = std::function<LayerResult(const LayerCall& call)>;

// The width of each state of a recurrent cell. The call has no arguments.
using StateSizes = std::function<std::vector<std::int64_t>(const LayerCall& call)>;

// Wherever a model computes what `pattern` does, `replacement` computes it instead.
struct FusionRule {
  std::vector<std::string> operands;  // A name for each argument of the two functions.
  TensorFunction pattern;
  TensorFunction replacement;
  // Whether to replace a match that has these operands.
  std::function<bool(const std::vector<TensorType>& operands)> condition{};
  // Types that the pattern can be traced with, if it does not accept float32 tensors of any shape.
  // It still matches other sizes.
  std::vector<TensorType> examples{};
};

// Takes effect in the loads that have it in LoadOptions::extensions. It is a value: what is added
// to it does not reach its copies, nor the models that were loaded with it.
class Extension {
 public:
  explicit Extension(std::string name);
  // Loads a shared library that was written against fuseline/c_api.h, and so runs its code.
  static Extension open(const std::string& path);

  const std::string& name() const;

  // `outputs` names the op's outputs, for a file that lacks its definition.
  Extension& add_op(const std::string& op, OpFunction function,
                    std::vector<std::string> outputs = {});
  // For a class, with or without its package, or for the layer or Lambda's function of that name.
  Extension& add_layer(const std::string& layer, LayerFunction function);
  // For the cell of an RNN layer. `step` takes an input and a list of states, and gives the output
  // and then the new states.
  Extension& add_cell(const std::string& cell, StateSizes state_sizes, LayerFunction step);
  Extension& add_activation(const std::string& activation, TensorFunction function);
  Extension& add_fusion(const std::string& pass_name, FusionRule rule);
  // It also serves as the op of that name, unless add_op() gives one.
  Extension& add_kernel(const std::string& kernel_name, Kernel kernel);

  std::vector<std::string> kernel_names() const;
  // Runs a kernel, or in a trace records a call of it.
  std::vector<Tensor> call(std::string_view kernel_name, const std::vector<Tensor>& inputs,
                           const Attributes& attributes = {}) const;

  // Fuseline's own, and opaque to its users.
  struct Definition;
  const Definition& definition() const { return *definition_; }

 private:
  std::shared_ptr<const Definition> definition_;
};

}  // namespace fuseline
