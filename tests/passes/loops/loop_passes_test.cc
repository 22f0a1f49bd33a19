#include <fmt/core.h>

#include "passes/loops/loop_passes.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

using test::count_ops;
using test::tensor;

// Running sums of x's rows. The arguments say how the counter moves and where a sum is written.
std::string running_sums(int stride, std::string_view index, std::string_view slots = "%t") {
  return fmt::format(R"((%x: float32[t,3]) {{
    %shape = Shape(%x)
    %t = StridedSlice(%shape, int32[1]{{0}}, int32[1]{{1}}, int32[1]{{1}}) {{shrink_axis_mask=1}}
    %rows = TensorListFromTensor(%x, int32[1]{{3}})
    %empty = TensorListReserve(int32[1]{{3}}, {2}) {{element_dtype=float32}}
    %n, %total, %full = While(int32[]{{0}}, float32[3]{{0}}, %empty) (%i, %s, %l) {{
      %go = Less(%i, %t)
      yield %go
    }} (%i, %s, %l) {{
      %row = TensorListGetItem(%rows, %i, int32[]{{-1}}) {{element_dtype=float32}}
      %sum = AddV2(%s, %row)
      %written = TensorListSetItem(%l, {1}, %sum)
      %next = AddV2(%i, int32[]{{{0}}})
      yield %next, %sum, %written
    }}
    %sums = TensorListStack(%full, int32[]{{-1}}) {{element_dtype=float32}}
    yield %sums, %total, %n
  }})",
                     stride, index, slots);
}

TEST(FormScans, TurnsListsAtTheCounterIntoSequences) {
  EXPECT_TRUE(test::rewrites(form_scans, running_sums(1, "%i"), R"((%x: float32[t,3]) {
    %shape = Shape(%x)
    %t = StridedSlice(%shape, int32[1]{0}, int32[1]{1}, int32[1]{1}) {shrink_axis_mask=1}
    %total, %sums = Scan(%t, %t, float32[3]{0}, %x)
        {states=1, slice_shapes=[shape[3]], item_dtypes=[float32], item_shapes=[shape[3]]}
        (%i, %s: float32[3], %row: float32[3]) {
      %sum = AddV2(%s, %row)
      yield %sum, %sum
    }
    yield %sums, %total, %t
  })"));
}

TEST(FormScans, KeepsAnswersForAnyWriteAndNumberOfSteps) {
  for (const std::string& text :
       {running_sums(1, "%i"), running_sums(1, "%i", "int32[]{4}"),
        running_sums(1, "int32[]{0}", "int32[]{1}"), running_sums(1, "int32[]{1}")}) {
    for (const char* x : {"float32[0,3]{}", "float32[1,3]{...}", "float32[5,3]{...}"}) {
      EXPECT_TRUE(test::keeps_answers(form_scans, text, {tensor(x)})) << text << x;
    }
  }
}

TEST(FormScans, KeepsAListThatIsWrittenElsewhere) {
  const auto graph = test::after_pass(form_scans, running_sums(1, "int32[]{1}"));
  EXPECT_EQ(count_ops(*graph, "Scan"), 1);
  EXPECT_EQ(count_ops(*graph, "TensorListSetItem"), 1);
  EXPECT_EQ(count_ops(*graph, "TensorListGetItem"), 0);
}

TEST(FormScans, LeavesACounterThatSkips) {
  EXPECT_TRUE(test::leaves_alone(form_scans, running_sums(2, "%i")));
}

TEST(FormScans, HoistsOnlyInvariantsThatCannotBeRefused) {
  EXPECT_TRUE(test::rewrites(form_scans, R"((%n: int32[], %v: float32[k], %at: int32[]) {
    %y = Scan(%n, %n, float32[]{0}) {states=1} (%i, %s: float32[]) {
      %e = Exp(%v)
      %picked = GatherV2(%e, %at, int32[]{0})
      %sum = AddV2(%s, %picked)
      yield %sum
    }
    yield %y
  })",
                             R"((%n: int32[], %v: float32[k], %at: int32[]) {
    %e = Exp(%v)
    %y = Scan(%n, %n, float32[]{0}) {states=1} (%i, %s: float32[]) {
      %picked = GatherV2(%e, %at, int32[]{0})
      %sum = AddV2(%s, %picked)
      yield %sum
    }
    yield %y
  })"));
}

std::string simple_rnn(std::string_view input) {
  return fmt::format(R"((%x: float32[4,b,3], %h0: float32[c,2]) {{
    %last = Scan(int32[]{{4}}, int32[]{{4}}, %h0, %x) {{states=1, slice_shapes=[shape[?,3]]}}
        (%i, %h: float32[*], %row: float32[*]) {{
      {}
      %both = ConcatV2(%in, %h, int32[]{{1}})
      %product = MatMul(%both, float32[5,2]{{...}})
      %sum = BiasAdd(%product, float32[2]{{...}})
      %next = Tanh(%sum)
      yield %next
    }}
    yield %last
  }})",
                     input);
}

TEST(HoistStatelessWork, MultipliesTheInputOfAllStepsAtOnce) {
  const std::string text = simple_rnn("%in = Relu(%row)");
  const auto graph = test::after_pass(hoist_stateless_work, text);
  std::vector<std::string_view> body;
  for (const ir::Node* node : graph->root().results()[0]->node()->region(0).nodes()) {
    body.push_back(node->op_name());
  }
  EXPECT_EQ(body, (std::vector<std::string_view>{"MatMul", "AddN", "Tanh"}));
  EXPECT_EQ(count_ops(*graph, "Dense"), 1);
  for (const char* h0 : {"float32[3,2]{...}", "float32[1,2]{...}"}) {
    EXPECT_TRUE(test::keeps_answers(hoist_stateless_work, text,
                                    {tensor("float32[4,3,3]{...}"), tensor(h0)}));
  }
}

TEST(HoistStatelessWork, LeavesRandomWorkInItsStep) {
  EXPECT_TRUE(test::leaves_alone(hoist_stateless_work, simple_rnn(R"(
      %shape = Shape(%row)
      %noise = RandomUniform(%shape) {dtype=float32}
      %in = Mul(%row, %noise))")));
}

TEST(FormScans, ReadsASqueezedColumnOfLengthsAsAVector) {
  const auto loop_over = [](std::string_view shape) {
    return fmt::format(R"((%h0: float32[b,2], %column: int32[{}]) {{
      %n = Squeeze(%column)
      %last = Scan(int32[]{{4}}, int32[]{{4}}, %h0) {{states=1}} (%t, %h: float32[*]) {{
        %done = GreaterEqual(%t, %n)
        %updated = Tanh(%h)
        %next = Select(%done, %h, %updated)
        yield %next
      }}
      yield %last
    }})",
                       shape);
  };
  EXPECT_EQ(test::count_ops(*test::after_pass(form_scans, loop_over("b,1")), "Squeeze"), 0);
  EXPECT_TRUE(
      test::keeps_answers(form_scans, loop_over("b,1"),
                          {test::tensor("float32[1,2]{...}"), test::tensor("int32[1,1]{2}")}));
  EXPECT_EQ(test::count_ops(*test::after_pass(form_scans, loop_over("b,2")), "Squeeze"), 1);
}

}  // namespace
}  // namespace fuseline::passes
