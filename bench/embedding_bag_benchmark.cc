// The embedding bag on one thread: 2048 bags of 1 to 80 ids, from a table that fits the cache and
// from one that does not, in 32, 16 and 8 bits.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <random>
#include <vector>

#include "fuseline/tensor.h"
#include "kernels/embedding_bag.h"

namespace fuseline::kernels {
namespace {

constexpr std::int64_t kBags = 2048;
// Runs cycle through this many sets of ids, so that a large table's rows are not found in cache.
constexpr std::int64_t kIdSets = 8;

void embedding_bag(benchmark::State& state) {
  const std::int64_t rows = state.range(0);
  const std::int64_t width = state.range(1);
  const std::int64_t bytes = state.range(2) / 8;
  const DType dtype = bytes == 4 ? DType::kFloat32 : bytes == 2 ? DType::kFloat16 : DType::kInt8;
  // These bytes make ordinary numbers in every format.
  Tensor table = Tensor::uninitialized(dtype, {rows, width});
  std::fill_n(table.mutable_bytes(), table.byte_size(), std::byte{0x3C});
  Tensor scales = Tensor::uninitialized(DType::kBFloat16, {rows, 2});
  std::fill_n(scales.mutable_bytes(), scales.byte_size(), std::byte{0x3C});
  Tensor out = Tensor::uninitialized(DType::kFloat32, {kBags, width});

  std::mt19937 random(width);
  std::vector<std::int64_t> limits(kBags);
  std::int64_t entries = 0;
  for (std::int64_t& limit : limits) limit = entries += 1 + random() % 80;
  std::vector<std::int64_t> ids(entries * kIdSets);
  for (std::int64_t& id : ids) id = random() % rows;

  BagColumn column{.table = reinterpret_cast<std::uintptr_t>(table.bytes()),
                   .row_bytes = width * bytes,
                   .table_rows = rows,
                   .width = width,
                   .scales = reinterpret_cast<std::uintptr_t>(scales.bytes()),
                   .limits = limits.data(),
                   .out = out.mutable_bytes(),
                   .out_stride = width,
                   .table_dtype = dtype,
                   .divisor = BagDivisor::kWeightSum};
  for (std::int64_t run = 0; state.KeepRunning(); ++run) {
    column.ids = ids.data() + run % kIdSets * entries;
    benchmark::DoNotOptimize(pool_bags({&column, 1}, 0, kBags));
  }
  state.SetItemsProcessed(state.iterations() * entries);
}

BENCHMARK(embedding_bag)
    ->ArgNames({"rows", "width", "bits"})
    ->ArgsProduct({{10'000, 2'000'000}, {1, 8, 10, 16, 18, 64}, {32, 16, 8}})
    ->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace fuseline::kernels
