// Layers that only move elements.
#include <algorithm>
#include <limits>

#include "core/check.h"
#include "keras/layers/axes.h"
#include "keras/table.h"

namespace fuseline::keras {
namespace {

bool fits_int32(std::int64_t size) { return size <= std::numeric_limits<std::int32_t>::max(); }

// A size of -1 is worked out now if it can be, since an empty batch leaves no way to tell.
Value* reshape_rows(const Call& call, Value* x, const Ints& row_shape) {
  ir::Dim elements = 1;
  for (int axis = 1; axis < rank_of(x); ++axis) elements = elements * x->type().dim(axis);
  for (const std::int64_t size : row_shape) {
    FL_CHECK(size >= -1 && fits_int32(size), "expected a size or -1, found {}", size);
    if (size > 0) elements = exact_quotient(elements, size);
  }
  const bool is_known = elements.is_known() && fits_int32(elements.value());
  std::vector<Value*> sizes{call.size(x, 0)};
  for (const std::int64_t size : row_shape) {
    sizes.push_back(call.int_scalar(size == -1 && is_known ? elements.value() : size));
  }
  return call.reshape_to(x, sizes);
}

Outputs flatten(const Call& call) {
  Value* x = call.input().value;
  if (call.config().choice("data_format", {"channels_last", "channels_first"}) ==
          "channels_first" &&
      rank_of(x) > 2) {
    x = move_axis(call, x, 1, rank_of(x) - 1);
  }
  return {reshape_rows(call, x, {-1})};
}

Outputs reshape(const Call& call) {
  return {reshape_rows(call, call.input().value, call.config().integers("target_shape"))};
}

Outputs permute(const Call& call) {
  Value* x = call.input().value;
  Ints order = call.config().integers("dims");
  order.insert(order.begin(), 0);
  if (!std::ranges::is_permutation(order, axis_range(0, rank_of(x)))) call.config().refuse("dims");
  return {call.transpose(x, order)};
}

Outputs repeat_vector(const Call& call) {
  Value* step = call.expand_dims(call.input().value, 1);
  return {call.op("Tile"_op, {step, call.int_vector({1, call.config().size("n"), 1})})};
}

Outputs identity(const Call& call) {
  Outputs outputs = call.inputs();
  for (Masked& output : outputs) output.mask = call.release().at_least(3) ? output.mask : nullptr;
  return outputs;
}

// Two amounts for each axis, from one for all, one for each axis, or pairs that are nested or not.
Ints amounts_at_ends(const Config& config, std::string_view key, int rank) {
  const Datum& setting = config.get(key);
  Ints amounts;
  if (!setting.is_list()) {
    amounts.assign(2 * rank, config.integer(key));
  } else if (std::ssize(setting.items()) == 2 * rank) {
    amounts = setting.integers();
  } else {
    for (const Datum& item : setting.items()) {
      const Ints pair = item.is_list() ? item.integers() : Ints(2, item.integer());
      amounts.insert(amounts.end(), pair.begin(), pair.end());
    }
  }
  const auto is_size = [](std::int64_t amount) { return amount >= 0 && fits_int32(amount); };
  if (std::ssize(amounts) != 2 * rank || !std::ranges::all_of(amounts, is_size)) config.refuse(key);
  return amounts;
}

template <int kRank>
Outputs zero_padding(const Call& call) {
  Value* x = call.input().value;
  const SpatialLayout layout(call.config(), x, kRank);
  return {pad_axes(call, x, layout.first_axis(), amounts_at_ends(call.config(), "padding", kRank))};
}

template <int kRank>
Outputs cropping(const Call& call) {
  Value* x = call.input().value;
  const int first = SpatialLayout(call.config(), x, kRank).first_axis();
  const Ints amounts = amounts_at_ends(call.config(), "cropping", kRank);
  Ints begin(kRank + 2, 0);
  Ints end(kRank + 2, 0);
  int open_ends = (1 << (kRank + 2)) - 1;
  for (int i = 0; i < kRank; ++i) {
    begin[first + i] = amounts[2 * i];
    end[first + i] = -amounts[2 * i + 1];
    if (end[first + i] != 0) open_ends &= ~(1 << (first + i));
  }
  return {call.op(
      "StridedSlice"_op,
      {x, call.int_vector(begin), call.int_vector(end), call.int_vector(Ints(kRank + 2, 1))},
      {{"end_mask", open_ends}})};
}

template <int kRank>
Outputs up_sampling(const Call& call) {
  call.config().choice("interpolation", {"nearest"});
  Value* x = call.input().value;
  const int first = SpatialLayout(call.config(), x, kRank).first_axis();
  const Ints factors = call.config().sizes("size", kRank);
  for (int i = 0; i < kRank; ++i)
    x = repeat_entries(call, x, first + i, call.int_scalar(factors[i]));
  return {x};
}

}  // namespace

Family reshaping_layers() {
  return {"Reshaping",
          {{"Cropping1D", cropping<1>},
           {"Cropping2D", cropping<2>},
           {"Cropping3D", cropping<3>},
           {"Flatten", flatten},
           {"Identity", identity},
           {"Permute", permute},
           {"RepeatVector", repeat_vector},
           {"Reshape", reshape},
           {"UpSampling1D", up_sampling<1>},
           {"UpSampling2D", up_sampling<2>},
           {"UpSampling3D", up_sampling<3>},
           {"ZeroPadding1D", zero_padding<1>},
           {"ZeroPadding2D", zero_padding<2>},
           {"ZeroPadding3D", zero_padding<3>}}};
}

}  // namespace fuseline::keras
