// A caller's array may end where its page does, so a kernel must not touch one element beyond it.
// These tests put each operand there: a stray access kills the process.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "kernels/elementwise.h"
#include "kernels/embedding_bag.h"
#include "kernels/half_conversion.h"
#include "kernels/matmul.h"
#include "kernels/normalize.h"
#include "kernels/reduce.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

constexpr std::int64_t kRows = 5;

// Equal elements, followed by a page that can be neither read nor written.
template <typename T = float>
class Fenced {
 public:
  Fenced(std::int64_t count, T value) : count_(count) {
    const std::int64_t page = sysconf(_SC_PAGESIZE);
    const std::int64_t usable = round_up(count * sizeof(T), page);
    bytes_ = usable + page;
    start_ = static_cast<char*>(
        mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    EXPECT_EQ(mprotect(start_ + usable, page, PROT_NONE), 0);
    data_ = reinterpret_cast<T*>(start_ + usable) - count;
    std::fill_n(data_, count, value);
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { munmap(start_, bytes_); }

  T* data() const { return data_; }
  bool is_all(T value) const { return std::count(data_, data_ + count_, value) == count_; }

 private:
  std::int64_t count_;
  std::int64_t bytes_;
  char* start_;
  T* data_;
};

// Widths that give every tail of the widest vector, after none to four whole ones.
void for_each_width(void (*body)(std::int64_t width)) {
  test::for_each_simd_target([&] {
    for (std::int64_t width = 1; width <= 70; ++width) {
      SCOPED_TRACE(width);
      body(width);
    }
  });
}

TEST(Bounds, OfProducts) {
  for_each_width([](std::int64_t width) {
    for (const auto& [depth, columns] :
         {std::pair<std::int64_t, std::int64_t>(width, 2), {6, width}}) {
      const Fenced a(kRows * depth, 1.0F);
      const Fenced b(depth * columns, 2.0F);
      const Fenced bias(columns, 3.0F);
      for (const MatrixView& view :
           {MatrixView::row_major(b.data(), depth, columns),
            MatrixView::row_major(b.data(), columns, depth).transposed()}) {
        const Fenced c(kRows * columns, 0.0F);
        multiply(Context(),
                 {.rows = kRows,
                  .a = {a.data(), depth},
                  .epilogue = {.bias = {bias.data(), 0}, .activation = Activation::kRelu},
                  .c = {c.data(), columns}},
                 PackedWeights(view));
        EXPECT_TRUE(c.is_all(2.0F * depth + 3));
        const Fenced residual(kRows * columns, 5.0F);
        multiply(Context(),
                 {.rows = kRows,
                  .a = {a.data(), 1},
                  .a_column_stride = kRows,
                  .epilogue = {.scale = bias.data(),
                               .bias = {bias.data(), 0},
                               .residual = {residual.data(), columns}},
                  .c = {c.data(), columns}},
                 PackedWeights(view));
        EXPECT_TRUE(c.is_all(6.0F * depth + 8));
      }
    }
  });
}

TEST(Bounds, OfProductsWithBytes) {
  for_each_width([](std::int64_t width) {
    const Fenced b(width * width, 2.0F);
    const MatrixView view = MatrixView::row_major(b.data(), width, width);
    const Fenced a(kRows * width, 0.0F);
    const Fenced bias(width, 3.0F);
    const Fenced c(kRows * width, 0.0F);
    multiply(Context(),
             {.rows = kRows,
              .a = {a.data(), width},
              .epilogue = {.bias = {bias.data(), 0}},
              .c = {c.data(), width}},
             PackedWeights(view, WeightFormat::kInt8));
    EXPECT_TRUE(c.is_all(3));
    const Fenced<std::int8_t> bytes(kRows * width, -3);
    const Fenced<std::int32_t> sums(kRows * width, 0);
    multiply_exactly(Context(),
                     {.rows = kRows, .a = {bytes.data(), width}, .c = {sums.data(), width}},
                     PackedWeights(view, WeightFormat::kExactInt8));
    EXPECT_TRUE(sums.is_all(-6 * width));
  });
}

TEST(Bounds, OfElementwiseKernelsAndReductions) {
  for_each_width([](std::int64_t width) {
    const Fenced x(kRows * width, 3.0F);
    const Fenced row(width, 2.0F);
    const Fenced y(kRows * width, 0.0F);
    const Plane factors[] = {{x.data(), width, 1}, {row.data(), 0, 1}};
    float_kernel(FloatFunction::kMul)(factors, {y.data(), kRows, width});
    EXPECT_TRUE(y.is_all(6));
    add_products(x.data(), x.data(), kRows * width, y.data());
    EXPECT_TRUE(y.is_all(15));
    softmax(x.data(), kRows, width, /*logarithm=*/false, y.data());
    EXPECT_TRUE(y.is_all(1.0F / width));
    layer_norm(x.data(), kRows, width, {.scale = row.data(), .offset = row.data(), .epsilon = 1},
               y.data());
    EXPECT_TRUE(y.is_all(2));

    const Fenced column(kRows, 0.0F);
    reduce_each_row(Reducer::kSum, x.data(), kRows, width, column.data());
    EXPECT_TRUE(column.is_all(3.0F * width));
    reduce_each_column(Reducer::kSum, x.data(), kRows, width, width, row.data());
    EXPECT_TRUE(row.is_all(3 * kRows));

    const Fenced halves(width, Float16(0.0F));
    narrow({x.data() + (kRows - 1) * width, x.data() + kRows * width}, halves.data());
    widen({halves.data(), halves.data() + width}, row.data());
    EXPECT_TRUE(row.is_all(3));
  });
}

template <typename T, typename Sum>
void pool_the_last_row(std::int64_t width) {
  const Fenced table(2 * width, static_cast<T>(2.0F));
  const Fenced<std::int64_t> ids(3, 1);
  const Fenced<std::int64_t> limits(1, 3);
  const Fenced<Sum> weights(3, 5);
  const Fenced<Sum> out(width, 1);
  const BagColumn column{.table = reinterpret_cast<std::uintptr_t>(table.data()),
                         .row_bytes = width * std::int64_t{sizeof(T)},
                         .table_rows = 2,
                         .width = width,
                         .ids = ids.data(),
                         .limits = limits.data(),
                         .weights = weights.data(),
                         .out = out.data(),
                         .table_dtype = kDTypeOf<T>,
                         .accumulate = true};
  EXPECT_FALSE(pool_bags({&column, 1}, 0, 1));
  EXPECT_TRUE(out.is_all(31));
}

TEST(Bounds, OfBags) {
  for_each_width(pool_the_last_row<float, float>);
  for_each_width(pool_the_last_row<Float16, float>);
  for_each_width(pool_the_last_row<BFloat16, float>);
  for_each_width(pool_the_last_row<double, double>);
}

}  // namespace
}  // namespace fuseline::kernels
