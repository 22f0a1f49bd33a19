#include <atomic>
#include <thread>

#include "core/tensor_values.h"
#include "support/checks.h"
#include "support/demo_model.h"

namespace fuseline {
namespace {

constexpr int kCallers = 4;
// Enough for the kernels to hand work to the model's own threads.
constexpr std::int64_t kManyRows = 96;

template <typename Body>
void on_each_caller(const Body& body) {
  std::vector<std::jthread> callers(kCallers);
  for (int i = 0; i < kCallers; ++i) callers[i] = std::jthread(body, i);
}

Tensor confidence(const Model& model, int caller) {
  const std::int64_t rows = caller % 2 == 0 ? kManyRows : 1;
  return model.run(test::demo_sentences(rows, caller)).at("confidence");
}

class ConcurrentCalls : public ::testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    const Model alone = Model::load(test::kDemoModel, {.threads = 1, .fuse = GetParam()});
    for (int i = 0; i < kCallers; ++i) wanted_.push_back(confidence(alone, i));
  }

  void check(const Model& model, int caller) {
    right_ += identical(confidence(model, caller), wanted_[caller]) ? 1 : 0;
  }

  const Model model_ = Model::load(test::kDemoModel, {.threads = 3, .fuse = GetParam()});
  std::atomic<int> right_ = 0;

 private:
  std::vector<Tensor> wanted_;
};

TEST_P(ConcurrentCalls, GiveTheBitsOfALoneCall) {
  on_each_caller([&](int caller) {
    for (int i = 0; i < 5; ++i) check(model_, caller);
  });
  EXPECT_EQ(right_, 5 * kCallers);
}

TEST_P(ConcurrentCalls, MayCompileOtherSignaturesMeanwhile) {
  on_each_caller([&](int caller) {
    check(model_, caller);
    check(model_.with_signature("serving_default"), caller);
  });
  EXPECT_EQ(right_, 2 * kCallers);
}

TEST_P(ConcurrentCalls, MayLoadAndFreeModelsMeanwhile) {
  on_each_caller([&](int caller) {
    check(Model::load(test::kDemoModel, {.threads = 2, .fuse = GetParam()}), caller);
    check(model_, caller);
  });
  EXPECT_EQ(right_, 2 * kCallers);
}

INSTANTIATE_TEST_SUITE_P(FusedOrNot, ConcurrentCalls, ::testing::Bool());

}  // namespace
}  // namespace fuseline
