// A file that was written on one SIMD target gives the right answers on every other.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "fuseline/model.h"
#include "kernels/simd_targets.h"
#include "support/checks.h"
#include "support/demo_model.h"

namespace fuseline {
namespace {

TEST(CompiledFile, SuitsEverySimdTarget) {
  const std::string path = testing::TempDir() + "targets-" + std::to_string(getpid()) + ".fuseline";
  const TensorMap inputs = test::demo_sentences(5, 0);
  const TensorMap expected = Model::load(test::kDemoModel, {.fuse = false}).run(inputs);
  for (const kernels::SimdTarget& writer : kernels::simd_targets()) {
    {
      const kernels::ScopedSimdTarget scope(writer);
      Model::load(test::kDemoModel).save(path);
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

}  // namespace
}  // namespace fuseline
