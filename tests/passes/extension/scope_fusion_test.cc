#include <gtest/gtest.h>

#include "graph/text.h"
#include "passes/canonicalize.h"
#include "passes/extension/scope_fusion.h"
#include "support/checks.h"
#include "support/rewrites.h"

namespace fuseline::passes {
namespace {

using Names = std::vector<std::string>;

TraceFunction function_of(const Names& operands, const std::string& body) {
  return [operands, body](const ir::Types& types) {
    std::string header;
    for (std::size_t i = 0; i < types.size(); ++i) {
      header += fmt::format("{}%{}: {}{}", i > 0 ? ", " : "", operands[i], types[i].dtype,
                            to_string(types[i].partial_shape()));
    }
    return ir::parse(fmt::format("({}) {{\n{}\n}}", header, body));
  };
}

// Without a replacement, the pattern is its own.
FusionEntry rule(const Names& operands, const std::string& pattern,
                 const std::string& replacement = "") {
  return {"extension 'mine', pass 'Mine'",
          "Mine",
          operands,
          ir::Types(operands.size(), ir::Type::of_rank(DType::kFloat32, 2)),
          function_of(operands, pattern),
          function_of(operands, replacement.empty() ? pattern : replacement),
          nullptr};
}

struct Outcome : Findings {
  std::string text;
};

Outcome fuse(const FusionEntry& entry, std::string_view model) {
  const std::unique_ptr<ir::Graph> graph = ir::parse(model);
  canonicalize(*graph);
  Outcome outcome;
  fuse_scopes(*graph, entry, outcome);
  outcome.text = ir::print(*graph);
  return outcome;
}

std::string printed(std::string_view text) { return ir::print(*ir::parse(text)); }

bool matches(const FusionEntry& entry, std::string_view model) {
  return fuse(entry, model).fusions.size() == 1;
}

::testing::AssertionResult declines(const FusionEntry& entry, std::string_view model,
                                    std::string_view words) {
  const Outcome outcome = fuse(entry, model);
  if (outcome.fusions.empty() && outcome.declined.size() == 1 &&
      outcome.declined[0].reason.find(words) != std::string::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << outcome.fusions.size() << " fusions; "
         << (outcome.declined.empty() ? "no near miss" : outcome.declined[0].reason);
}

FusionEntry gate_rule() {
  return rule({"a", "b"}, R"(
      %s = Sigmoid(%a)
      %t = Tanh(%b)
      %y = Mul(%s, %t)
      yield %y)",
              "%y = Sub(%a, %b)\n yield %y");
}

TEST(ScopeFusion, ReplacesAMatchAndRecordsIt) {
  const Outcome outcome = fuse(gate_rule(), R"((%p: float32[n,3,5], %q: float32[5]) {
      %cell/t = Tanh(%q)
      %cell/gate/s = Sigmoid(%p)
      %cell/y = Mul(%cell/t, %cell/gate/s)
      yield %cell/y
    })");
  EXPECT_EQ(outcome.text, printed(R"((%p: float32[n,3,5], %q: float32[5]) {
      %y = Sub(%p, %q)
      yield %y
    })"));
  ASSERT_EQ(outcome.fusions.size(), 1);
  const Fusion& fusion = outcome.fusions[0];
  EXPECT_EQ(fusion.scope, "cell");
  EXPECT_EQ(fusion.replaced, 3);
  EXPECT_EQ(fusion.inputs[1].role, "b");
  EXPECT_EQ(fusion.inputs[1].tensor_name, "q:0");
  EXPECT_EQ(fusion.outputs[0].tensor_name, "cell/y:0");
}

TEST(ScopeFusion, SaysHowFarANearMissGot) {
  EXPECT_TRUE(declines(gate_rule(), R"((%p: float32[4]) {
      %s = Sigmoid(%p)
      %t = Relu(%p)
      %y = Mul(%s, %t)
      yield %y
    })",
                       "2 of the pattern's 3 ops match, but 't:0' is Relu, where it expects Tanh"));
  EXPECT_TRUE(declines(gate_rule(), R"((%p: float32[4]) {
      %s = Sigmoid(%p)
      %t = Tanh(float32[4]{1, 2, 3, 4})
      %y = Mul(%s, %t)
      yield %y
    })",
                       "make it an operand"));
}

