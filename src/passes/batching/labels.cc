// Finds which labels of a node's axis map the calls are joined along, and so where its results
// have them.

#include <algorithm>

#include "core/tensor_values.h"
#include "ops/array/strided_copy.h"
#include "ops/invoke.h"
#include "passes/batching/rules.h"

namespace fuseline::passes::batching {
namespace {

using ops::AxisMap;
using ops::Factor;
using ops::In;
using ops::Out;
using Kind = Dependence::Kind;
using Use = AxisMap::Use;

Numbering::Form form_of(AxisMap::Form form) {
  switch (form) {
    case AxisMap::Form::kLengths: return Numbering::Form::kLengths;
    case AxisMap::Form::kLimits: return Numbering::Form::kLimits;
    case AxisMap::Form::kSplits: return Numbering::Form::kSplits;
    default: return Numbering::Form::kPositions;
  }
}

bool is_filled_with_number(const Tensor& tensor, double number) {
  return tensor.defined() && !is_complex(tensor.dtype()) &&
         std::ranges::all_of(to_doubles(tensor), [number](double one) { return one == number; });
}

class LabelSolver {
 public:
  explicit LabelSolver(const Site& site)
      : site_(site), map_(site.map), labels_(map_.label_count()), operands_(site.size()) {}

  Outcome solve() {
    if (!each_operand(&LabelSolver::bind_operand) || !bind_sizes() ||
        !each_operand(&LabelSolver::lines_up) || !bind_new_lists() || !loses_no_label()) {
      return std::nullopt;
    }
    Dependences results;
    for (int i = 0; i < map_.result_count(); ++i) results.push_back(result(i));
    add_padding_values(results);
    return results;
  }

 private:
  struct Binding {
    std::optional<Factor> rows;
    bool is_uniform = true;  // Only sizes and uniform operands have bound it.
    bool is_used = false;    // A result has it, or row ids or limits tie it to another.
    ir::Dim padded_to;

    bool is_bound() const { return rows || !padded_to.is_unknown(); }
  };

  // What has been accounted for.
  struct Operand {
    const AxisMap::Mark* rows = nullptr;
    const AxisMap::Mark* padded = nullptr;
    const AxisMap::Reference* reference = nullptr;
  };

  bool each_operand(bool (LabelSolver::*test)(int)) {
    for (int i = 0; i < site_.size(); ++i) {
      if (site_.use(i) != Use::kNothing && !(this->*test)(i)) return false;
    }
    return true;
  }

  bool is_bound(AxisMap::Label label) const {
    return label != AxisMap::kNoLabel && labels_[label].is_bound();
  }

  bool bind(AxisMap::Label label, const Factor& rows, bool is_uniform) {
    Binding& binding = labels_[label];
    if (binding.rows && !binding.is_uniform && !is_uniform) return *binding.rows == rows;
    if (binding.rows &&
        (binding.rows->size != rows.size ||
         !provably_equal(binding.rows->outer * binding.rows->inner, rows.outer * rows.inner))) {
      return false;
    }
    if (binding.is_uniform) binding.rows = rows;
    binding.is_uniform &= is_uniform;
    return true;
  }

  bool bind_operand(int i) {
    const Dependence& operand = site_[i];
    const bool reads_shape = site_.use(i) == Use::kShape;
    if (operand.is(Kind::kShared)) return true;
    if (operand.is(Kind::kSizes)) return reads_shape || site_.use(i) == Use::kSizes;
    if (site_.use(i) != Use::kElements && !reads_shape) return false;
    if (operand.needs_shifting() && !reads_shape && !bind_numbering(i)) return false;
    if (!operand.is(Kind::kRows)) return operands_[i].reference != nullptr;

    for (const AxisMap::Mark& mark : map_[In(i)].marks) {
      if (const std::optional<Factor> rows = map_.to_label(i, mark, operand.rows)) {
        if (!bind(mark.label, *rows, operand.is_uniform && mark.is_whole_axis())) return false;
        operands_[i].rows = &mark;
      } else if (operand.padding && mark.is_whole_axis() && mark.axis == operand.padding->axis) {
        ir::Dim& size = labels_[mark.label].padded_to;
        if (!size.is_unknown() && size != operand.type.dim(mark.axis)) return false;
        size = operand.type.dim(mark.axis);
        operands_[i].padded = &mark;
      }
    }
    return reads_shape ||
           (operands_[i].rows != nullptr && (!operand.padding || operands_[i].padded != nullptr));
  }

