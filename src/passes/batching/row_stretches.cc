#include "passes/batching/row_stretches.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>

#include "graph/axes.h"
#include "passes/batching/row_layouts.h"

namespace fuseline::passes::batching {
namespace {

// What a dynamic size is taken for, when values are compared.
constexpr double kUsualSize = 64;
// Weights must pass through the cache for each block, so they should meet this many vectors there,
constexpr double kLeastVectors = 48;
// of which each row should bring this many. A recurrent layer, or a tower's, has only one.
constexpr double kLeastVectorsInRow = 8;
// And they should not come from memory.
constexpr double kMostWeightBytes = 2 << 20;

double usual_value(ir::Dim size) {
  if (size.is_unknown()) return kUsualSize;
  return static_cast<double>(size.value()) * std::pow(kUsualSize, size.symbols().size());
}

class StretchFinder {
 public:
  StretchFinder(const ir::Region& root, std::span<ir::Node* const> steps, const Analysis& analysis)
      : steps_(steps), analysis_(analysis) {
    for (const ir::Value* input : root.arguments()) {
      const ir::Type& type = analysis[input].type;
      for (int axis = 0; axis < type.rank(); ++axis) {
        if (!type.dim(axis).is_symbolic()) continue;
        input_axes_[type.dim(axis).symbols()[0]] = {input->index(), axis};
      }
    }
    for (std::size_t i = 0; i < steps.size(); ++i) positions_[steps[i]] = i;
  }

  std::vector<ir::RowStretch> find() const {
    std::vector<ir::RowStretch> found;
    ir::RowStretch open;
    double weight_bytes = 0;
    const auto start_anew = [&](std::size_t first) {
      if (measure(open)) found.push_back(std::move(open));
      open = {.first = first, .end = first};
      weight_bytes = 0;
    };
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      const ir::Node& node = *steps_[i];
      const double own_bytes = can_cut(node) ? bytes_of_weights(node) : kMostWeightBytes + 1;
      const double vectors = own_bytes > 0 ? vectors_in_row(node) : kLeastVectors;
      if (own_bytes > kMostWeightBytes || vectors < kLeastVectorsInRow) {
        start_anew(i + 1);
        continue;
      }
      if (weight_bytes + own_bytes > kMostWeightBytes) start_anew(i);
      weight_bytes += own_bytes;
      open.end = i + 1;
      open.least_rows = std::max<std::int64_t>(open.least_rows, std::ceil(kLeastVectors / vectors));
    }
    start_anew(steps_.size());
    return found;
  }

 private:
  using Kind = Dependence::Kind;

  // Whether each row has its own slice of the value, or the value is at most a count of the rows.
  bool is_cut_with_rows(const ir::Value* value) const {
    const Dependence& own = analysis_[value];
    if (own.is(Kind::kSizes)) {
      const auto is_told = [&](ir::Dim size) {
        const std::optional<ops::Factor> sum = analysis_.symbols().as_sum(size);
        return sum ? sum->size == Symbols::rows() : analysis_.symbols().is_shared(size);
      };
      return own.type.elements && std::ranges::all_of(*own.type.elements, is_told) &&
             !own.may_be_squeezed;
    }
    return own.is(Kind::kShared) ||
           (own.is_plain() && own.rows.size == Symbols::rows() &&
            layout_of(own, analysis_.symbols()).kind == ir::RowLayout::Kind::kCopies);
  }

  // New text would not outlive its block, and what a region captures or makes is not looked into.
  bool can_cut(const ir::Node& node) const {
    const auto can_read = [&](const ir::Operand& operand) {
      return is_cut_with_rows(operand.value);
    };
    const auto can_make = [&](const ir::Value* output) {
      return output->uses().empty() ||
             (is_cut_with_rows(output) && output->type().dtype != DType::kString);
    };
    return analysis_.follows(node) && node.purity() != ops::Purity::kRandom &&
           (node.region_count() == 0 || node.is("ElementwiseChain"_op)) &&
           std::ranges::all_of(node.operands(), can_read) &&
           std::ranges::all_of(node.outputs(), can_make);
  }

