// Pooling over windows, and over whole axes.
#include <algorithm>

#include "keras/layers/axes.h"
#include "keras/table.h"

namespace fuseline::keras {
namespace {

// The ops take a size for every axis, so the channels stay where they are.
Outputs pool(const Call& call, ir::OpId op, int rank) {
  const Config& config = call.config();
  Value* x = call.float_input().value;
  const SpatialLayout layout(config, x, rank);
  const bool pads = config.choice("padding", {"valid", "same"}) == "same";
  if (pads && call.release().is_theano) config.refuse("padding");
  const auto for_all_axes = [&](std::string_view key) {
    Ints values(std::max(rank, 2) + 2, 1);
    std::ranges::copy(config.sizes(key, rank),
                      values.begin() + layout.first_axis() + (rank == 1 ? 1 : 0));
    return values;
  };
  Value* y = call.op(op, {rank == 1 ? call.expand_dims(x, layout.first_axis()) : x},
                     {{"ksize", for_all_axes("pool_size")},
                      {"strides", for_all_axes(config.has("strides") ? "strides" : "pool_size")},
                      {"padding", pads ? "SAME" : "VALID"}});
  return {rank == 1 ? call.squeeze(y, layout.first_axis()) : y};
}

template <FixedString kOp, int kRank>
Outputs pooling(const Call& call) {
  return pool(call, ir::OpId::of<kOp>(), kRank);
}

template <FixedString kReduction, int kRank>
Outputs global_pooling(const Call& call) {
  Value* x = call.float_input().value;
  const int first = SpatialLayout(call.config(), x, kRank).first_axis();
  return {call.reduce(ir::OpId::of<kReduction>(), x, axis_range(first, first + kRank),
                      call.config().flag("keepdims"))};
}

Outputs global_average_pooling_1d(const Call& call) {
  const auto [x, mask] = call.float_input();
  if (mask == nullptr || !call.release().at_least(2, 2, 1)) return global_pooling<"Mean", 1>(call);
  const int steps = SpatialLayout(call.config(), x, 1).first_axis();
  const bool keep_dims = call.config().flag("keepdims");
  Value* kept = call.expand_dims(mask, 3 - steps);
  Value* total =
      call.reduce("Sum"_op, call.select(kept, x, call.scalar_like(0, x)), {steps}, keep_dims);
  return {call.div(total, call.reduce("Sum"_op, call.cast(kept, dtype_of(x)), {steps}, keep_dims))};
}

}  // namespace

Family pooling_layers() {
  return {"Pooling",
          {{"AveragePooling1D", pooling<"AvgPool", 1>},
           {"AveragePooling2D", pooling<"AvgPool", 2>},
           {"AveragePooling3D", pooling<"AvgPool3D", 3>},
           {"GlobalAveragePooling1D", global_average_pooling_1d},
           {"GlobalAveragePooling2D", global_pooling<"Mean", 2>},
           {"GlobalAveragePooling3D", global_pooling<"Mean", 3>},
           {"GlobalMaxPooling1D", global_pooling<"Max", 1>},
           {"GlobalMaxPooling2D", global_pooling<"Max", 2>},
           {"GlobalMaxPooling3D", global_pooling<"Max", 3>},
           {"MaxPooling1D", pooling<"MaxPool", 1>},
           {"MaxPooling2D", pooling<"MaxPool", 2>},
           {"MaxPooling3D", pooling<"MaxPool3D", 3>}}};
}

}  // namespace fuseline::keras
