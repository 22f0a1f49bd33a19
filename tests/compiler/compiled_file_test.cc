// A file that was written on one SIMD target gives the right answers on every other.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "fuseline/model.h"
#include "kernels/simd_targets.h"
#include "support/demo_model.h"
#include "support/tensors.h"

namespace fuseline {
namespace {

std::string scratch_file(std::string_view name) {
  return fmt::format("{}{}-{}", testing::TempDir(), getpid(), name);
}

void expect_right_on_every_target(const std::string& original, const TensorMap& inputs) {
  const std::string path = scratch_file("model.fuseline");
  const TensorMap expected = Model::load(original, {.fuse = false}).run(inputs);
  for (const kernels::SimdTarget& writer : kernels::simd_targets()) {
    {
      const kernels::ScopedSimdTarget scope(writer);
      Model::load(original).save(path);
    }
    for (const kernels::SimdTarget& reader : kernels::simd_targets()) {
      SCOPED_TRACE(std::string(writer.name) + " to " + std::string(reader.name));
      const kernels::ScopedSimdTarget scope(reader);
      for (const bool mmap : {false, true}) {
        const TensorMap found = Model::load(path, {.threads = 1, .mmap = mmap}).run(inputs);
        for (const auto& [key, value] : expected) EXPECT_TRUE(test::close(found.at(key), value));
      }
    }
  }
  std::filesystem::remove(path);
}

TEST(CompiledFile, SuitsEverySimdTarget) {
  expect_right_on_every_target(test::kDemoModel, test::demo_sentences(5, 0));
}

// The weights are large enough for the file to hold them packed.
TEST(CompiledFile, IsPackedAgainForAnotherSimdTarget) {
  const std::string path = scratch_file("product.pbtxt");
  std::ofstream graph(path);
  graph << R"(
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "y" op: "MatMul" input: ["x", "w"] }
      node { name: "w" op: "Const" attr { key: "value" value { tensor {
          dtype: DT_FLOAT tensor_shape { dim { size: 100 } dim { size: 192 } })";
  for (int i = 0; i < 100 * 192; ++i) graph << " float_val: " << (i * 7 % 23 - 11) / 64.0;
  graph << "} } } }" << std::flush;
  expect_right_on_every_target(path, {{"x", test::tensor("float32[3,100]{...}")}});
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace fuseline