TEST(ScopeFusion, MatchesInALoopAndKeepsWhatOthersRead) {
  const Outcome outcome = fuse(gate_rule(), R"((%p: float32[4], %q: float32[4], %go: bool[]) {
      %t = Tanh(%q)
      %h = While(%p) (%j) {
        yield %go
      } (%j) {
        %s = Sigmoid(%j)
        %y = Mul(%s, %t)
        %z = AddV2(%y, %s)
        yield %z
      }
      yield %h
    })");
  EXPECT_EQ(outcome.text, printed(R"((%p: float32[4], %q: float32[4], %go: bool[]) {
      %h = While(%p) (%j) {
        yield %go
      } (%j) {
        %s = Sigmoid(%j)
        %y = Sub(%j, %q)
        %z = AddV2(%y, %s)
        yield %z
      }
      yield %h
    })"));
}

TEST(ScopeFusion, RegroupsSumsAndReadsEachSpellingOfAProduct) {
  const FusionEntry affine = rule({"x", "w", "h", "b"}, R"(
      %p = BatchMatMulV2(%x, %w)
      %e = Exp(%h)
      %s = AddV2(%p, %e)
      %y = AddV2(%s, %b)
      yield %y)");
  EXPECT_TRUE(matches(affine, R"((%x: float32[n,3], %h: float32[n,4]) {
      %p = MatMul(%x, float32[3,4]{...})
      %s = BiasAdd(%p, float32[4]{...})
      %e = Exp(%h)
      %y = AddV2(%e, %s)
      yield %y
    })"));
  EXPECT_TRUE(matches(affine, R"((%x: float32[2,5,3], %h: float32[4], %b: float32[4]) {
      %flat = Reshape(%x, int32[2]{10, 3})
      %p = MatMul(%flat, float32[3,4]{...})
      %q = Reshape(%p, int32[3]{2, 5, 4})
      %e = Exp(%h)
      %s = AddN(%b, %e)
      %y = AddV2(%s, %q)
      yield %y
    })"));
  EXPECT_TRUE(declines(affine, R"((%x: float32[n,4], %h: float32[n,4], %b: float32[4]) {
      %e = Exp(%h)
      %p = MatMul(%x, float32[4,4]{...}) {transpose_b=true}
      %y = AddN(%b, %e, %p)
      yield %y
    })",
                       "other transpositions"));
}

TEST(ScopeFusion, ComparesConstantsByValueAndOperandsByIdentity) {
  const FusionEntry half_cube = rule({"x"}, R"(
      %s = Mul(%x, %x)
      %c = Mul(%s, %x)
      %y = RealDiv(%c, float32[]{2})
      %z = Exp(%y)
      yield %z)");
  const auto model = [](std::string_view squared, double factor) {
    return fmt::format(R"((%x: float32[4], %other: float32[4]) {{
        %h = Mul(float32[]{{{}}}, %x)
        %s = Square(%{})
        %y = Mul(%s, %h)
        %z = Exp(%y)
        yield %z
      }})",
                       factor, squared);
  };
  EXPECT_TRUE(matches(half_cube, model("x", 0.5)));
  EXPECT_TRUE(declines(half_cube, model("x", 0.501), "expects the constant float32[]{0.5}"));
  EXPECT_TRUE(declines(half_cube, model("other", 0.5), "' again"));
}

TEST(ScopeFusion, ReadsASmallPowerAndAnEinsumAsProducts) {
  const FusionEntry cubed_product = rule({"x", "w"}, R"(
      %p = MatMul(%x, %w)
      %s = Mul(%p, %p)
      %y = Mul(%s, %p)
      yield %y)");
  const auto model = [](std::string_view equation, double power) {
    return fmt::format(R"((%x: float32[4,4], %w: float32[4,4]) {{
        %p = Einsum(%x, %w) {{equation="{}"}}
        %y = Pow(%p, float32[]{{{}}})
        yield %y
      }})",
                       equation, power);
  };
  EXPECT_TRUE(matches(cubed_product, model("ab,bc->ac", 3)));
  EXPECT_TRUE(matches(cubed_product, model("...b,bc->...c", 3)));
  for (const double power : {2.0, 3.5, 4.0}) {
    EXPECT_FALSE(matches(cubed_product, model("ab,bc->ac", power))) << power;
  }
  for (const char* equation : {"ab,bc->ca", "ab,cb->ac", "ba,bc->ac", "bb,bc->bc"}) {
    EXPECT_FALSE(matches(cubed_product, model(equation, 3))) << equation;
  }
}

