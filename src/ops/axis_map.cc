#include "ops/axis_map.h"

#include <algorithm>
#include <utility>

#include "ops/operand_checks.h"

namespace fuseline::ops {
namespace {

class MappedTypes final : public OperandTypes {
 public:
  explicit MappedTypes(const AxisMap& map) : map_(map) {}

  int size() const override { return map_.operand_count(); }
  const Type& operator[](int index) const override { return map_.type(In(index)); }

 private:
  const AxisMap& map_;
};

}  // namespace

AxisMap::AxisMap(const Op& op, std::span<const Type* const> operands,
                 std::span<const Type* const> results)
    : operands_(operands.size()), results_(results.size()) {
  for (std::size_t i = 0; i < operands.size(); ++i) operands_[i].type = operands[i];
  for (std::size_t i = 0; i < results.size(); ++i) results_[i].type = results[i];
  try {
    op.map_axes(MappedTypes(*this), *this);
  } catch (const Error&) {
    mix_all();  // The node will say what is wrong with it, if it ever runs.
  }
  if (mixes_all_) forget_labels();
}

// What says nothing about axes stays.
void AxisMap::forget_labels() {
  for (std::vector<Description>* side : {&operands_, &results_}) {
    for (Description& tensor : *side) {
      tensor.marks.clear();
      tensor.references.clear();
      tensor.first_size = kNoLabel;
      tensor.padding.reset();
    }
  }
  labels_.clear();
  sizes_.clear();
  takes_leading_axes_ = false;
}

const AxisMap::Description& AxisMap::operator[](Place place) const {
  const std::vector<Description>& side = place.is_result ? results_ : operands_;
  FL_CHECK(place.index >= 0 && place.index < std::ssize(side), "there is no {} {}",
           place.is_result ? "result" : "operand", place.index);
  return side[place.index];
}

AxisMap::Description& AxisMap::at(Place place) {
  return const_cast<Description&>(std::as_const(*this)[place]);
}

const AxisMap::Mark* AxisMap::kept(int operand, int axis, int result, int result_axis) const {
  const Label label = find(Out(result), result_axis);
  for (const Mark& mark : operands_[operand].marks) {
    if (mark.label != label || mark.axis != axis || !mark.is_whole_axis()) continue;
    return labels_[label].masking_operand < 0 ? &mark : nullptr;
  }
  return nullptr;
}

std::optional<Factor> AxisMap::to_label(int operand, const Mark& mark, Factor factor) const {
  if (mark.is_flat) {
    const Type& tensor = type(In(operand));
    if (factor.axis >= tensor.rank()) return std::nullopt;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if (axis < factor.axis) factor.outer = factor.outer * tensor.dim(axis);
      if (axis > factor.axis) factor.inner = factor.inner * tensor.dim(axis);
    }
  } else {
    factor.outer = exact_quotient(factor.outer, mark.outer);
    factor.inner = exact_quotient(factor.inner, mark.inner);
    if (factor.axis != mark.axis || factor.inner.is_unknown()) return std::nullopt;
  }
  factor.axis = 0;
  return factor.outer.is_unknown() ? std::nullopt : std::optional(factor);
}

std::optional<Factor> AxisMap::to_result(const Mark& mark, Factor factor) const {
  if (!mark.is_flat) {
    factor = {mark.axis, mark.outer * factor.outer, factor.size, factor.inner * mark.inner};
    const bool is_known = !factor.outer.is_unknown() && !factor.inner.is_unknown();
    return is_known ? std::optional(factor) : std::nullopt;
  }
  factor.axis = 0;
  for (const Dim size : reshaped_) {
    factor.inner = exact_quotient(size, factor.outer * factor.size);
    if (!factor.inner.is_unknown()) return factor;
    factor.outer = exact_quotient(factor.outer, size);
    ++factor.axis;
  }
  return std::nullopt;
}

