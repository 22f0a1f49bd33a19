#include "diagnostics/synthetic/batch.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/check.h"
#include "core/tensor_values.h"
#include "diagnostics/synthetic/elements.h"

namespace fuseline::diagnostics {
namespace {

using Ints = std::vector<std::int64_t>;
using Role = InputHints::Role;

constexpr std::int64_t kMostElements = std::int64_t{1} << 28;

std::int64_t sum(const Ints& counts) {
  return std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
}

std::int64_t size_of_all(const Ints& values) { return static_cast<std::int64_t>(values.size()); }

class BatchMaker {
 public:
  BatchMaker(const Style& style, std::uint64_t seed)
      : style_(style), random_(seed), elements_(random_.bits(), style.is_tame) {
    for (std::int64_t row = 0; row < style.rows; ++row) {
      std::int64_t length = style.length;
      if (style.is_uneven && row + 1 < style.rows) {
        length = style.has_empty_rows && random_.one_in(16) ? 0 : 1 + random_.below(style.length);
      }
      lengths_.push_back(length);
      items_.push_back(style.has_single_items ? std::min<std::int64_t>(length, 1) : length);
    }
  }

  Batch make(std::span<const SyntheticInput> inputs) && {
    for (const SyntheticInput& input : inputs) batch_.inputs.emplace(input.spec.key, make(input));
    batch_.is_uneven |= batch_.has_items;
    return std::move(batch_);
  }

 private:
  Tensor make(const SyntheticInput& input) {
    const Role role = input.hints.role;
    batch_.has_items |= role == Role::kIndices || role == Role::kRowIds || role == Role::kRowSplits;
    switch (role) {
      case Role::kIndices: return indices(input);
      case Role::kDenseShape: return dense_shape(input);
      case Role::kRowIds: return vector_of(input, row_ids());
      case Role::kRowSplits: return row_splits(input);
      case Role::kKeepProbability: return from_doubles(input.spec.dtype, {}, std::vector{1.0});
      case Role::kDropRate: return Tensor::zeros(input.spec.dtype, {});
      default: return input.spec.dtype == DType::kString ? strings(input) : numbers(input);
    }
  }

  static Tensor vector_of(const SyntheticInput& input, const Ints& values) {
    return from_ints(input.spec.dtype, {size_of_all(values)}, values);
  }

  // Of the sparse tensor that has these indices or this dense shape.
  static std::int64_t sparse_rank(const SyntheticInput& input) {
    const PartialShape& shape = input.spec.shape;
    return shape && !shape->empty() && shape->back() > 0 ? shape->back() : 2;
  }

  Tensor dense_shape(const SyntheticInput& input) const {
    Ints sizes(sparse_rank(input), style_.has_single_items ? 1 : style_.length);
    sizes.back() = input.hints.width.value_or(sizes.back());
    sizes.front() = style_.rows;
    return vector_of(input, sizes);
  }

  Tensor indices(const SyntheticInput& input) const {
    Random random = random_;  // The same draws for each input, as weights lie where their ids do.
    const std::int64_t rank = sparse_rank(input);
    Ints flat;
    for (std::int64_t row = 0; row < style_.rows; ++row) {
      Ints at(rank);
      at[0] = row;
      const std::int64_t count = rank == 1 ? 1 : items_[row];
      for (std::int64_t item = 0; item < count; ++item) {
        if (input.hints.width && rank == 2) {
          const std::int64_t share = std::max<std::int64_t>(*input.hints.width / count, 1);
          at[1] = item * share + random.below(share);
        }
        flat.insert(flat.end(), at.begin(), at.end());
        if (rank == 1) break;
        // The last row reaches the end of axis 1, for a plain lookup drops trailing empty rows.
        const std::int64_t axis = row + 1 == style_.rows ? 1 : 1 + random.below(rank - 1);
        ++at[axis];
        std::fill(at.begin() + axis + 1, at.end(), 0);
      }
    }
    return from_ints(input.spec.dtype, {size_of_all(flat) / rank, rank}, flat);
  }

  Ints row_ids() const {
    Ints ids;
    for (std::int64_t row = 0; row < style_.rows; ++row) ids.insert(ids.end(), items_[row], row);
    return ids;
  }

  // The lengths of the rows of a ragged tensor at some depth.
  Ints row_lengths(int depth) const {
    Ints lengths = items_;
    for (; depth > 0; --depth) {
      lengths.resize(sum(lengths));
      for (std::size_t i = 0; i < lengths.size(); ++i) lengths[i] = 1 + static_cast<int>(i % 3);
    }
    return lengths;
  }

  Tensor row_splits(const SyntheticInput& input) const {
    Ints splits{0};
    for (const std::int64_t length : row_lengths(input.depth))
      splits.push_back(splits.back() + length);
    return vector_of(input, splits);
  }

  int batch_axis(const SyntheticInput& input) const {
    return input.hints.time_major && !style_.is_batch_major ? 1 : 0;
  }