TEST(ScopeFusion, KnowsPartsAxesAndReshapesByWhatTheyDo) {
  const FusionEntry gated_sum = rule({"z"}, R"(
      %a, %b = Split(int32[]{-1}, %z) {num_split=2}
      %s = Sigmoid(%b)
      %g = Mul(%a, %s)
      %sum = Sum(%g, int32[]{-1})
      %y = ExpandDims(%sum, int32[]{1})
      yield %y)");
  const auto model = [](int first, int axis, std::string_view shape) {
    return fmt::format(R"((%z: float32[n,6]) {{
        %a = Slice(%z, int32[2]{{0, {}}}, int32[2]{{-1, 3}})
        %b = Slice(%z, int32[2]{{0, 3}}, int32[2]{{-1, -1}})
        %s = Sigmoid(%b)
        %g = Mul(%a, %s)
        %sum = Sum(%g, int64[1]{{{}}})
        %y = Reshape(%sum, int32[2]{{{}}})
        yield %y
      }})",
                       first, axis, shape);
  };
  EXPECT_TRUE(matches(gated_sum, model(0, 1, "-1, 1")));
  EXPECT_TRUE(declines(gated_sum, model(1, 1, "-1, 1"), "of another part"));
  EXPECT_TRUE(declines(gated_sum, model(0, 0, "-1, 1"), "expects the constant"));
  EXPECT_TRUE(declines(gated_sum, model(0, 1, "1, -1"), "sizes that may differ"));
}

TEST(ScopeFusion, FindsSeveralResultsAndMakesNoCycle) {
  const FusionEntry both = rule({"x", "k"}, R"(
      %e = Exp(%x)
      %a = Tanh(%e)
      %b = Sub(%e, %k)
      yield %a, %b)",
                                "%a = Sin(%k)\n %b = Cos(%x)\n yield %a, %b");
  const auto model = [](std::string_view source) {
    return fmt::format(R"((%x: float32[4]) {{
        %e = Exp(%x)
        %a = Tanh(%e)
        %early = Abs(%a)
        %k = Neg(%{})
        %b = Sub(%e, %k)
        yield %early, %b
      }})",
                       source);
  };
  EXPECT_EQ(fuse(both, model("x")).text, printed(R"((%x: float32[4]) {
      %k = Neg(%x)
      %a = Sin(%k)
      %early = Abs(%a)
      %b = Cos(%x)
      yield %early, %b
    })"));
  EXPECT_TRUE(declines(both, model("early"), "an operand is computed from its own result 'a:0'"));
}

TEST(ScopeFusion, OffersTheConditionEachPairing) {
  FusionEntry scaled = rule({"x", "scale"}, "%m = Mul(%x, %scale)\n %y = Exp(%m)\n yield %y");
  scaled.condition = [](const ir::Types& types) { return types[0].constant.defined(); };
  const auto model = [](std::string_view factor) {
    return fmt::format("(%x: float32[2]) {{\n %m = Mul(%x, {})\n %y = Exp(%m)\n yield %y\n }}",
                       factor);
  };
  EXPECT_EQ(fuse(scaled, model("float32[2]{2, 3}")).fusions.at(0).inputs[1].tensor_name, "x:0");
  EXPECT_TRUE(declines(scaled, model("%x"), "the condition refuses"));
}

TEST(ScopeFusion, StopsASearchThatWouldNotEnd) {
  Names operands;
  std::string terms;
  std::string arguments;
  for (int i = 0; i < 14; ++i) {
    terms += "%" + operands.emplace_back(fmt::format("x{}", i)) + ", ";
    arguments += fmt::format("{}%x{}: float32[2]", i > 0 ? ", " : "", i);
  }
  const auto body = [&](std::string_view last) {
    return fmt::format("%s = AddN({}%x0)\n %t = {}(%x0)\n %y = Sub(%s, %t)\n yield %y", terms,
                       last);
  };
  EXPECT_TRUE(declines(rule(operands, body("Tanh")),
                       fmt::format("({}) {{\n{}\n}}", arguments, body("Exp")), "was stopped"));
}

TEST(ScopeFusion, NamesTheMistakesOfARule) {
  const auto refuses = [](const FusionEntry& entry, std::string_view words) {
    return test::refuses([&] { fuse(entry, "(%x: float32[2,3]) {\n %y = Exp(%x)\n yield %y\n }"); },
                         words);
  };
  const std::string exp = "%y = Exp(%x)\n yield %y";
  EXPECT_TRUE(refuses(rule({"x", "w"}, exp), "does not use the elements of 'w'"));
  EXPECT_TRUE(refuses(rule({"x"}, "yield %x"), "is not computed from the operands"));
  EXPECT_TRUE(refuses(rule({"x"}, exp, "yield %x, %x"),
                      "y (Exp): extension 'mine', pass 'Mine': its pattern has 1 results"));
  EXPECT_TRUE(refuses(rule({"x"}, exp, "%y = Sum(%x, int32[]{0})\n yield %y"),
                      "to be float32[2,3], but it is float32[3]"));
}

}  // namespace
}  // namespace fuseline::passes