std::optional<int> AxisMap::resolve(int axis, int rank) {
  const std::optional<int> resolved = rank < 0 && axis >= 0 ? axis : known_axis(axis, rank);
  if (!resolved) mix_all();
  return resolved;
}

std::optional<std::vector<bool>> AxisMap::flags_of(const std::optional<Ints>& axes, int rank) {
  const auto is_axis = [rank](std::int64_t axis) { return known_axis(axis, rank).has_value(); };
  if (!axes || rank < 0 || !std::ranges::all_of(*axes, is_axis)) {
    mix_all();
    return std::nullopt;
  }
  std::vector<bool> flags(rank);
  for (const std::int64_t axis : *axes) flags[*known_axis(axis, rank)] = true;
  return flags;
}

AxisMap::Label AxisMap::find(Place place, int axis) const {
  if (axis < 0) axis += type(place).rank();
  for (const Mark& mark : (*this)[place].marks) {
    if (mark.axis == axis && mark.is_whole_axis()) return mark.label;
  }
  return kNoLabel;
}

AxisMap::Label AxisMap::new_label() {
  labels_.emplace_back();
  return label_count() - 1;
}

AxisMap::Label AxisMap::label(Place place, int axis) {
  if (const Label found = find(place, axis); found != kNoLabel) return found;
  const Label label = new_label();
  mark(place, {label, axis});
  return label;
}

void AxisMap::mark(Place place, Mark mark) {
  if (!mark.is_flat) mark.axis = resolve(mark.axis, type(place).rank()).value_or(0);
  at(place).marks.push_back(mark);
}

void AxisMap::keep(Place from, int axis, Place to, int to_axis) {
  const Label own = find(from, axis);
  own == kNoLabel ? mark(from, {label(to, to_axis), axis}) : mark(to, {own, to_axis});
}

void AxisMap::keep_leading(Place from, Place to, int count) {
  if (count < 0) mix_all();
  for (int axis = 0; axis < count; ++axis) keep(from, axis, to, axis);
}

// Of a tensor of unknown rank only the first axis can be named, and it need not have one.
void AxisMap::keep_all(Place from, Place to) {
  keep_leading(from, to, type(from).shape ? type(from).rank() : 1);
}

void AxisMap::keep_all_but(Place from, Place to, const std::optional<Ints>& axes) {
  const auto differs = flags_of(axes, std::max(type(from).rank(), type(to).rank()));
  for (int axis = 0; differs && axis < std::ssize(*differs); ++axis) {
    if (!(*differs)[axis]) keep(from, axis, to, axis);
  }
}

void AxisMap::drop(Place larger, Place smaller, const std::optional<Ints>& axes) {
  const auto goes = flags_of(axes, type(larger).rank());
  for (int axis = 0, next = 0; goes && axis < std::ssize(*goes); ++axis) {
    if (!(*goes)[axis]) keep(larger, axis, smaller, next++);
  }
}

void AxisMap::broadcast(Place from, Place to, int skipped) {
  const int rank = type(from).rank();
  const int added = type(to).rank() - rank;
  if (rank != 0 && (rank < 0 || added < 0)) return mix_all();
  for (int axis = 0; axis < rank - skipped; ++axis) {
    mark(from, {.label = label(to, added + axis), .axis = axis, .broadcasts = true});
  }
}

void AxisMap::elementwise() {
  const auto is_scalar = [](const Description& operand) { return operand.type->rank() == 0; };
  // With unknown ranks, only a tensor and scalars are sure to line up.
  const bool is_unary = std::ranges::count_if(operands_, is_scalar) == operand_count() - 1;
  for (int i = 0; i < operand_count(); ++i) {
    is_unary && !type(In(i)).shape ? keep_all(In(i), Out()) : broadcast(In(i), Out());
  }
}

