// Decoders for connectionist temporal classification (Graves and others, 2006). They take logits
// [time, batch, classes] and each row's length, and give labels as a sparse matrix.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/deadline_checker.h"
#include "ops/index_operands.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/sparse/coo.h"

namespace fuseline::ops {
namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

using Labels = BudgetedVector<std::int64_t>;
using LabelRows = BudgetedVector<Labels>;

class Logits {
 public:
  explicit Logits(const Call& call)
      : values_(cast(call.context(), call[0], DType::kFloat64)), lengths_(to_ints(call[1])) {
    expect_rank(values_, 3, "the logits");
    expect_shape(call[1], {values_.dim(1)}, "sequence_length");
    FL_CHECK(values_.dim(0) > 0 && classes() > 0,
             "expected logits with a step and a class, found shape {}", values_.shape());
    for (const std::int64_t length : lengths_) {
      FL_CHECK(length <= values_.dim(0), "sequence length {} is more than the {} steps", length,
               values_.dim(0));
    }
  }

  std::int64_t rows() const { return values_.dim(1); }
  std::int64_t classes() const { return values_.dim(2); }
  std::int64_t length(std::int64_t row) const { return lengths_[row]; }
  std::span<const double> at(std::int64_t step, std::int64_t row) const {
    return values_.data<double>().subspan((step * rows() + row) * classes(), classes());
  }

 private:
  Tensor values_;
  Ints lengths_;
};

Coo sparse_rows(const Context& context, const LabelRows& rows) {
  Labels indices;
  Labels values;
  Shape shape{std::ssize(rows), 0};
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    for (std::int64_t i = 0; i < std::ssize(rows[row]); ++i)
      indices.insert(indices.end(), {row, i});
    values.insert(values.end(), rows[row].begin(), rows[row].end());
    shape[1] = std::max<std::int64_t>(shape[1], std::ssize(rows[row]));
  }
  return {index_tensor(context, DType::kInt64, {std::ssize(values), 2}, indices),
          index_vector(context, DType::kInt64, values), shape};
}

// The indices of each path, then their values, then their shapes, and then the scores.
Types infer_paths(const OperandTypes& in, int paths) {
  FL_CHECK(is_floating(in[0].dtype), "expected logits of floats, found {}", in[0].dtype);
  Types results;
  for (const Type& part : coo_types({}, 2, Type(DType::kInt64))) {
    results.insert(results.end(), paths, part);
  }
  results.emplace_back(in[0].dtype, Dims{in[0].dim(1), paths});
  return results;
}

void map_paths(int paths, AxisMap& map) {
  const AxisMap::Label rows = map.label(In(0), 1);
  map.mark(In(1), {rows});
  for (int i = 0; i < paths; ++i) {
    map.sparse(map.new_list(rows), Out(i), Out(paths + i), Out(2 * paths + i));
  }
  map.mark(Out(3 * paths), {rows});
}

class GreedyDecoder final : public Op {
 public:
  explicit GreedyDecoder(AttrReader& attrs)
      : merges_(attrs.get<bool>("merge_repeated", false)),
        blank_(attrs.get<std::int64_t>("blank_index", -1)) {}

  Types infer(const OperandTypes& in) const override { return infer_paths(in, 1); }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map_paths(1, map); }

  void run(Call& call) const override {
    const Logits logits(call);
    const std::int64_t blank = blank_ < 0 ? blank_ + logits.classes() : blank_;
    FL_CHECK(blank >= 0 && blank < logits.classes(), "blank_index {} is outside the {} classes",
             blank_, logits.classes());
    LabelRows labels(logits.rows());
    std::vector<double> costs(logits.rows());
    for (std::int64_t row = 0; row < logits.rows(); ++row) {
      std::int64_t previous = -1;
      for (std::int64_t step = 0; step < logits.length(row); ++step) {
        const std::span<const double> scores = logits.at(step, row);
        const std::int64_t best = std::max_element(scores.begin(), scores.end()) - scores.begin();
        costs[row] -= scores[best];
        if (best != blank && !(merges_ && best == previous)) labels[row].push_back(best);
        previous = best;
      }
    }
    sparse_rows(call.context(), labels).emit(call);
    call.output(3) = from_doubles(call[0].dtype(), {logits.rows(), 1}, costs);
  }

 private:
  bool merges_;
  std::int64_t blank_;
};

double log_add(double a, double b) {
  const auto [low, high] = std::minmax(a, b);
  return low == kImpossible ? high : high + std::log1p(std::exp(low - high));
}

// The likeliest label sequences so far, as nodes of a tree of prefixes. The last class is the
// blank.
class Beam {
 public:
  Beam(const Context& context, std::int64_t width) : deadline_(context), width_(width) {}

  void advance(std::span<const double> logits) {
    double normalizer = kImpossible;
    for (const double logit : logits) normalizer = log_add(normalizer, logit);
    const std::vector<std::size_t> kept = best_;
    for (const std::size_t id : kept) prefixes_[id].before = prefixes_[id].now;
    best_.clear();
    for (const std::size_t id : kept) {
      Prefix& prefix = prefixes_[id];
      double by_label = prefix.now.by_label;
      if (id != kEmpty) {
        if (is_live(prefix.parent))
          by_label = log_add(by_label, entry(prefix.parent, prefix.label));
        by_label += logits[prefix.label] - normalizer;
      }
      const double by_blank = prefix.before.total + logits.back() - normalizer;
      prefix.now = {by_blank, by_label, log_add(by_blank, by_label)};
      admit(id);
    }
    for (const std::size_t id : kept) {
      if (!has_room_for(prefixes_[id].before.total)) continue;
      for (std::int64_t label = 0; label + 1 < std::ssize(logits); ++label) {
        deadline_.step();
        extend(id, label, entry(id, label) + logits[label] - normalizer);
      }
    }
  }

