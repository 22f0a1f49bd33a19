#pragma once

#include <cstdint>

#include "core/context.h"
#include "kernels/epilogue.h"
#include "kernels/packed_weights.h"

namespace fuseline::kernels {

// c = epilogue(a b), for `rows` rows of a, each b.depth() long.
struct Product {
  std::int64_t rows = 0;
  ConstRows a;
  std::int64_t a_column_stride = 1;
  std::int64_t b_index = 0;  // Which of the packed matrices is b.
  // No operand may overlap c, except that without a scale the bias may be c itself.
  Epilogue epilogue{};
  MutableRows c;
  // Walks b from its last column to its first. A caller that uses one b again and again alternates
  // this, and so starts each time on the part of b that is still in cache.
  bool backwards = false;
  // One of a rapid series over the same b, such as the steps of a recurrent layer.
  bool is_step = false;
  // Only these rows of b are multiplied, unless `terms` is 0. A row of a is then that long.
  std::int64_t first_term = 0;
  std::int64_t terms = 0;
};

// An element of c is summed in an order that depends on b's shape alone. So a row's result is the
// same, to the bit, in any batch and on any number of threads. Checks the deadline, and may be
// called from a pool's task.
//
// For a b in kInt8, each row of a is rounded to 8 bits on a scale of its own. One that holds a NaN
// or an infinity gives NaNs.
void multiply(const Context& context, const Product& product, const PackedWeights& b);

// c = a b with no rounding, for a b in kExactInt8. Sums wrap around, as TensorFlow's do.
struct ExactProduct {
  std::int64_t rows = 0;
  Rows<const std::int8_t> a;
  std::int64_t b_index = 0;
  Rows<std::int32_t> c;
};
void multiply_exactly(const Context& context, const ExactProduct& product, const PackedWeights& b);

// About how long a product takes on one core, for deciding whether to fork or to narrow.
double product_nanoseconds(std::int64_t rows, std::int64_t depth, std::int64_t columns,
                           WeightFormat format = WeightFormat::kFloat32);

// Whether a b of this size is too large for one core's cache. Threads then share out its columns,
// as each would otherwise read all of it from afar.
bool outgrows_core(std::int64_t depth, std::int64_t columns,
                   WeightFormat format = WeightFormat::kFloat32);

// Into how many tasks the columns of a step's product are cut.
std::int64_t parts_for_step(const ThreadPool& threads, std::int64_t rows, std::int64_t depth,
                            std::int64_t columns, WeightFormat format = WeightFormat::kFloat32);

}  // namespace fuseline::kernels