AxisMap::Label AxisMap::tile(int axis, Dim multiple) {
  const Dim size = type(In(0)).dim(axis);
  if (!multiple.is_unknown())
    mark(Out(), {.label = label(In(0), axis), .axis = axis, .outer = multiple});
  if (multiple.is(1) || size.is_unknown()) return kNoLabel;
  const Label repeats = new_label();
  mark(Out(), {.label = repeats, .axis = axis, .inner = size});
  return repeats;
}

void AxisMap::reshape(Dims sizes) {
  if (const auto open = std::ranges::find(sizes, Dim(-1)); open != sizes.end()) {
    *open = 1;
    *open = exact_quotient(type(In(0)).element_count(), Type(DType::kBool, sizes).element_count());
  }
  reshaped_ = std::move(sizes);
  const Mark elements{.label = new_label(), .is_flat = true};
  mark(In(0), elements);
  mark(Out(), elements);
  copy(0);
}

AxisMap::List AxisMap::given_list(Label rows) {
  return {rows == kNoLabel ? new_label() : rows, new_label()};
}

AxisMap::List AxisMap::new_list(Label rows, bool is_even) {
  labels_.push_back({.rows = rows, .is_even = is_even});
  return {rows, label_count() - 1};
}

void AxisMap::refer(Place place, const Reference& reference) {
  at(place).references.push_back(reference);
}

void AxisMap::values(List list, Place place) {
  at(place).part = Part::kValues;
  if (type(place).rank() != 0) mark(place, {list.entries});
}

void AxisMap::partition(List list, Place place, Form form) {
  if (form == Form::kRowIds) {
    const bool is_matrix = type(place).rank() == 2;
    at(place).part = is_matrix ? Part::kIndices : Part::kRowIds;
    mark(place, {list.entries});
    return refer(place, {form, list.rows, list.entries, is_matrix ? 0 : kEveryColumn});
  }
  if (form == Form::kSplits) {
    at(place).part = Part::kRowSplits;
  } else {
    mark(place, {list.rows});
  }
  refer(place, {form, list.entries, list.rows});
}

void AxisMap::dense_shape(List list, Place place) {
  at(place).part = Part::kDenseShape;
  if (place.is_result) {
    at(place).first_size = list.rows;
  } else {
    read_size(place.index, 0, list.rows);
  }
}

void AxisMap::ragged(List list, Place values, Place partition, Form form) {
  this->values(list, values);
  this->partition(list, partition, form);
}

void AxisMap::sparse(List list, Place indices, std::optional<Place> values, Place dense_shape) {
  at(indices).part = Part::kIndices;
  mark(indices, {list.entries});
  refer(indices, {Form::kRowIds, list.rows, list.entries, 0});
  if (values) this->values(list, *values);
  this->dense_shape(list, dense_shape);
}

void AxisMap::pad(Place result, const Padding& padding) { at(result).padding = padding; }

void AxisMap::pass_over(Label label, int masking_operand, double neutral, int except_result) {
  labels_[label] = {
      .masking_operand = masking_operand, .neutral = neutral, .except_result = except_result};
}

void AxisMap::use(int operand, Use use) { at(In(operand)).use = use; }

void AxisMap::read_size(int operand, int element, Label label) {
  use(operand, Use::kSizes);
  const std::optional<Dims>& elements = type(In(operand)).elements;
  const Dim value = elements && element < std::ssize(*elements) ? (*elements)[element] : Dim();
  sizes_.push_back({value, label, operand, element});
}

void AxisMap::read_size(Dim value, Label label) { sizes_.push_back({value, label}); }

void AxisMap::spell_shape(int operand) {
  if (!type(Out()).shape) mix_all();
  use(operand, Use::kSizes);
  for (int axis = 0; axis < type(Out()).rank(); ++axis)
    read_size(operand, axis, label(Out(), axis));
}

void AxisMap::copy(int operand, int result) {
  convert(operand, result);
  ++at(Out(result)).copied_operands;
}

void AxisMap::convert(int operand, int result) { at(In(operand)).passes_to.push_back(result); }

}  // namespace fuseline::ops