  // Either the op reads the integers as what they are, or it only moves them.
  bool bind_numbering(int i) {
    const Numbering& numbering = *site_[i].numbering;
    for (const AxisMap::Reference& reference : map_[In(i)].references) {
      const bool is_column =
          numbering.column == reference.column ||
          (numbering.column == AxisMap::kEveryColumn && site_[i].type.dim(-1).is(1));
      if (form_of(reference.form) != numbering.form || !is_column || numbering.is_trimmed) continue;
      operands_[i].reference = &reference;
      labels_[reference.target].is_used = true;
      if (reference.owner != AxisMap::kNoLabel) {
        labels_[reference.owner].is_used = true;
        const bool has_rows = numbering.form != Numbering::Form::kPositions;
        if (has_rows ? !bind(reference.owner, {.size = numbering.rows}, false)
                     : !site_[i].rows.outer.is(1)) {
          return false;
        }
      }
      return bind(reference.target, {.size = numbering.of}, false);
    }
    if (numbering.form != Numbering::Form::kPositions || map_.result_count() == 0) return false;
    for (int k = 0; k < map_.result_count(); ++k) {
      const bool keeps_column =
          numbering.column == AxisMap::kEveryColumn ||
          map_.kept(i, site_[i].type.rank() - 1, k, site_.out[k].rank() - 1) != nullptr;
      if (map_[Out(k)].copied_operands != 1 || !keeps_column ||
          std::ranges::count(map_[In(i)].passes_to, k) == 0) {
        return false;
      }
    }
    moved_numbering_ = numbering;
    return true;
  }

  bool bind_sizes() {
    const bool unknowns_are_shared = std::ranges::none_of(site_.in, [](const Dependence* operand) {
      return operand->hides_sizes || (!operand->is(Kind::kShared) && !operand->type.shape);
    });
    const auto is_shared = [&](const AxisMap::Size& size) {
      return size.value.is_unknown() ? unknowns_are_shared : site_.symbols.is_shared(size.value);
    };
    for (const AxisMap::Size& size : map_.sizes()) {
      if (is_shared(size)) continue;
      const std::optional<Factor> rows = site_.symbols.as_sum(size.value);
      if (!rows || size.label == AxisMap::kNoLabel || !bind(size.label, *rows, true)) return false;
    }
    return std::ranges::none_of(map_.sizes(), [&](const AxisMap::Size& size) {
      return is_shared(size) && is_bound(size.label);
    });
  }

  // Whether all that the operand has of a bound label is accounted for.
  bool lines_up(int i) {
    const Operand& own = operands_[i];
    const auto mark_fits = [&](const AxisMap::Mark& mark) {
      return !is_bound(mark.label) || &mark == own.rows || &mark == own.padded ||
             (mark.broadcasts && site_[i].type.dim(mark.axis).is(1));
    };
    const auto reference_fits = [&](const AxisMap::Reference& reference) {
      return &reference == own.reference ||
             (!is_bound(reference.target) && !is_bound(reference.owner));
    };
    return std::ranges::all_of(map_[In(i)].marks, mark_fits) &&
           std::ranges::all_of(map_[In(i)].references, reference_fits);
  }

  bool bind_new_lists() {
    for (AxisMap::Label label = 0; label < map_.label_count(); ++label) {
      const AxisMap::LabelInfo& list = map_.info(label);
      if (!is_bound(list.rows)) continue;
      Binding& rows = labels_[list.rows];
      if (!is_whole(rows.rows)) return false;
      rows.is_used = true;
      const auto kind = list.is_even ? Symbols::Kind::kEvenEntries : Symbols::Kind::kEntries;
      labels_[label] = {Factor{.size = site_.symbols.add(kind)}, false, true};
    }
    return true;
  }

  bool loses_no_label() {
    for (int i = 0; i < map_.result_count(); ++i) {
      for (const AxisMap::Mark& mark : map_[Out(i)].marks) labels_[mark.label].is_used = true;
    }
    for (AxisMap::Label label = 0; label < map_.label_count(); ++label) {
      const Binding& binding = labels_[label];
      if (!binding.is_bound()) continue;
      if (binding.rows && !binding.padded_to.is_unknown()) return false;
      if (map_.info(label).masking_operand >= 0) {
        if (binding.rows || !passes_over_padding(label)) return false;
        continue;
      }
      const bool may_be_empty = !binding.rows || binding.rows->size != Symbols::rows();
      if (may_be_empty && map_.needs_elements()) return false;
      if (!binding.is_used && map_.result_count() > 0) return false;
    }
    return true;
  }

  bool passes_over_padding(AxisMap::Label label) {
    const AxisMap::LabelInfo& info = map_.info(label);
    const AxisMap::Mark* mark = operands_[info.masking_operand].padded;
    if (mark == nullptr || mark->label != label ||
        !is_filled_with_number(site_[info.masking_operand].padding->value, info.neutral)) {
      return false;
    }
    spoilt_result_ = info.except_result;
    passes_over_ = true;
    if (!map_.needs_elements()) return true;
    site_.guards.push_back({site_.node.operand(info.masking_operand).value, mark->axis});
    return site_.node.parent()->owner() == nullptr;
  }

  static bool is_whole(const std::optional<Factor>& rows) {
    return rows && rows->outer.is(1) && rows->inner.is(1);
  }

