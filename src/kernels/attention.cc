#include "kernels/attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/attention_block.h"

namespace fuseline::kernels {
namespace {

// Heads share the reading of their masks, as long as their keys and values fit the L2 cache.
constexpr std::int64_t kFloatsOfAGroup = 32768;
constexpr std::int64_t kQueriesOfATask = 256;
// Rows this many floats apart fall into few of the cache's sets, so they are copied together.
constexpr std::int64_t kFarStride = 256;
constexpr std::int64_t kPairsBetweenChecks = 1 << 16;

bool any_step(std::span<const ScoreStep> steps, bool (*test)(const ScoreStep&)) {
  return std::ranges::any_of(steps, test);
}

std::int64_t heads_in_a_group(const AttentionProblem& problem) {
  const auto differs = [](const ScoreStep& step) { return step.head_stride != 0; };
  if (any_step(problem.before, differs) || any_step(problem.after, differs)) return 1;
  const std::int64_t floats = problem.keys * (problem.depth + problem.width);
  return std::clamp<std::int64_t>(kFloatsOfAGroup / (floats + 1), 1, problem.heads);
}

// Some queries of some heads of one example.
struct Task {
  std::int64_t example;
  std::int64_t first_head;
  std::int64_t heads;
  std::int64_t first_query;
  std::int64_t queries;
};

// Those of a task, from its first head on.
HeadRows<const float> share_of(const HeadRows<const float>& all, const Task& task) {
  return {all.of(task.example, task.first_head).data, 0, all.head_stride, all.row_stride};
}

// NaN if any element is.
float magnitude_bound(const HeadRows<const float>& share, std::int64_t heads, std::int64_t first,
                      std::int64_t rows, std::int64_t width) {
  if (share.head_stride == width) {
    return largest_magnitude(share.of(0, 0).from(first), rows, heads * width);
  }
  float bound = 0;
  for (std::int64_t head = 0; head < heads; ++head) {
    const float own = largest_magnitude(share.of(0, head).from(first), rows, width);
    if (own > bound || std::isnan(own)) bound = own;
  }
  return bound;
}

class Worker {
 public:
  Worker(const Context& context, const AttentionProblem& problem)
      : context_(context),
        problem_(problem),
        lanes_(lanes_for_queries(problem.queries)),
        scratch_(Tensor::uninitialized(
            DType::kFloat32,
            {problem.depth + problem.width + round_up(problem.keys, KeyPlan::kPadding), lanes_})),
        planner_(problem, lanes_) {}

  void run(const Task& task) {
    const HeadRows<const float> key = gathered(problem_.key, task, problem_.depth, key_copy_);
    const HeadRows<const float> value = gathered(problem_.value, task, problem_.width, value_copy_);
    const OperandBounds bounds = bounds_of(task, key, value);
    QueryBlock block{.depth = problem_.depth, .width = problem_.width, .scale = problem_.scale};
    block.scratch = scratch_.mutable_data<float>().data();

    const std::int64_t end = task.first_query + task.queries;
    for (std::int64_t first = task.first_query; first < end; first += lanes_) {
      const std::int64_t count = std::min(lanes_, end - first);
      QueryRange range{task.example, task.first_head, first, count, 0};
      if (are_filled_alike(problem_, range)) range.count = 1;
      range.lanes = lanes_for_queries(range.count);
      block.count = range.count;
      const KeyPlan* plan = &planner_.plan(range, bounds);
      for (std::int64_t head = 0; head < task.heads; ++head) {
        block.query = problem_.query.of(task.example, task.first_head + head).from(first);
        block.result = problem_.result.of(task.example, task.first_head + head).from(first);
        block.key = key.of(0, head);
        block.value = value.of(0, head);
        // What stops one head from skipping keys is a mask, which the others share.
        while (!attend_block(block, *plan)) plan = &planner_.plan(range, {});
        for (std::int64_t i = range.count; i < count; ++i) {
          std::copy_n(block.result[0], block.width, block.result[i]);
        }
      }
      count_work(task.heads * block.count * problem_.keys);
    }
  }

