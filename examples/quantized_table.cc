// An embedding table in a quarter of the memory, which embedding_lookup_sparse takes as it is.

#include <cstdio>
#include <tuple>

#include "fuseline/fuseline.h"

namespace {

namespace tf = fuseline;

// Row i stands for codes[i] * scales[i].
class QuantizedTable : public tf::ExtensionType<QuantizedTable> {
 public:
  explicit QuantizedTable(const tf::Tensor& table)
      : scales_(tf::reduce_max(tf::abs(table), 1, true) / 127),
        codes_(tf::cast(tf::round(tf::math::divide_no_nan(table, scales_)), tf::DType::kInt8)) {}

  auto fields() { return std::tie(scales_, codes_); }

  tf::Tensor rows(const tf::Tensor& ids) const {
    return tf::cast(tf::gather(codes_, ids), tf::DType::kFloat32) * tf::gather(scales_, ids);
  }

 private:
  tf::Tensor scales_;  // float32 [rows, 1]
  tf::Tensor codes_;   // int8 [rows, width]
};

// Expands only the rows that are asked for, and pools them as a small float table.
template <typename Ids>
tf::Value quantized_lookup(const tf::Arguments& call) {
  const Ids ids = call["sp_ids"];
  const tf::Tensor rows = call["params"].as<QuantizedTable>().rows(ids.values());
  return tf::nn::embedding_lookup_sparse(
      rows, ids.with_values(tf::range(tf::size(ids.values()))), call["sp_weights"],
      {.combiner = call["combiner"].as<std::string>(),
       .max_norm = call["max_norm"].as<std::optional<double>>()});
}

template <typename Ids>
void override_lookup() {
  tf::dispatch_for_api(
      "nn.embedding_lookup_sparse",
      {{{"params", tf::type_of<QuantizedTable>()}, {"sp_ids", tf::type_of<Ids>()}}},
      quantized_lookup<Ids>);
}

}  // namespace

int main() try {
  override_lookup<tf::SparseTensor>();
  override_lookup<tf::RaggedTensor>();

  const tf::Tensor table =
      tf::reshape(tf::math::floormod(tf::range(16000.0) * 0.618, 2) - 1, {1000, 16});
  const QuantizedTable small(table);
  const tf::RaggedTensor baskets = tf::ragged::constant({{3, 141, 592}, {65}, {358, 979}});

  const tf::Value exact = tf::nn::embedding_lookup_sparse(table, baskets, {}, {.combiner = "mean"});
  const tf::Function mean_embedding(
      [](const QuantizedTable& codes, const tf::RaggedTensor& ids) {
        return tf::nn::embedding_lookup_sparse(codes, ids, {}, {.combiner = "mean"});
      },
      {.input_signature = {
           {tf::TypeSpec::of(small), tf::TypeSpec::ragged({{-1, -1}}, tf::DType::kInt32)}}});
  const tf::Value close = mean_embedding(small, baskets);
  const auto error = tf::reduce_max(tf::abs(close - exact)).as<double>();
  std::printf("within 1%% of the float table: %s\n", error < 0.01 ? "yes" : "no");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