  // Matrices that are neither looked up in, nor read element by element beside the rows.
  double bytes_of_weights(const ir::Node& node) const {
    if (node.traits().elementwise || node.region_count() > 0) return 0;
    const ops::AxisMap map = ir::axis_map_of(node);
    double bytes = 0;
    for (int i = 0; i < node.operand_count(); ++i) {
      const Dependence& operand = analysis_[node.operand(i).value];
      if (operand.is(Kind::kShared) && operand.type.rank() >= 2 &&
          (is_floating(operand.type.dtype) || operand.type.dtype == DType::kInt8) &&
          map[ops::In(i)].passes_to.empty()) {
        bytes += usual_value(operand.type.element_count()) * size_of(operand.type.dtype);
      }
    }
    return bytes;
  }

  // How many vectors of one row the op computes independently of each other.
  double vectors_in_row(const ir::Node& node) const {
    if (node.output_count() == 0 || !analysis_[node.output()].is(Kind::kRows)) return 0;
    const Dependence& result = analysis_[node.output()];
    const ops::AxisMap map = ir::axis_map_of(node);
    double vectors = usual_value(result.rows.outer * result.rows.inner);
    for (const ops::AxisMap::Mark& mark : map[ops::Out()].marks) {
      if (mark.axis != result.rows.axis && mark.axis + 1 < result.type.rank() &&
          map.info(mark.label).masking_operand < 0) {
        vectors *= usual_value(result.type.dim(mark.axis));
      }
    }
    return vectors;
  }

  // Unknown unless the shapes of the inputs tell.
  ir::Dim bytes_in_row(const ir::Value* value) const {
    const Dependence& own = analysis_[value];
    if (!own.is(Kind::kRows)) return {};
    const ir::Dim bytes = exact_quotient(own.type.element_count(), Symbols::rows()) *
                          static_cast<std::int64_t>(size_of(own.type.dtype));
    const auto is_given = [&](std::int64_t symbol) { return input_axes_.contains(symbol); };
    return std::ranges::all_of(bytes.symbols(), is_given) ? bytes : ir::Dim();
  }

  bool is_read_after(const ir::Value* value, std::size_t end) const {
    return std::ranges::any_of(value->uses(), [&](const ir::Use& use) {
      const ir::Node* reader = use.node;
      while (reader->parent()->owner() != nullptr) reader = reader->parent()->owner();
      const auto position = positions_.find(reader);
      return position == positions_.end() || position->second >= end;
    });
  }

  // Completes the stretch. Returns whether it keeps more in cache than it must copy out.
  bool measure(ir::RowStretch& stretch) const {
    ir::Dim widest = 0;
    double kept = 0;
    double copied = 0;
    for (std::size_t step = stretch.first; step < stretch.end; ++step) {
      for (const ir::Value* output : steps_[step]->outputs()) {
        const bool leaves = is_read_after(output, stretch.end);
        if (leaves) {
          stretch.results.push_back(
              {step, output->index(), layout_of(analysis_[output], analysis_.symbols())});
        }
        const ir::Dim bytes = bytes_in_row(output);
        if (bytes.is_unknown() || output->uses().empty()) continue;
        (leaves ? copied : kept) += usual_value(bytes);
        if (usual_value(bytes) > usual_value(widest)) widest = bytes;
      }
    }
    stretch.row_bytes = widest.value();
    for (const std::int64_t symbol : widest.symbols()) {
      stretch.row_factors.push_back(input_axes_.at(symbol));
    }
    return kept > 3 * copied;
  }

  std::span<ir::Node* const> steps_;
  const Analysis& analysis_;
  absl::flat_hash_map<std::int64_t, ir::RowStretch::InputAxis> input_axes_;  // By symbol.
  absl::flat_hash_map<const ir::Node*, std::size_t> positions_;
};

}  // namespace

std::vector<ir::RowStretch> find_stretches(const ir::Region& root, std::span<ir::Node* const> steps,
                                           const Analysis& analysis) {
  return StretchFinder(root, steps, analysis).find();
}

}  // namespace fuseline::passes::batching