 private:
  HeadRows<const float> gathered(const HeadRows<const float>& all, const Task& task,
                                 std::int64_t width, Tensor& copy) const {
    const HeadRows<const float> share = share_of(all, task);
    if (share.row_stride < std::max(kFarStride, 2 * width) || task.queries <= lanes_) return share;
    const Shape shape{task.heads, problem_.keys, width};
    if (!copy.defined() || copy.shape() != shape)
      copy = Tensor::uninitialized(DType::kFloat32, shape);
    const HeadRows<float> to{copy.mutable_data<float>().data(), 0, problem_.keys * width, width};
    for (std::int64_t head = 0; head < task.heads; ++head) {
      copy_matrix({share.of(0, head).data, problem_.keys, width, share.row_stride}, to.of(0, head));
    }
    return {to.data, 0, to.head_stride, width};
  }

  OperandBounds bounds_of(const Task& task, const HeadRows<const float>& key,
                          const HeadRows<const float>& value) const {
    OperandBounds bounds;
    if (problem_.before.empty() && problem_.after.empty()) return bounds;
    bounds.has_finite_values =
        std::isfinite(magnitude_bound(value, task.heads, 0, problem_.keys, problem_.width));
    // A selection hides any score, so only arithmetic needs to know them.
    const auto computes = [](const ScoreStep& step) {
      return step.kind != ScoreStep::Kind::kSelect;
    };
    if (any_step(problem_.before, computes) || any_step(problem_.after, computes)) {
      const float product = magnitude_bound(share_of(problem_.query, task), task.heads,
                                            task.first_query, task.queries, problem_.depth) *
                            magnitude_bound(key, task.heads, 0, problem_.keys, problem_.depth);
      // A hundredth more covers the roundings.
      bounds.score =
          product * (1.01F * static_cast<float>(problem_.depth)) * std::abs(problem_.scale);
    }
    return bounds;
  }

  void count_work(std::int64_t pairs) {
    pairs_since_check_ += pairs;
    if (pairs_since_check_ < kPairsBetweenChecks) return;
    pairs_since_check_ = 0;
    context_.check_deadline();
  }

  const Context& context_;
  const AttentionProblem& problem_;
  const std::int64_t lanes_;
  Tensor scratch_;
  Tensor key_copy_;
  Tensor value_copy_;
  KeyPlanner planner_;
  std::int64_t pairs_since_check_ = 0;
};

}  // namespace

void attend(const Context& context, const AttentionProblem& problem) {
  if (problem.batch == 0 || problem.heads == 0 || problem.queries == 0 || problem.width == 0)
    return;
  const std::int64_t group = heads_in_a_group(problem);
  const std::int64_t groups = divide_up(problem.heads, group);
  const std::int64_t ranges = divide_up(problem.queries, kQueriesOfATask);
  const double pairs = static_cast<double>(group * std::min(problem.queries, kQueriesOfATask)) *
                       static_cast<double>(problem.keys);
  const double nanoseconds =
      pairs * (0.3 + 0.025 * static_cast<double>(problem.depth + problem.width));
  context.threads().parallel_for(
      problem.batch * groups * ranges, nanoseconds, [&](std::int64_t begin, std::int64_t end) {
        Worker worker(context, problem);
        for (std::int64_t task = begin; task < end; ++task) {
          const std::int64_t head = task / ranges % groups * group;
          const std::int64_t query = task % ranges * kQueriesOfATask;
          worker.run({.example = task / ranges / groups,
                      .first_head = head,
                      .heads = std::min(group, problem.heads - head),
                      .first_query = query,
                      .queries = std::min(kQueriesOfATask, problem.queries - query)});
        }
      });
}

}  // namespace fuseline::kernels
