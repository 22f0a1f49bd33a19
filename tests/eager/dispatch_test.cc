#include <atomic>
#include <thread>

#include "eager/expectations.h"

namespace fuseline::test {
namespace {

constexpr ErrorCode kBadValue = ErrorCode::kBadValue;

struct Masked : CompositeTensor {
  Masked(const Value& all, const Value& kept) : values(all.as<Tensor>()), mask(kept.as<Tensor>()) {}

  Tensor values;
  Tensor mask;
};

struct Derived : Masked {
  using Masked::Masked;
};

Value mark(const Arguments& /*call*/) { return "target"; }

bool is_marked(const Value& result) { return result.is<std::string>(); }

// This file's initialisers run before the library's ordinary ones.
const std::size_t kApisAtStart = dispatchable_apis().size();

TEST(DispatchableApis, AreThereForAProgramsStaticInitialisers) {
  EXPECT_GT(kApisAtStart, 100);
  EXPECT_EQ(kApisAtStart, dispatchable_apis().size());
}

class Dispatch : public ::testing::Test {
 protected:
  void TearDown() override {
    for (const DispatchId id : ids_) unregister_dispatch_for(id);
  }
  void keep(DispatchId id) { ids_.push_back(id); }

  const Masked m_{{1, 2}, {true, false}};
  const TypePattern masked_ = type_of<Masked>();

