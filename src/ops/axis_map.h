#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ops/op.h"

namespace fuseline::ops {

// An operand or a result of one node.
struct Place {
  bool is_result;
  int index;
};
struct In : Place {
  explicit In(int operand) : Place{false, operand} {}
};
struct Out : Place {
  explicit Out(int result = 0) : Place{true, result} {}
};

// One factor of an axis, whose size is outer * size * inner.
struct Factor {
  int axis = 0;
  Dim outer = 1;
  Dim size;
  Dim inner = 1;

  friend bool operator==(const Factor& a, const Factor& b) = default;
};

// How the axes of a node's results follow from those of its operands, in labels like einsum's.
// A label is a promise that the op can be run in parts:
//
//   cut every operand along the label, run the op on each part, and join the results along it:
//   that gives what the whole does.
//
// An operand without the label goes to each part whole. A result without it, if it has labels at
// all, is the same in each part. An axis with no label is reduced or mixed, so a map that says less
// is never wrong. MatMul is ik,kj->ij with labels on i and j alone.
//
// Whatever reasons about rows reads this, and knows no op by name. tests/ops/axes holds every map
// to its promise.
class AxisMap {
 public:
  using Label = int;
  static constexpr Label kNoLabel = -1;
  static constexpr int kEveryColumn = -1;

  // Where a label lies in a tensor.
  struct Mark {
    Label label = kNoLabel;
    int axis = 0;
    Dim outer = 1;            // The axis is split or merged: these factors come before the label,
    Dim inner = 1;            // and these after it.
    bool is_flat = false;     // It runs over all the elements in order, whatever the axes.
    bool broadcasts = false;  // A size of 1 stands for any.

    bool is_whole_axis() const { return !is_flat && outer.is(1) && inner.is(1); }
  };

  // What the op takes from an operand.
  enum class Use : std::uint8_t {
    kElements,
    kShape,    // Not the elements.
    kSizes,    // Elements that are sizes. All that matter are in sizes().
    kAxes,     // Elements that name axes.
    kNothing,  // Nothing that shows in a result: a hint, or part of a message.
  };

  // Integers that count along a label. Each part counts from 0 again.
  enum class Form : std::uint8_t {
    kIndices,  // Any positions, as a gather takes.
    kRowIds,   // The row of each entry. Rows and entries can only be cut together.
    kLengths,  // Along the rows: how many entries each has,
    kLimits,   // and where they end.
    kSplits,   // A 0, and then the limits.
  };
  struct Reference {
    Form form;
    Label target;
    Label owner = kNoLabel;     // What there is one integer for. None for kIndices.
    int column = kEveryColumn;  // Of the last axis.
  };

  // A sparse or ragged tensor: each of its entries lies in one of its rows.
  struct List {
    Label rows;
    Label entries;
  };
  enum class Part : std::uint8_t { kNone, kIndices, kValues, kDenseShape, kRowIds, kRowSplits };

  // A size that the op is told. With a label it is that label's, and otherwise every part's.
  struct Size {
    Dim value;
    Label label = kNoLabel;
    int operand = -1;  // Where it stands, if that is one element.
    int element = 0;
  };

  // An axis of a result that may be as long as its longest row, with the others padded.
  struct Padding {
    int axis;
    int value_operand;         // -1 if there is none.
    Label entries = kNoLabel;  // Of the list whose longest row gives the size, if one does.
  };

  struct Description {
    const Type* type = nullptr;
    std::vector<Mark> marks;
    std::vector<Reference> references;
    Part part = Part::kNone;
    // Of an operand.
    Use use = Use::kElements;
    std::vector<int> passes_to;  // The results that hold its elements, or conversions of them.
    // Of a result.
    int copied_operands = 0;      // If any: each of its elements is one of theirs.
    Label first_size = kNoLabel;  // It is a dense shape, which starts with this label's size.
    std::optional<Padding> padding;
  };

  struct LabelInfo {
    Label rows = kNoLabel;  // For entries that the op makes: the rows that they lie in,
    bool is_even = false;   // and whether each row has equally many.
    // For a label that is reduced or scanned, and so promises only this: positions at its end where
    // this operand is `neutral` change no result, except perhaps one.
    int masking_operand = -1;
    double neutral = 0;
    int except_result = -1;
  };

  // The types must outlive the map. A malformed node gets one with no labels.
  AxisMap(const Op& op, std::span<const Type* const> operands,
          std::span<const Type* const> results);

  // Reading.