  Shape shape_of(const SyntheticInput& input) {
    const InputHints& hints = input.hints;
    Shape shape(input.spec.shape.value_or(Ints(hints.width || hints.time_major ? 2 : 1, -1)));
    std::int64_t width = hints.width.value_or(0);  // What the later axes leave of it.
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (shape[axis] >= 0) {
        width /= std::max<std::int64_t>(shape[axis], 1);
      } else if (axis == batch_axis(input)) {
        shape[axis] =
            hints.per_entry ? sum(row_lengths(std::max(input.depth - 1, 0))) : style_.rows;
      } else if (width > 1 || (width == 1 && axis + 1 == shape.rank())) {
        shape[axis] = std::exchange(width, 0);
      } else {
        shape[axis] = style_.length;
        batch_.has_sequences = true;
      }
    }
    if (shape.element_count() > kMostElements) {
      fail(ErrorCode::kResourceExhausted, "input '{}' would be {}, which is over {} elements",
           input.spec.key, shape, kMostElements);
    }
    return shape;
  }

  // The row of the batch that holds an element.
  std::int64_t row_of(const Shape& shape, int batch_axis, std::int64_t position) const {
    if (shape.rank() <= batch_axis) return style_.rows - 1;
    const std::int64_t row = position / shape.element_count(batch_axis + 1, shape.rank());
    return shape[batch_axis] == style_.rows ? row % style_.rows : style_.rows - 1;
  }

  // Whether an element lies past the end of its row.
  bool is_padding(const SyntheticInput& input, const Shape& shape, std::int64_t position) {
    if (shape.rank() < 2 || input.hints.per_entry) return false;
    batch_.is_uneven = true;
    const int steps_axis = 1 - batch_axis(input);
    const std::int64_t steps = shape[steps_axis];
    const std::int64_t step = position / shape.element_count(steps_axis + 1, shape.rank()) % steps;
    return step * style_.length >= lengths_[row_of(shape, batch_axis(input), position)] * steps;
  }

  std::string text(const InputHints& hints, std::int64_t row) {
    if (hints.role == Role::kValues) return elements_.text(hints, lengths_[row]);
    if (hints.role == Role::kCsv) return elements_.csv_line(hints, lengths_[row]);
    return elements_.example(hints, items_[row], lengths_[row]);
  }

  Tensor strings(const SyntheticInput& input) {
    const InputHints& hints = input.hints;
    bool has_words = hints.separator && hints.role == Role::kValues;
    for (const FieldHints& field : hints.fields) {
      batch_.has_items |= field.is_repeated;
      has_words |= field.is_list || field.hints.separator;
    }
    if (has_words) batch_.is_uneven = batch_.has_sequences = true;
    const Shape shape = shape_of(input);
    std::vector<std::string> texts(shape.element_count());
    for (std::int64_t i = 0; i < shape.element_count(); ++i) {
      if (hints.padding.defined() && is_padding(input, shape, i)) {
        texts[i] = hints.padding.item<std::string_view>();
      } else {
        texts[i] = text(hints, row_of(shape, batch_axis(input), i));
      }
    }
    const std::vector<std::string_view> views(texts.begin(), texts.end());
    return Tensor::from<std::string_view>(views, shape);
  }

  // An integer for each row that nothing shows to be an id is taken for that row's length.
  bool is_lengths(const SyntheticInput& input, const Shape& shape) const {
    const InputHints& hints = input.hints;
    return is_integer(input.spec.dtype) && shape.rank() == 1 && shape[0] == style_.rows &&
           !hints.per_entry && !hints.id_limit && !hints.vocabulary.defined() && !hints.is_hashed &&
           hints.boundaries.empty();
  }

  Tensor numbers(const SyntheticInput& input) {
    const InputHints& hints = input.hints;
    const DType dtype = input.spec.dtype;
    const Shape shape = shape_of(input);
    if (is_lengths(input, shape)) {
      batch_.is_uneven = batch_.has_sequences = true;
      return vector_of(input, lengths_);
    }
    // A scalar bool is most likely a training flag, and a scalar integer the batch size.
    if (shape.rank() == 0 && dtype == DType::kBool) return Tensor::scalar(false);
    if (shape.rank() == 0 && is_integer(dtype) && !hints.id_limit && !style_.is_tame) {
      return from_ints(dtype, shape, Ints{style_.rows});
    }

    const bool is_mask = dtype == DType::kBool && shape.rank() > 1;
    const bool is_padded = is_mask || hints.padding.defined();
    const double padding = hints.padding.defined() && !is_mask ? to_doubles(hints.padding)[0] : 0;
    if (is_floating(dtype)) {
      std::vector<double> values(shape.element_count());
      for (std::int64_t i = 0; i < shape.element_count(); ++i) {
        values[i] = is_padded && is_padding(input, shape, i) ? padding : elements_.real(hints);
      }
      return from_doubles(dtype, shape, values);
    }
    Ints values(shape.element_count(), 1);
    for (std::int64_t i = 0; i < shape.element_count(); ++i) {
      if (is_padded && is_padding(input, shape, i)) {
        values[i] = static_cast<std::int64_t>(padding);
      } else if (!is_mask) {
        values[i] = elements_.integer(hints, dtype);
      }
    }
    return from_ints(dtype, shape, values);
  }

  Style style_;
  Random random_;
  Elements elements_;
  Ints lengths_;  // Of each row's sequences.
  Ints items_;    // In each row of a sparse or ragged tensor.
  Batch batch_;
};

}  // namespace

Batch make_batch(std::span<const SyntheticInput> inputs, const Style& style, std::uint64_t seed) {
  return BatchMaker(style, seed).make(inputs);
}

}  // namespace fuseline::diagnostics