 private:
  std::vector<DispatchId> ids_;
};

TEST_F(Dispatch, ReadsTheSignatureFromTheTargetsParameters) {
  keep(dispatch_for_api("math.add", [](const Masked& x, const Masked& y) {
    return Masked(x.values + y.values, x.mask & y.mask);
  }));
  const Masked sum = m_ + Derived(10, true);
  EXPECT_TRUE(is(sum.values, "int32[2]{11, 12}"));
  EXPECT_TRUE(is(sum.mask, "bool[2]{true, false}"));
  EXPECT_TRUE(refuses([&] { add(m_, constant(1)); }, "Masked", kBadValue));
  EXPECT_TRUE(refuses([&] { subtract(m_, m_); }, "no dispatch target", kBadValue));
}

TEST_F(Dispatch, AnyOfSeveralSignaturesMayMatch) {
  keep(dispatch_for_api("add", {{{"x", masked_}}, {{1, masked_}}}, mark));
  EXPECT_TRUE(is_marked(add(m_, 1)) && is_marked(add(1, m_)) && is_marked(add(m_, m_)));
  EXPECT_TRUE(is(add(1, 2), "int32[]{3}"));
}

TEST_F(Dispatch, AListMatchesWhenAllOfItsItemsDo) {
  keep(dispatch_for_api("concat", [](const std::vector<Masked>& values, int axis) {
    return concat({values.at(0).values, values.at(1).values}, axis);
  }));
  EXPECT_TRUE(is(concat({m_, Masked({3}, {true})}, 0), "int32[3]{1, 2, 3}"));
  EXPECT_TRUE(refuses([&] { concat({m_, constant({3})}, 0); }, "Masked", kBadValue));
  EXPECT_TRUE(refuses([] { concat(Value::List{}, 0); }, "at least one"));
}

TEST_F(Dispatch, SomeArgumentMustBeComposite) {
  const TypePattern either = type_of<Masked, Tensor>();
  keep(dispatch_for_api("add", {{{"x", either}, {"y", either}}}, mark));
  EXPECT_TRUE(is_marked(add(constant(1), m_)));
  EXPECT_TRUE(is(add(constant(1), constant(2)), "int32[]{3}"));

  const TypePattern maybe = type_of<std::optional<Masked>>();
  keep(dispatch_for_api("where", {{{"x", maybe}, {"y", maybe}}}, mark));
  EXPECT_TRUE(is_marked(where({true}, m_)));
  EXPECT_TRUE(is(where({false, true}), "int64[1,1]{1}"));
}

TEST_F(Dispatch, RefusesBadRegistrations) {
  EXPECT_TRUE(
      refuses([&] { dispatch_for_api("plus", {{{0, masked_}}}, mark); }, "'plus'", kBadValue));
  EXPECT_TRUE(
      refuses([&] { dispatch_for_api("add", {{{"z", masked_}}}, mark); }, "'z'", kBadValue));
  EXPECT_TRUE(
      refuses([&] { dispatch_for_api("add", {{{7, masked_}}}, mark); }, "index 7", kBadValue));
  EXPECT_TRUE(refuses([] { dispatch_for_api("add", mark); }, "needs a signature", kBadValue));
  EXPECT_TRUE(refuses([] { dispatch_for_api("add", {{{0, type_of<Tensor>()}}}, mark); },
                      "CompositeTensor", kBadValue));
  EXPECT_TRUE(refuses([] { dispatch_for_api("add", [](const Masked& x) { return x; }); },
                      "(x, y, name)", kBadValue));
}

TEST_F(Dispatch, ATargetWithoutANameRunsInItsScope) {
  keep(dispatch_for_api("exp", [](const Masked& x) { return reshape(x.values, {3}); }));
  keep(dispatch_for_api("tanh", [](const Masked& /*x*/, const std::string& name) {
    return name + "|" + NameScope::current();
  }));
  keep(dispatch_for_api(
      "nn.embedding_lookup_sparse",
      [](const Masked& /*params*/, const Value& /*ids*/, const Value& /*weights*/,
         const Value& /*combiner*/, const Value& /*max_norm*/, bool fast) { return fast; }));
  const NameScope outer("outer");
  EXPECT_TRUE(refuses([&] { exp(m_, "inner"); }, "outer/inner (reshape): "));
  EXPECT_EQ(tanh(m_, "inner").as<std::string>(), "inner|outer");
  EXPECT_TRUE(nn::embedding_lookup_sparse(m_, {}, {}, {.name = "bag", .allow_fast_lookup = true})
                  .as<bool>());
}

TEST_F(Dispatch, TwoMatchingTargetsAreAnErrorUntilOneIsUnregistered) {
  const DispatchId narrow = dispatch_for_api("add", {{{0, masked_}, {1, masked_}}}, mark);
  keep(dispatch_for_api("add", {{{0, masked_}}}, mark));
  EXPECT_TRUE(refuses([&] { add(m_, m_); }, "multiple dispatch targets", kBadValue));
  unregister_dispatch_for(narrow);
  EXPECT_TRUE(is_marked(add(m_, m_)));
  EXPECT_TRUE(refuses([&] { unregister_dispatch_for(narrow); }, "not registered", kBadValue));
}

TEST_F(Dispatch, ATargetComesBeforeTheSupportForRaggedTensors) {
  const Value rows = ragged::constant({{1, 2}, {3}});
  EXPECT_TRUE(is((rows * 2).as<RaggedTensor>().to_tensor(), "int32[2,2]{2, 4, 6, 0}"));
  keep(dispatch_for_api("multiply", {{{0, type_of<RaggedTensor>()}}}, mark));
  EXPECT_TRUE(is_marked(rows * 2));
}

TEST_F(Dispatch, ElementwiseHandlersCoverEveryElementwiseFunction) {
  const auto unary = [](const UnaryApi& api, const Masked& x) { return api(x.values); };
  keep(dispatch_for_unary_elementwise_apis(masked_, unary));
  keep(dispatch_for_binary_elementwise_apis(
      masked_, masked_, [](const BinaryApi& api, const Masked& x, const Masked& y) {
        return api(x.values, y.values);
      }));
  EXPECT_TRUE(is(-m_, "int32[2]{-1, -2}"));
  EXPECT_TRUE(is(cast(m_, DType::kFloat64), "float64[2]{1, 2}"));
  EXPECT_TRUE(is(maximum(m_, Masked({4, 0}, true)), "int32[2]{4, 2}"));
  EXPECT_TRUE(refuses([&] { reduce_sum(m_); }, "Masked", kBadValue));
  EXPECT_TRUE(
      refuses([&] { dispatch_for_unary_elementwise_apis(masked_, unary); }, "already", kBadValue));
}

TEST_F(Dispatch, ThreadsMayCallWhileOthersRegister) {
  keep(dispatch_for_api("add", {{{0, masked_}}}, mark));
  std::atomic<int> missed = 0;
  std::atomic<int> calls = 0;
  {
    std::vector<std::jthread> callers(3);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&](const std::stop_token& stop) {
        for (; !stop.stop_requested(); ++calls) missed += is_marked(add(m_, 1)) ? 0 : 1;
      });
    }
    for (int i = 0; i < 2000 || calls < 2000; ++i) {
      unregister_dispatch_for(dispatch_for_api("add", {{{1, masked_}}}, mark));
    }
  }
  EXPECT_EQ(missed, 0);
}

}  // namespace
}  // namespace fuseline::test
