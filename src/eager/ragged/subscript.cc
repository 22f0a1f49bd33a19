// tensor[key], which is a dense slice as soon as no ragged dimension is left.

#include <algorithm>

#include "core/check.h"
#include "eager/functions/dense_subscript.h"
#include "eager/ragged/parts.h"
#include "fuseline/array.h"
#include "fuseline/math.h"
#include "fuseline/operators.h"

namespace fuseline {
namespace {

using eager::RaggedParts;
using eager::RowPartition;
using eager::Runs;
using eager::Size;
using Key = std::span<const Subscript>;

// Each is an int64 scalar. One that is left out is undefined.
struct Bounds {
  Tensor start;
  Tensor stop;
  Size step;
};

std::optional<Size> as_index(const Subscript& part) {
  if (const auto* index = std::get_if<std::int64_t>(&part)) return *index;
  if (const auto* index = std::get_if<Tensor>(&part)) return Size(*index);
  return std::nullopt;
}

Bounds as_bounds(const Subscript& part) {
  // Beyond any length, yet safe to add to a position.
  constexpr std::int64_t kFar = std::int64_t{1} << 61;
  const auto near = [&](const Size& size) -> Tensor {
    if (size.is_known()) return Tensor::scalar(std::clamp(size.number(), -kFar, kFar));
    return clip_by_value(size.tensor(), -kFar, kFar);
  };
  if (const auto* slice = std::get_if<Slice>(&part)) {
    return {slice->start ? near(*slice->start) : Tensor(),
            slice->stop ? near(*slice->stop) : Tensor(), Size(near(slice->step))};
  }
  const auto& [from, to, by] = std::get<TensorSlice>(part);
  return {from.defined() ? near(Size(from)) : from, to.defined() ? near(Size(to)) : to,
          by.defined() ? Size(near(Size(by))) : 1};
}

// One of two tensors, by the sign of a scalar. While that is known, only one is computed.
template <typename IfNegative, typename Otherwise>
Tensor by_sign(const Tensor& number, const IfNegative& if_negative, const Otherwise& otherwise) {
  if (number.is_traced()) return where(less(number, 0), if_negative(), otherwise());
  return number.item<std::int64_t>() < 0 ? if_negative() : otherwise();
}

// The positions that a slice picks in each of the rows [starts, limits).
Runs pick(const Bounds& slice, const Tensor& starts, const Tensor& limits) {
  const Tensor step = slice.step.tensor();
  eager::require(not_equal(step, 0), "the step of a slice must not be 0");
  const auto shifted = [&](const Tensor& ends) {
    return by_sign(step, [&]() -> Tensor { return ends - 1; }, [&] { return ends; });
  };
  const Tensor lowest = shifted(starts);
  const Tensor highest = shifted(limits);
  const auto bound = [&](const Tensor& given, const Tensor& backward, const Tensor& forward) {
    if (!given.defined()) return by_sign(step, [&] { return backward; }, [&] { return forward; });
    return by_sign(
        given, [&]() -> Tensor { return maximum(limits + given, lowest); },
        [&]() -> Tensor { return minimum(starts + given, highest); });
  };
  return eager::runs(bound(slice.start, highest, lowest), bound(slice.stop, lowest, highest),
                     slice.step);
}

Tensor pick_among(const Bounds& slice, const Size& count) {
  return pick(slice, Size(0).tensor(), count.tensor()).positions;
}

bool picks_all(const Bounds& slice) {
  return !slice.start.defined() && !slice.stop.defined() && slice.step.is_known() &&
         slice.step.number() == 1;
}

Size checked_index(const Size& index, const Size& length) {
  if (index.is_known() && length.is_known()) {
    if (index.number() < -length.number() || index.number() >= length.number()) {
      fail(ErrorCode::kBadIndex, "index {} is outside a dimension of size {}", index.number(),
           length.number());
    }
    return index.number() < 0 ? index + length : index;
  }
  const Tensor place = by_sign(
      index.tensor(), [&] { return (index + length).tensor(); }, [&] { return index.tensor(); });
  eager::require(greater_equal(place, 0) & less(place, length.tensor()),
                 "an index is outside its dimension of a RaggedTensor");
  return Size(place);
}

// Applies `key` to every row.
RaggedParts within_rows(const RaggedParts& parts, Key key) {
  if (key.empty()) return parts;
  if (parts.ragged_rank() == 0) {
    std::vector<Subscript> whole{Slice{}};
    whole.insert(whole.end(), key.begin(), key.end());
    return {{}, eager::dense_subscript(parts.flat, whole), parts.splits_dtype};
  }
  if (std::holds_alternative<NewAxis>(key[0]))
    return within_rows(parts, key.subspan(1)).expanded(1);

  const RowPartition& rows = parts.partitions[0];
  if (const std::optional<Size> index = as_index(key[0])) {
    if (!rows.uniform_length)
      fail(ErrorCode::kBadValue, "cannot index into an inner ragged dimension");
    const Tensor picked = rows.starts() + checked_index(*index, *rows.uniform_length).tensor();
    return within_rows(parts.inner(1).take_rows(picked), key.subspan(1));
  }
  const Bounds slice = as_bounds(key[0]);
  if (picks_all(slice)) return parts.around(1, within_rows(parts.inner(1), key.subspan(1)));
  const Runs picked = pick(slice, rows.starts(), rows.limits());
  RowPartition cut{picked.splits, rows.rows};
  if (rows.uniform_length) {
    cut.uniform_length = eager::dim_of(pick_among(slice, *rows.uniform_length), 0);
  }
  return group(std::move(cut),
               within_rows(parts.inner(1).take_rows(picked.positions), key.subspan(1)));
}

RaggedParts across_rows(const RaggedParts& parts, Key key) {
  if (key.empty()) return parts;
  if (parts.ragged_rank() == 0) return {.flat = eager::dense_subscript(parts.flat, key)};
  if (std::holds_alternative<NewAxis>(key[0]))
    return across_rows(parts, key.subspan(1)).expanded(0);

  if (const std::optional<Size> index = as_index(key[0])) {
    // Only this row's items are touched, so that iterating over rows takes linear time.
    const Size row = checked_index(*index, parts.rows());
    const Tensor& splits = parts.partitions[0].splits;
    const Tensor picked =
        eager::positions(eager::element_of(splits, row), eager::element_of(splits, row + 1));
    return across_rows(parts.inner(1).take_rows(picked), key.subspan(1));
  }
  const Bounds slice = as_bounds(key[0]);
  return within_rows(picks_all(slice) ? parts : parts.take_rows(pick_among(slice, parts.rows())),
                     key.subspan(1));
}

std::vector<Subscript> without_ellipsis(const std::vector<Subscript>& key, int rank) {
  std::int64_t unnamed = rank;
  int ellipses = 0;
  for (const Subscript& part : key) {
    if (std::holds_alternative<Ellipsis>(part)) {
      ++ellipses;
    } else if (!std::holds_alternative<NewAxis>(part)) {
      --unnamed;
    }
  }
  if (ellipses > 1 || unnamed < 0 || std::ssize(key) > eager::kMostSubscripts) {
    fail(ErrorCode::kBadIndex, "too many indices for a RaggedTensor of rank {}", rank);
  }
  std::vector<Subscript> spelled;
  for (const Subscript& part : key) {
    if (std::holds_alternative<Ellipsis>(part)) {
      spelled.insert(spelled.end(), unnamed, Slice{});
    } else {
      spelled.push_back(part);
    }
  }
  return spelled;
}

}  // namespace

Value subscript(const Value& tensor, const std::vector<Subscript>& key) {
  const RaggedParts parts = RaggedParts::of(tensor);
  if (parts.ragged_rank() == 0) return eager::dense_subscript(parts.flat, key);
  return across_rows(parts, without_ellipsis(key, parts.rank())).to_value();
}

}  // namespace fuseline
