#include "eager/expectations.h"

namespace fuseline::test {
namespace {

struct Basket : ExtensionType<Basket> {
  Basket(Tensor all_prices, RaggedTensor all_items, std::string in_currency)
      : prices(std::move(all_prices)),
        items(std::move(all_items)),
        currency(std::move(in_currency)) {}

  auto fields() { return std::tie(prices, items, currency, extras); }

  Tensor prices;
  RaggedTensor items;
  std::string currency;
  std::vector<Tensor> extras;
};

struct Sealed : CompositeTensor {};

Basket basket(const Value& prices, std::string currency = "EUR") {
  return {prices, ragged::constant({{1, 2}, {3}}), std::move(currency)};
}

TEST(TypeSpec, OrdersShapesByWhatTheyAdmit) {
  const TypeSpec rows = TypeSpec::tensor({{-1, 2}});
  const TypeSpec one_row = TypeSpec::of({{1.0, 2.0}});
  EXPECT_TRUE(one_row.is_subtype_of(rows) && rows.is_compatible_with(one_row));
  EXPECT_FALSE(rows.is_subtype_of(one_row) || rows.is_compatible_with(TypeSpec::sparse({{-1, 2}})));
  EXPECT_EQ(one_row.common_supertype(TypeSpec::tensor({{3, 2}})), rows);
  EXPECT_EQ(rows.common_supertype(TypeSpec::of(1)), std::nullopt);
  EXPECT_THROW(TypeSpec::ragged({{-1, -1}}, DType::kFloat32, 2), Error);
}

TEST(TypeSpec, TakesAnExtensionTypeApartAndRebuildsIt) {
  Basket given = basket({0.5, 1.5});
  given.extras.push_back(constant(7));
  const TypeSpec spec = TypeSpec::of(given);
  std::vector<Tensor> parts = spec.to_components(given);
  ASSERT_EQ(parts.size(), 4);
  EXPECT_EQ(spec.component_specs().at(2).key, "1_row_splits_0");
  parts[1] = parts[1] * 10;
  const Basket rebuilt = spec.from_components(parts);
  EXPECT_TRUE(is(rebuilt.items.to_tensor(), "int32[2,2]{10, 20, 30, 0}"));
  EXPECT_TRUE(is(rebuilt.extras.at(0), "int32[]{7}"));
  EXPECT_EQ(rebuilt.currency, "EUR");
  parts[2] = parts[2] + 1;
  EXPECT_THROW(spec.from_components(parts), Error);
}

TEST(TypeSpec, CountsTheFieldsThatAreNotTensors) {
  const TypeSpec spec = TypeSpec::of(basket({0.5}));
  EXPECT_EQ(spec, TypeSpec::of(basket({2.5})));
  EXPECT_FALSE(spec.is_compatible_with(TypeSpec::of(basket({0.5}, "USD"))));
  EXPECT_THROW(spec.to_components(basket({0.5, 1.5})), Error);
  EXPECT_THROW(TypeSpec::of(Sealed()), Error);
}

TEST(TypeSpec, LetsAnExtensionTypeThroughATrace) {
  const TypeSpec any = TypeSpec::extension(
      basket({0.5}), {TypeSpec::tensor({{-1}}), TypeSpec::ragged({{-1, -1}}, DType::kInt32)});
  const Function priced(
      [](const Basket& given) {
        const Value costs = gather(given.prices, given.items);
        return Basket(reduce_sum(costs, 1), subscript(given.items, {Slice{}, Slice{.stop = 1}}),
                      "USD");
      },
      {.input_signature = {{any}}});
  const Basket result = priced(basket({0.0, 1.0, 2.0, 4.0}));
  EXPECT_TRUE(is(result.prices, "float32[2]{3, 4}"));
  EXPECT_TRUE(is(result.items.to_tensor(), "int32[2,1]{1, 3}"));
  EXPECT_EQ(result.currency, "USD");
  EXPECT_THROW(priced(result), Error);
}

TEST(RawOps, RunTheFusedLayers) {
  const Value x = ones({1, 2, 1});
  // Every gate is a half, and the candidate is 0.
  const raw_ops::DynamicLSTMResult lstm = raw_ops::DynamicLSTM(
      x, zeros({2, 4}), zeros({4}), {.initial_c = ones({1, 1}), .forget_bias = 0});
  EXPECT_TRUE(is(lstm.final_c, "float32[1,1]{0.25}"));
  const raw_ops::DynamicGRUResult gru = raw_ops::DynamicGRU(
      x, zeros({2, 3}), zeros({3}), {.initial_h = ones({1, 1}), .reverse = true});
  EXPECT_TRUE(is(gru.output_h, "float32[1,2,1]{0.25, 0.5}"));
  EXPECT_TRUE(is(raw_ops::EmbeddingBag(range(4.0), {1, 3}, {0, 2, 2}), "float32[2]{4, 0}"));
}

TEST(CompatV1, DealsIdsToShardsInTurn) {
  const Value::List shards = dynamic_partition(range(5.0), {0, 1, 0, 1, 0}, 2);
  EXPECT_TRUE(is(compat::v1::nn::embedding_lookup(shards, {4, 1}), "float32[2]{4, 1}"));
  EXPECT_TRUE(is(dynamic_stitch({{0, 2, 4}, {1, 3}}, shards), "float32[5]{0, 1, 2, 3, 4}"));
}

}  // namespace
}  // namespace fuseline::test
