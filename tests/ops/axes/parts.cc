#include "ops/axes/parts.h"

#include <algorithm>
#include <numeric>

#include "core/tensor_values.h"
#include "ops/invoke.h"

namespace fuseline::test {

using ops::AxisMap;
using ops::In;
using ops::Ints;
using ops::Out;
using ops::Place;

namespace {

std::int64_t columns_of(const Tensor& tensor, const AxisMap::Reference& reference) {
  return reference.column == AxisMap::kEveryColumn ? 1 : tensor.shape().back();
}

}  // namespace

Tensor cut(const Tensor& tensor, const ops::Factor& factor, std::int64_t begin, std::int64_t end) {
  Ints picked;
  for (std::int64_t i = 0; i < tensor.dim(factor.axis); ++i) {
    const std::int64_t position = i / factor.inner.value() % factor.size.value();
    if (position >= begin && position < end) picked.push_back(i);
  }
  Context context;
  const Tensor indices = Tensor::vector<std::int64_t>(picked);
  return ops::invoke("GatherV2"_op, context, {tensor, indices, Tensor::scalar(factor.axis)})[0];
}

std::vector<Place> CutCall::places() const {
  std::vector<Place> all;
  all.reserve(operands_.size() + results_.size());
  for (int i = 0; i < map_.operand_count(); ++i) all.push_back(In(i));
  for (int i = 0; i < map_.result_count(); ++i) all.push_back(Out(i));
  return all;
}

const Tensor& CutCall::whole(Place place) const {
  return (place.is_result ? results_ : operands_)[place.index];
}

// A reshape is cut along its operand's first axis.
std::optional<ops::Factor> CutCall::factor_of(Place place, const AxisMap::Mark& mark) const {
  if (!mark.is_flat) {
    const ops::Dim size = exact_quotient(whole(place).dim(mark.axis), mark.outer * mark.inner);
    return ops::Factor{mark.axis, mark.outer, size, mark.inner};
  }
  const ops::Factor first{.size = operands_[0].dim(0)};
  return place.is_result ? map_.to_result(mark, *map_.to_label(0, mark, first)) : first;
}

std::int64_t CutCall::size_of(AxisMap::Label label) const {
  std::int64_t size = 0;
  for (const Place place : places()) {
    for (const AxisMap::Mark& mark : map_[place].marks) {
      const auto factor = mark.label == label ? factor_of(place, mark) : std::nullopt;
      if (factor) size = std::max(size, factor->size.value());
    }
    for (const AxisMap::Reference& reference : map_[place].references) {
      if (reference.form == AxisMap::Form::kSplits && reference.owner == label) {
        size = whole(place).size() - 1;
      }
    }
  }
  for (const AxisMap::Size& told : map_.sizes()) {
    if (told.label == label) size = told.value.value();
  }
  return size;
}

bool CutCall::follow(Place place, const AxisMap::Reference& reference) {
  Ints values = to_ints(whole(place));
  if (reference.form == AxisMap::Form::kIndices || reference.form == AxisMap::Form::kRowIds) {
    if (!spans_.contains(reference.target)) return true;
    const std::int64_t columns = columns_of(whole(place), reference);
    Ints ids;
    for (std::size_t i = std::max(reference.column, 0); i < values.size(); i += columns) {
      ids.push_back(values[i]);
    }
    const auto& marks = map_[place].marks;
    if (!std::ranges::is_sorted(ids) || marks.empty() || std::ssize(ids) != whole(place).dim(0))
      return false;
    const auto [begin, end] = spans_.at(reference.target);
    spans_[marks[0].label] = {std::ranges::lower_bound(ids, begin) - ids.begin(),
                              std::ranges::lower_bound(ids, end) - ids.begin()};
    return true;
  }
  if (!spans_.contains(reference.owner)) return true;
  if (reference.form == AxisMap::Form::kLengths)
    std::partial_sum(values.begin(), values.end(), values.begin());
  if (reference.form != AxisMap::Form::kSplits) values.insert(values.begin(), 0);
  const auto [begin, end] = spans_.at(reference.owner);
  spans_[reference.target] = {values[begin], values[end]};
  return true;
}

bool CutCall::take(AxisMap::Label label, std::int64_t begin, std::int64_t end) {
  spans_ = {{label, {begin, end}}};
  // Twice, as inner row splits may come before the outer ones.
  std::vector<Place> twice = places();
  std::ranges::copy(places(), std::back_inserter(twice));
  for (const Place place : twice) {
    for (const AxisMap::Reference& reference : map_[place].references) {
      // Entries are cut only with their rows.
      const bool is_row_ids = reference.form == AxisMap::Form::kRowIds;
      if (reference.form != AxisMap::Form::kIndices &&
          label == (is_row_ids ? reference.owner : reference.target)) {
        return false;
      }
      if (!follow(place, reference)) return false;
    }
    for (const AxisMap::Mark& mark : map_[place].marks) {
      if (mark.label == label && !factor_of(place, mark)) return false;
    }
  }
  // A recipe reads its sizes from elsewhere.
  return std::ranges::none_of(map_.sizes(), [&](const AxisMap::Size& size) {
    return size.operand < 0 && size.label == label && size.value.is_known() &&
           map_[In(0)].marks.empty();
  });
}

bool CutCall::is_empty() const {
  return std::ranges::any_of(spans_,
                             [](const auto& span) { return span.second.begin == span.second.end; });
}

Tensor CutCall::with_own_sizes(Place place, const Tensor& sizes) const {
  const auto& marks = map_[Out(0)].marks;
  if (!place.is_result && !marks.empty() && marks[0].is_flat) {
    return from_ints(sizes.dtype(), sizes.shape(), part(Out(0)).shape().dims());
  }
  Ints values = to_ints(sizes);
  std::vector<bool> matters(values.size(),
                            place.is_result || map_[place].part != AxisMap::Part::kDenseShape);
  const auto set = [&](int element, AxisMap::Label label) {
    matters[element] = true;
    if (spans_.contains(label)) values[element] = spans_.at(label).end - spans_.at(label).begin;
  };
  if (place.is_result) set(0, map_[place].first_size);
  for (const AxisMap::Size& size : map_.sizes()) {
    if (!place.is_result && size.operand == place.index) set(size.element, size.label);
  }
  // The rest of a dense shape is said to be a bound and no more.
  for (std::size_t i = 0; i < values.size(); ++i) values[i] += matters[i] ? 0 : 1;
  return from_ints(sizes.dtype(), sizes.shape(), values);
}

Tensor CutCall::part(Place place) const {
  const AxisMap::Description& described = map_[place];
  Tensor tensor = whole(place);
  if (described.use == AxisMap::Use::kSizes || described.first_size != AxisMap::kNoLabel) {
    return with_own_sizes(place, tensor);
  }
  for (const AxisMap::Mark& mark : described.marks) {
    if (!spans_.contains(mark.label)) continue;
    if (mark.broadcasts && tensor.dim(mark.axis) == 1) continue;
    tensor = cut(tensor, *factor_of(place, mark), spans_.at(mark.label).begin,
                 spans_.at(mark.label).end);
  }
  for (const AxisMap::Reference& reference : described.references) {
    if (!spans_.contains(reference.target) || reference.form == AxisMap::Form::kLengths) continue;
    if (reference.form == AxisMap::Form::kSplits) {
      const auto [begin, end] = spans_.at(reference.owner);
      tensor = cut(tensor, {.size = tensor.size()}, begin, end + 1);
    }
    Ints values = to_ints(tensor);
    for (std::size_t i = std::max(reference.column, 0); i < values.size();
         i += columns_of(tensor, reference)) {
      values[i] -= spans_.at(reference.target).begin;
    }
    tensor = from_ints(tensor.dtype(), tensor.shape(), values);
  }
  return tensor;
}

}  // namespace fuseline::test
