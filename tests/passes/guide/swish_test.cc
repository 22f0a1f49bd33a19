// The worked example of CONTRIBUTING.md, which quotes this file: an op, a pass that makes it, and
// their tests.

#include <cmath>
#include <string>

#include "core/visit.h"
#include "graph/pattern.h"
#include "ops/axis_map.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "passes/rewriter.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::ops {
namespace {

// x * sigmoid(beta * x)
class Swish final : public Op {
 public:
  explicit Swish(AttrReader& attrs) : beta_(attrs.get<float>("beta", 1)) {}

  Types infer(const OperandTypes& in) const override {
    if (in[0].dtype != DType::kFloat32) refuse_unsupported(in[0].dtype);
    return {in[0].layout()};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map.elementwise(); }

  void run(Call& call) const override {
    expect_dtype(call[0], DType::kFloat32, "x");
    const auto x = call[0].data<float>();
    const auto y = call.allocate(0, DType::kFloat32, call[0].shape()).mutable_data<float>();
    call.threads().parallel_for(call[0].size(), /*nanoseconds_each=*/5,
                                [&](std::int64_t begin, std::int64_t end) {
                                  for (std::int64_t i = begin; i < end; ++i)
                                    y[i] = x[i] / (1 + std::exp(-beta_ * x[i]));
                                });
  }

 private:
  float beta_;
};

const OpFamily kSwishFamily{"neural networks",
                            {define<Swish>("Swish"_op, {.operands = {"x"}, .internal = true})}};

}  // namespace
}  // namespace fuseline::ops

namespace fuseline::passes {
namespace {

using namespace ir::patterns;

bool fuse_swish(ir::Node& root, Rewriter& rewriter) {
  static const ir::Pattern x = any("x");
  static const ir::Pattern swish = x * sigmoid(either({constant("beta") * x, x})).as("gate");
  const ir::Match found = ir::match(root.output(), swish);
  if (!found || found["x"]->type().dtype != DType::kFloat32) return false;
  if (found["gate"]->uses().size() > 1) return false;  // It would be computed twice.

  const Tensor beta = found["beta"] ? *found["beta"]->constant() : Tensor::scalar(1.0F);
  if (beta.rank() != 0) {
    return Rewriter::decline(root,
                             {"SwishFusionPass", std::string(root.name()), "beta is not a scalar"});
  }
  Rewriter::replace(root.output(),
                    rewriter.op("Swish"_op, {found["x"]}, {{"beta", beta.item<float>()}}));
  return true;
}

bool fuse_swishes(ir::Graph& graph) {
  static constexpr Rule kRules[] = {{"Mul"_op, fuse_swish}};
  return apply_rules(graph, kRules);
}

using namespace test;

TEST(Swish, ScalesItsGate) {
  const Tensor y = run_op("Swish", {tensor("float32[3]{-200, 0, 1}")}, {{"beta", 2.0F}})[0];
  EXPECT_TRUE(close(y, tensor("float32[3]{0, 0, 0.880797}")));
  EXPECT_TRUE(refuses([] { run_op("Swish", {tensor("int32[1]{1}")}); }, "int32",
                      ErrorCode::kUnimplemented));
}

TEST(SwishFusion, TakesAScaledGate) {
  const std::string_view before = R"((%x: float32[n,3]) {
    %scaled = Mul(float32[]{2}, %x)
    %gate = Sigmoid(%scaled)
    %y = Mul(%gate, %x)
    yield %y
  })";
  EXPECT_TRUE(rewrites(fuse_swishes, before, R"((%x: float32[n,3]) {
    %y = Swish(%x) {beta=2.0}
    yield %y
  })"));
  EXPECT_TRUE(keeps_answers(fuse_swishes, before, {tensor("float32[4,3]{...}")}));
}

TEST(SwishFusion, LeavesAGateOnAnotherValue) {
  EXPECT_TRUE(leaves_alone(fuse_swishes, R"((%x: float32[n,3], %other: float32[n,3]) {
    %gate = Sigmoid(%other)
    %y = Mul(%gate, %x)
    yield %y
  })"));
}

TEST(SwishFusion, SaysWhyItLeavesABetaForEachChannel) {
  const auto graph = after_pass(fuse_swishes, R"((%x: float32[n,3]) {
    %scaled = Mul(%x, float32[3]{1, 2, 3})
    %gate = Sigmoid(%scaled)
    %y = Mul(%x, %gate)
    yield %y
  })");
  EXPECT_EQ(count_ops(*graph, "Swish"), 0);
  EXPECT_EQ(graph->root().results()[0]->node()->notes().near_miss->reason, "beta is not a scalar");
}

}  // namespace
}  // namespace fuseline::passes
