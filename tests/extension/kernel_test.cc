#include <gtest/gtest.h>

#include <algorithm>

#include "compiler/internal.h"
#include "fuseline/extension.h"
#include "support/tensors.h"

namespace fuseline {
namespace {

using test::tensor;
using TensorTypes = std::vector<TensorType>;

Kernel scaling() {
  return {.infer =
              [](std::span<const TensorType> in, const Attributes& /*attributes*/) {
                return TensorTypes{{DType::kFloat32, in[0].shape}};
              },
          .compute =
              [](std::span<const Tensor> in, const Attributes& attributes, std::span<Tensor> out) {
                const auto by = attributes.contains("by") ? attributes.at("by").as<float>() : 10;
                std::ranges::transform(in[0].data<float>(), out[0].mutable_data<float>().begin(),
                                       [&](float x) { return by * x; });
              },
          .row_inputs = {0}};
}

Extension with_mish(Kernel kernel, std::string name = "mine") {
  return Extension(std::move(name)).add_kernel("Addons>Mish", std::move(kernel));
}

Model load_with(std::vector<Extension> extensions) {
  return Model::load("examples/extending/mish.pbtxt", {.extensions = std::move(extensions)});
}

Tensor run_with(const Kernel& kernel) {
  return load_with({with_mish(kernel)}).run({{"x:0", tensor("float32[1,3]{1, 2, 3}")}}).at("y:0");
}

// A kernel that declares one thing at load, and another in a call.
Kernel declaring(const TensorTypes& at_load, const TensorTypes& in_call) {
  Kernel kernel = scaling();
  kernel.infer = [=](std::span<const TensorType> in, const Attributes& /*attributes*/) {
    return in[0].value.defined() ? in_call : at_load;
  };
  return kernel;
}

TensorType floats(ops::Ints shape) { return {DType::kFloat32, std::move(shape)}; }

TEST(Kernel, ServesAsTheOpOfItsName) {
  EXPECT_TRUE(test::close(run_with(scaling()), tensor("float32[1,3]{20, 40, 60}")));
  EXPECT_EQ(load_with({with_mish(scaling())}).op_counts().at("Addons>Mish"), 1);
  EXPECT_TRUE(test::refuses([] { load_with({}); }, "Extension", ErrorCode::kUnimplemented));
}

TEST(Kernel, RunsEagerlyWithAttributes) {
  const Extension extension = with_mish(scaling());
  EXPECT_TRUE(
      test::close(extension.call("Addons>Mish", {tensor("float32[1]{4}")}, {{"by", 0.5}})[0],
                  tensor("float32[1]{2}")));
  EXPECT_TRUE(test::refuses([&] { extension.call("Other", {}); }, "its kernels are Addons>Mish",
                            ErrorCode::kNotFound));
}

TEST(Kernel, BatchesOnlyIfItPromisesIndependentRows) {
  Kernel kernel = scaling();
  EXPECT_EQ(internal::batching_obstacle(load_with({with_mish(kernel)})), std::nullopt);
  kernel.row_inputs.clear();
  EXPECT_NE(internal::batching_obstacle(load_with({with_mish(kernel)})), std::nullopt);
}

TEST(Kernel, IsHeldToWhatItDeclares) {
  const auto refuses = [](const Kernel& kernel, std::string_view words) {
    return test::refuses([&] { run_with(kernel); },
                         fmt::format("layer/mish (Kernel): extension 'mine', kernel "
                                     "'Addons>Mish': {}",
                                     words));
  };
  const TensorType rows = floats({-1, 3});
  EXPECT_TRUE(refuses(declaring({}, {}), "it declares no output"));
  EXPECT_TRUE(refuses(declaring({{DType::kString}}, {}), "expected outputs of numbers or bools"));
  EXPECT_TRUE(refuses(declaring({rows}, {rows}), "in a call it must give all sizes"));
  EXPECT_TRUE(refuses(declaring({rows}, {rows, rows}), "it declared 1 outputs at load, and 2"));
  EXPECT_TRUE(
      refuses(declaring({rows}, {floats({1, 4})}), "it declared float32[?,3] for output 0"));
  EXPECT_TRUE(refuses(declaring({rows}, {floats({2, 3})}), "expected output 0, of shape [2,3]"));

  Kernel kernel = scaling();
  kernel.compute = [](auto /*in*/, const auto& /*attributes*/, std::span<Tensor> out) {
    out[0] = {};
  };
  EXPECT_TRUE(refuses(kernel, "it declared float32[1,3] for output 0, but computed"));
  kernel.compute = [](const auto&... /*all*/) { throw std::logic_error("no luck"); };
  EXPECT_TRUE(refuses(kernel, "no luck"));
  kernel.row_inputs = {1};
  EXPECT_TRUE(refuses(kernel, "input 1 should have rows"));
}

TEST(Extension, IsAValueAndClaimsEachNameOnce) {
  Extension extension("mine");
  const Extension before = extension;
  extension.add_kernel("Addons>Mish", scaling());
  EXPECT_TRUE(before.kernel_names().empty());
  EXPECT_TRUE(test::refuses([&] { extension.add_kernel("Addons>Mish", scaling()); }, "twice"));
  EXPECT_TRUE(test::refuses([&] { load_with({extension, before}); }, "two extensions are named"));
  EXPECT_TRUE(test::refuses([&] { load_with({extension, with_mish(scaling(), "yours")}); },
                            "'mine' and 'yours' both give the kernel 'Addons>Mish'"));
}

}  // namespace
}  // namespace fuseline