  Dependence result(int i) {
    const AxisMap::Description& described = map_[Out(i)];
    Dependence result{.type = site_.out[i], .numbering = moved_numbering_};
    if (i == spoilt_result_) return {};
    for (const AxisMap::Mark& mark : described.marks) {
      const Binding& binding = labels_[mark.label];
      if (binding.rows) {
        const std::optional<Factor> rows = map_.to_result(mark, *binding.rows);
        if (!rows || result.is(Kind::kRows)) return {};
        result.kind = Kind::kRows;
        result.rows = *rows;
        result.is_uniform = binding.is_uniform && mark.is_whole_axis() &&
                            described.references.empty() &&
                            site_.node.purity() != ops::Purity::kRandom;
      } else if (binding.is_bound() &&
                 !(mark.is_whole_axis() && pad(result, mark.axis, binding.padded_to))) {
        return {};
      }
    }
    for (const AxisMap::Reference& reference : described.references) {
      if (is_bound(reference.target) && !number(result, reference)) return {};
    }
    if (described.padding && !start_padding(result, *described.padding)) return {};
    if (is_bound(described.first_size)) return dense_shape(i);
    return result;
  }

  bool number(Dependence& result, const AxisMap::Reference& reference) const {
    const std::optional<Factor>& target = labels_[reference.target].rows;
    result.numbering = {
        form_of(reference.form), target ? target->size : ir::Dim(), {}, reference.column};
    if (result.numbering->form == Numbering::Form::kPositions) return is_whole(target);
    const std::optional<Factor>& owner = labels_[reference.owner].rows;
    if (!is_whole(target) || !is_whole(owner)) return false;
    result.numbering->rows = owner->size;
    if (reference.form == AxisMap::Form::kSplits) result.kind = Kind::kOffsets;
    return true;
  }

  Dependence dense_shape(int i) const {
    const std::optional<Factor>& rows = labels_[map_[Out(i)].first_size].rows;
    ir::Type type = site_.out[i];
    const std::optional<Shape> shape = type.static_shape();
    if (!is_whole(rows) || !shape || shape->element_count() == 0) return {};
    if (!type.elements) type.elements = ir::Dims(shape->element_count());
    type.elements->front() = rows->size;
    return {.kind = Kind::kSizes, .type = type, .hides_sizes = true};
  }

  static bool pad(Dependence& result, int axis, ir::Dim size) {
    if (result.padding || axis >= result.type.rank()) return false;
    result.padding = Padding{axis};
    (*result.type.shape)[axis] = size;
    return true;
  }

  bool start_padding(Dependence& result, const AxisMap::Padding& padding) const {
    if (is_bound(padding.entries) && labels_[padding.entries].rows &&
        site_.symbols.kind_of(labels_[padding.entries].rows->size) == Symbols::Kind::kEvenEntries) {
      return true;
    }
    if (!result.is(Kind::kRows) ||
        !pad(result, padding.axis, site_.symbols.add(Symbols::Kind::kLongestRow))) {
      return false;
    }
    ir::Type slice = result.type;
    (*slice.shape)[result.rows.axis] = (*slice.shape)[padding.axis] = 1;
    const std::optional<Shape> shape = slice.static_shape();
    const Tensor value =
        padding.value_operand < 0 ? Tensor() : site_[padding.value_operand].type.constant;
    if (shape && value.defined() && value.size() == 1 &&
        shape->element_count() <= kLargestPadding) {
      result.padding->value = Context::detach(ops::filled(Context(), *shape, value));
    }
    return true;
  }

  // The op makes the same of every padded position, so running it on one shows what.
  void add_padding_values(Dependences& results) const {
    if (passes_over_ || site_.node.purity() != ops::Purity::kPure ||
        std::ranges::none_of(operands_, [](const Operand& one) { return one.padded != nullptr; })) {
      return;
    }
    std::vector<Tensor> inputs;
    for (const Dependence* operand : site_.in) {
      inputs.push_back(operand->padding ? operand->padding->value : operand->type.constant);
      if (!inputs.back().defined()) return;
    }
    std::vector<Tensor> outputs(results.size());
    Context context;
    try {
      ops::invoke(site_.node.instance(), context, inputs, outputs);
    } catch (const Error&) {
      return;
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i].padding) results[i].padding->value = Context::detach(std::move(outputs[i]));
    }
  }

  static constexpr std::int64_t kLargestPadding = 1 << 16;

  const Site& site_;
  const AxisMap& map_;
  std::vector<Binding> labels_;
  std::vector<Operand> operands_;
  std::optional<Numbering> moved_numbering_;
  bool passes_over_ = false;
  int spoilt_result_ = -1;
};

}  // namespace

Outcome follow_labels(const Site& site) { return LabelSolver(site).solve(); }

}  // namespace fuseline::passes::batching