  std::int64_t size() const { return std::ssize(best_); }
  double log_probability(int place) const { return prefixes_[best_[place]].now.total; }

  Labels labels(int place) const {
    Labels labels;
    for (std::size_t id = best_[place]; id != kEmpty; id = prefixes_[id].parent) {
      labels.push_back(prefixes_[id].label);
    }
    std::reverse(labels.begin(), labels.end());
    return labels;
  }

 private:
  static constexpr std::size_t kEmpty = 0;

  // Log probabilities of a prefix, by what its alignment ends in.
  struct Odds {
    double by_blank = kImpossible;
    double by_label = kImpossible;
    double total = kImpossible;
  };
  struct Prefix {
    std::size_t parent;
    std::int64_t label;
    Odds now{};
    Odds before{};
  };

  bool is_live(std::size_t id) const { return prefixes_[id].now.total != kImpossible; }

  // Of going on from a prefix to a new `label`. A label repeats only across a blank.
  double entry(std::size_t id, std::int64_t label) const {
    const Prefix& prefix = prefixes_[id];
    return label == prefix.label ? prefix.before.by_blank : prefix.before.total;
  }

  bool has_room_for(double total) const {
    return total > (size() < width_ ? kImpossible : prefixes_[best_.back()].now.total);
  }

  void admit(std::size_t id) {
    auto place = best_.end();
    while (place != best_.begin() && prefixes_[*(place - 1)].now.total < prefixes_[id].now.total) {
      --place;
    }
    deadline_.step(best_.end() - place);
    best_.insert(place, id);
    if (size() <= width_) return;
    prefixes_[best_.back()].now = {};
    best_.pop_back();
  }

  void extend(std::size_t parent, std::int64_t label, double total) {
    auto child = children_.find(Edge(parent, label));
    if (child != children_.end() && is_live(child->second)) return;
    if (!has_room_for(total)) {
      // As in TensorFlow, a prefix that fell out during this step then grows no further.
      if (child != children_.end()) prefixes_[child->second].before = {};
      return;
    }
    if (child == children_.end()) {
      child = children_.emplace(std::pair(parent, label), prefixes_.size()).first;
      prefixes_.push_back({parent, label});
    }
    prefixes_[child->second].now = {.by_label = total, .total = total};
    admit(child->second);
  }

  using Edge = std::pair<std::size_t, std::int64_t>;  // A parent and a label.

  DeadlineChecker deadline_;
  std::int64_t width_;
  BudgetedVector<Prefix> prefixes_{{kEmpty, -1, {.by_blank = 0, .total = 0}}};
  std::map<Edge, std::size_t, std::less<>, BudgetedAllocator<std::pair<const Edge, std::size_t>>>
      children_;
  std::vector<std::size_t> best_{kEmpty};  // The likeliest first.
};

class BeamSearchDecoder final : public Op {
 public:
  explicit BeamSearchDecoder(AttrReader& attrs)
      : merges_(attrs.get<bool>("merge_repeated", true)),
        width_(attrs.get<std::int64_t>("beam_width")),
        paths_(output_count(attrs, "top_paths", 1)) {
    FL_CHECK(paths_ <= width_, "top_paths {} is more than beam_width {}", paths_, width_);
  }

  Types infer(const OperandTypes& in) const override { return infer_paths(in, paths_); }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map_paths(paths_, map); }

  void run(Call& call) const override {
    const Logits logits(call);
    BudgetedVector<LabelRows> paths(paths_);
    std::vector<double> scores;
    for (std::int64_t row = 0; row < logits.rows(); ++row) {
      Beam beam(call.context(), width_);
      for (std::int64_t step = 0; step < logits.length(row); ++step) {
        call.context().check_deadline();
        beam.advance(logits.at(step, row));
      }
      FL_CHECK(beam.size() >= paths_, "top_paths is {}, but row {} has only {} paths", paths_, row,
               beam.size());
      for (int place = 0; place < paths_; ++place) {
        Labels& labels = paths[place].emplace_back(beam.labels(place));
        if (merges_) labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
        scores.push_back(beam.log_probability(place));
      }
    }
    for (int place = 0; place < paths_; ++place) {
      sparse_rows(call.context(), paths[place]).emit(call, place, paths_);
    }
    call.output(3 * paths_) = from_doubles(call[0].dtype(), {logits.rows(), paths_}, scores);
  }

 private:
  bool merges_;
  std::int64_t width_;
  int paths_;
};

const OpFamily kCtcFamily{
    "neural networks",
    {
        define<BeamSearchDecoder>("CTCBeamSearchDecoder"_op,
                                  {.operands = {"inputs", "sequence_length"}}),
        define<GreedyDecoder>("CTCGreedyDecoder"_op, {.operands = {"inputs", "sequence_length"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
