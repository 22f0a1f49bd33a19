#include <atomic>
#include <thread>

#include "graph/text.h"
#include "runtime/executor.h"
#include "runtime/profiler.h"
#include "support/tensors.h"

namespace fuseline::runtime {
namespace {

using test::close;
using test::refuses;
using test::tensor;

Executor executor_for(std::string_view text) {
  ops::WeightStore store;
  return Executor(make_plan(ir::parse(text), store));
}

std::vector<Tensor> run(const Executor& executor, std::vector<Tensor> inputs,
                        const PlanSubset* subset = nullptr, const Context::Options& options = {}) {
  Context context(options);
  std::vector<Tensor> outputs(executor.plan().root.results.size());
  executor.run(context, inputs, outputs, subset);
  return outputs;
}

TEST(Executor, WritesInPlaceOnlyWhatNothingElseReads) {
  const Executor executor = executor_for(R"((%x: float32[2]) {
    %a = Neg(%x)
    %b = Neg(%a)
    %c = Mul(%b, %b)
    %d = Sub(%c, %a)
    yield %d, %a, %a, %x })");
  const Tensor input = tensor("float32[2]{1, 2}");
  const std::vector<Tensor> outputs = run(executor, {input});
  EXPECT_TRUE(close(outputs[0], tensor("float32[2]{2, 6}")));
  EXPECT_TRUE(close(outputs[1], tensor("float32[2]{-1, -2}")));
  EXPECT_TRUE(close(outputs[2], outputs[1]));
  EXPECT_TRUE(close(input, tensor("float32[2]{1, 2}")));
}

TEST(Executor, ReusesOneBufferAlongAChain) {
  const Executor executor =
      executor_for("(%x: float32[64]) { %a = Neg(%x) %b = Abs(%a) yield %b }");
  std::vector<Tensor> inputs(1);
  inputs[0] = Tensor::zeros(DType::kFloat32, {64});
  const std::byte* buffer = inputs[0].bytes();
  EXPECT_EQ(run(executor, std::move(inputs))[0].bytes(), buffer);
}

TEST(Executor, KeepsWhatALoopReadsFromOutsideAndSwapsItsVariables) {
  const Executor executor = executor_for(R"((%x: float32[]) {
    %step = Neg(%x)
    %n, %p, %q = While(int32[]{0}, %step, float32[]{10}) (%i, %a, %b) {
      %go = Less(%i, int32[]{3})
      yield %go
    } (%i, %a, %b) {
      %j = AddV2(%i, int32[]{1})
      %first = Equal(%i, int32[]{0})
      %c = If(%first) () { %s = Neg(%step) yield %s } () { %s = AddV2(%a, %step) yield %s }
      yield %j, %b, %c
    }
    yield %p, %q })");
  for (int call = 0; call < 2; ++call) {
    const std::vector<Tensor> outputs = run(executor, {tensor("float32[]{2}")});
    EXPECT_EQ(outputs[0].item<float>(), 8);
    EXPECT_EQ(outputs[1].item<float>(), 0);
  }
}

TEST(Executor, StopsAnEndlessLoopAtTheDeadline) {
  const Executor executor = executor_for(R"((%x: float32[], %go: bool[]) {
    %y = While(%x) (%a) { yield %go } (%a) { yield %a }
    yield %y })");
  const auto call = [&](bool endless) {
    return run(executor, {tensor("float32[]{1}"), Tensor::scalar(endless)}, nullptr,
               {.timeout_seconds = endless ? 0.01 : 1e6});
  };
  EXPECT_TRUE(refuses([&] { call(true); }, "timeout", ErrorCode::kDeadlineExceeded));
  EXPECT_EQ(call(false)[0].item<float>(), 1);
}

TEST(Executor, RunsOnlyWhatTheChosenOutputsNeed) {
  const Executor executor = executor_for(R"((%x: float32[], %y: float32[]) {
    %x_ok = Less(%x, float32[]{5})
    Assert(%x_ok) @"x_guard"
    %y_ok = Less(%y, float32[]{5})
    Assert(%y_ok) @"y_guard"
    %a = Neg(%x)
    %b = Sub(%a, %y)
    yield %a, %b })");
  const PlanSubset first = subset_for(executor.plan(), {true, false});
  EXPECT_EQ(first.arguments, (std::vector<bool>{true, false}));
  const std::vector<Tensor> outputs = run(executor, {tensor("float32[]{1}"), Tensor()}, &first);
  EXPECT_EQ(outputs[0].item<float>(), -1);
  EXPECT_FALSE(outputs[1].defined());
  EXPECT_TRUE(
      refuses([&] { run(executor, {tensor("float32[]{9}"), Tensor()}, &first); }, "x_guard"));
}

TEST(Executor, ProfilesOnlyWhileAProfilerLivesAndOnlyItsThread) {
  const Executor executor = executor_for(R"((%n: int32[]) {
    %last = While(int32[]{0}) (%i) { %go = Less(%i, %n) yield %go }
                              (%i) { %loop/next = AddV2(%i, int32[]{1}) yield %loop/next }
    %ok = Less(%last, int32[]{5})
    Assert(%ok) @"guard"
    yield %last })");
  const auto count_to = [&](int n) { run(executor, {Tensor::scalar(n)}); };
  {
    const Profiler profiler;
    EXPECT_TRUE(refuses([&] { count_to(7); }, "guard"));
    count_to(3);
    std::thread(count_to, 4).join();
    std::string runs;
    for (const Profiler::StepTime& step : profiler.steps()) {
      runs += fmt::format("{} {} {}, ", step.name, step.op, step.runs);
    }
    EXPECT_EQ(runs, "last While 2, go Less 12, loop/next AddV2 10, ok Less 2, guard Assert 2, ");
  }
  EXPECT_EQ(Profiler::current(), nullptr);
  count_to(1);
}

TEST(Executor, ServesManyThreadsAtOnce) {
  const Executor executor = executor_for(R"((%x: float32[1,2]) {
    %y = MatMul(%x, float32[2,1]{1, 10})
    %z = Neg(%y)
    yield %z })");
  std::atomic<int> right = 0;
  std::vector<std::thread> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, x = static_cast<float>(caller)] {
      for (int call = 0; call < 500; ++call) {
        const Tensor input = Tensor::from<float>({x, 1}, {1, 2});
        right += run(executor, {input})[0].item<float>() == -x - 10 ? 1 : 0;
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(right, 2000);
}

}  // namespace
}  // namespace fuseline::runtime