  int operand_count() const { return static_cast<int>(operands_.size()); }
  int result_count() const { return static_cast<int>(results_.size()); }
  int label_count() const { return static_cast<int>(labels_.size()); }
  const Description& operator[](Place place) const;
  const Type& type(Place place) const { return *(*this)[place].type; }
  const LabelInfo& info(Label label) const { return labels_[label]; }
  std::span<const Size> sizes() const { return sizes_; }

  // Whether the op could be given more axes in front, with its kAxes operands moved up to match,
  // and refuses no element.
  bool takes_leading_axes() const { return takes_leading_axes_; }
  // Whether no part may be empty. Where it passes over positions, it must be left with one.
  bool needs_elements() const { return needs_elements_; }

  // The operand's mark, if the whole of its `axis` is kept as the whole of the result's. Or null.
  const Mark* kept(int operand, int axis, int result, int result_axis) const;
  // A factor of an operand's axis as a factor of a mark's label, and that as a factor of a
  // result's axis. Absent if it is none.
  std::optional<Factor> to_label(int operand, const Mark& mark, Factor factor) const;
  std::optional<Factor> to_result(const Mark& mark, Factor factor) const;

  // Declaring, for Op::map_axes(). Negative axes count from the end. Where an axis or a rank is
  // needed and is not known, the whole map loses its labels.

  Label new_label();
  // The label of a whole axis, which is new if it had none.
  Label label(Place place, int axis);
  void mark(Place place, Mark mark);
  // Takes every label away: an operand is not known well enough.
  void mix_all() { mixes_all_ = true; }

  // One axis of `from` is one of `to`.
  void keep(Place from, int axis, Place to, int to_axis);
  // Its first `count` axes, or all of them, are the first of `to`.
  void keep_leading(Place from, Place to, int count);
  void keep_all(Place from, Place to);
  // Both have one rank, and differ along `axes`.
  void keep_all_but(Place from, Place to, const std::optional<Ints>& axes);
  // `smaller` is `larger` without `axes`.
  void drop(Place larger, Place smaller, const std::optional<Ints>& axes);
  // They line up at their last axes, of which `skipped` get no label.
  void broadcast(Place from, Place to, int skipped = 0);
  // All operands broadcast to the only result.
  void elementwise();
  // The first result repeats the first operand along an axis. Returns the label of the repeats.
  Label tile(int axis, Dim multiple);
  // The first result has the elements of the first operand, in order. One size may be -1.
  void reshape(Dims sizes);

  // Rows and entries that operands bring, and new entries for these rows.
  List given_list(Label rows = kNoLabel);
  List new_list(Label rows, bool is_even = false);
  void refer(Place place, const Reference& reference);
  void values(List list, Place place);
  // Row ids may be a vector, or the first column of a matrix.
  void partition(List list, Place place, Form form);
  // Of an operand's dense shape, only the first size is taken to matter. See read_size().
  void dense_shape(List list, Place place);
  void ragged(List list, Place values, Place partition, Form form);
  void sparse(List list, Place indices, std::optional<Place> values, Place dense_shape);
  void pad(Place result, const Padding& padding);
  // Each of the `masking_operand`'s positions on `label` that is `neutral` is passed over.
  void pass_over(Label label, int masking_operand, double neutral, int except_result = -1);

  void use(int operand, Use use);
  void read_size(int operand, int element, Label label = kNoLabel);
  void read_size(Dim value, Label label = kNoLabel);
  // The operand spells the first result's shape, and the result is the same all along each axis.
  void spell_shape(int operand);

  // The result's elements are all copies, or else conversions or parts, of such operands' elements.
  void copy(int operand, int result = 0);
  void convert(int operand, int result = 0);

  void allow_leading_axes() { takes_leading_axes_ = true; }
  void need_elements() { needs_elements_ = true; }

 private:
  Description& at(Place place);
  Label find(Place place, int axis) const;
  // As counted from the front. Absent, with the labels lost, if there is no such axis.
  std::optional<int> resolve(int axis, int rank);
  std::optional<std::vector<bool>> flags_of(const std::optional<Ints>& axes, int rank);
  void forget_labels();

  std::vector<Description> operands_;
  std::vector<Description> results_;
  std::vector<LabelInfo> labels_;
  std::vector<Size> sizes_;
  Dims reshaped_;  // The shape of the result that has a flat mark, unless it is empty.
  bool mixes_all_ = false;
  bool takes_leading_axes_ = false;
  bool needs_elements_ = false;
};

}  // namespace fuseline::ops
