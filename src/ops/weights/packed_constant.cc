#include "ops/weights/packed_constant.h"

#include "core/storage.h"
#include "core/weight_arena.h"
#include "ops/math/cast.h"

namespace fuseline::ops {

bool PackedConstant::can_pack(const Tensor& constant, const MatrixStack& stack) {
  // Each matrix is padded to whole panels, which dwarf a tiny one.
  constexpr std::int64_t kMostMatrices = 1 << 16;
  return widened(constant.dtype()) == DType::kFloat32 && constant.size() > 0 &&
         stack.count() <= kMostMatrices;
}

kernels::SharedWeights PackedConstant::pack(const Tensor& constant, const MatrixStack& stack,
                                            kernels::WeightFormat format) {
  const Tensor floats = cast(Context(), constant, DType::kFloat32);
  const auto layout = kernels::PackedLayout::for_this_cpu(stack.rows, stack.columns, format);
  const std::int64_t count = stack.count();
  auto packed = std::make_shared<kernels::PackedWeights>(
      layout, count, allocate_lasting(count * layout.byte_size()));
  for (std::int64_t i = 0; i < count; ++i) packed->pack(i, stack.matrix(floats, i));
  return packed;
}

kernels::SharedWeights PackedConstant::weights_in(Tensor bytes) const {
  const auto layout = kernels::PackedLayout::for_this_cpu(stack.rows, stack.columns, format);
  if (bytes.dtype() != DType::kUInt8 || bytes.size() != stack.count() * layout.byte_size() ||
      reinterpret_cast<std::uintptr_t>(bytes.bytes()) % detail::kAlignment != 0) {
    return nullptr;
  }
  return std::make_shared<kernels::PackedWeights>(layout, stack.count(), std::move(bytes));
}

Tensor PackedConstant::unpack() const {
  const Context context;
  const StridedView view = stack.view();
  Tensor floats = context.allocate(DType::kFloat32, view.sizes);
  const kernels::MutableRows rows{floats.mutable_data<float>().data(), stack.columns};
  for (std::int64_t i = 0; i < weights->count(); ++i) weights->unpack(i, rows.from(i * stack.rows));
  Tensor values = cast(context, floats, dtype);
  if (stack == MatrixStack::on_last_axes(view.sizes)) return values.reshaped(shape);
  Tensor constant = context.allocate(dtype, shape);
  write_view(context, values, view, constant);
  return constant;
}

}  // namespace fuseline::ops
