// An op that Fuseline lacks, written with the eager API, and a fusion that gives it a kernel.
#include <fuseline/fuseline.h>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace {

namespace fl = fuseline;
using Tensors = std::vector<fl::Tensor>;

Tensors mish(const Tensors& x) { return {x[0] * fl::tanh(fl::math::softplus(x[0]))}; }

fl::Kernel mish_kernel() {
  return {.infer =
              [](std::span<const fl::TensorType> in, const fl::Attributes& /*attributes*/) {
                return std::vector<fl::TensorType>{{fl::DType::kFloat32, in[0].shape}};
              },
          .compute =
              [](std::span<const fl::Tensor> in, const fl::Attributes& /*attributes*/,
                 std::span<fl::Tensor> out) {
                std::ranges::transform(
                    in[0].data<float>(), out[0].mutable_data<float>().begin(),
                    [](float x) { return x * std::tanh(std::log1p(std::exp(x))); });
              },
          .row_inputs = {0}};
}

fl::Extension mish_extension() {
  fl::Extension extension("mine");
  extension.add_op("Addons>Mish",
                   [](const std::vector<fl::Value>& in, const fl::Attributes& /*attributes*/) {
                     return mish({in[0].as<fl::Tensor>()});
                   });
  extension.add_kernel("Mish", mish_kernel());
  const auto fused = [extension](const Tensors& x) { return extension.call("Mish", x); };
  extension.add_fusion("ScopeMishPass", {.operands = {"x"}, .pattern = mish, .replacement = fused});
  return extension;
}

}  // namespace

int main(int argc, char** argv) try {
  const fl::Model model = fl::Model::load(argc > 1 ? argv[1] : "examples/extending/mish.pbtxt",
                                          {.extensions = {mish_extension()}});
  const fl::TensorMap outputs = model.run({{"x:0", fl::Tensor::from<float>({0, 10, 20}, {1, 3})}});
  std::cout << model.fusions().at(0).op << " gives " << to_string(outputs.at("y:0")) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
