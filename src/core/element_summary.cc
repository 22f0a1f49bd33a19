#include "core/element_summary.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "core/storage.h"
#include "core/visit.h"

namespace fuseline {

ElementSummary ElementSummary::measure(const Tensor& tensor) {
  ElementSummary summary;
  const DType dtype = tensor.dtype();
  if (is_floating(dtype)) {
    summary.is_finite = visit(FloatTypes{}, dtype, [&]<typename T>() {
      return std::ranges::all_of(
          tensor.data<T>(), [](T value) { return std::isfinite(static_cast<Widened<T>>(value)); });
    });
  } else if (tensor.size() > 0 && dtype != DType::kUInt64 &&
             (is_integer(dtype) || dtype == DType::kBool)) {
    visit(JoinTypes<IntegerTypes, TypeList<bool>>{}, dtype, [&]<typename T>() {
      const auto [least, greatest] = std::ranges::minmax(tensor.data<T>());
      // NOLINTBEGIN(bugprone-signed-char-misuse): an int8 is a number.
      summary.least = static_cast<std::int64_t>(least);
      summary.greatest = static_cast<std::int64_t>(greatest);
      // NOLINTEND(bugprone-signed-char-misuse)
    });
  }
  return summary;
}

const ElementSummary* ElementSummary::carried_by(const Tensor& tensor) {
  return tensor.storage_ != nullptr ? tensor.storage_->summary : nullptr;
}

Tensor ElementSummary::attach_to(const Tensor& tensor) const {
  const auto owner = std::make_shared<const std::pair<Tensor, ElementSummary>>(tensor, *this);
  Tensor carrier = Tensor::borrow(tensor.dtype(), tensor.shape(), tensor.bytes(), owner);
  carrier.storage_->summary = &owner->second;
  return carrier;
}

}  // namespace fuseline
