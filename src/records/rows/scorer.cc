#include "records/rows/scorer.h"

#include <algorithm>

#include "compiler/internal.h"
#include "core/check.h"
#include "core/interruption.h"
#include "records/inputs.h"
#include "records/rows/batch.h"
#include "records/rows/grouping.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

using Group = std::span<const std::int64_t>;

bool has_a_row_for_each(const TensorMap& outputs, Group group) {
  return std::ranges::all_of(outputs, [&](const auto& output) {
    return output.second.rank() > 0 && output.second.dim(0) == std::ssize(group);
  });
}

}  // namespace

bool is_fault_of_rows(const Error& error) {
  return error.code() != ErrorCode::kDeadlineExceeded && error.code() != ErrorCode::kInternal;
}

Answer Answers::at(std::int64_t row, int output) const {
  const Place& place = places_[row];
  const auto& [tensor, has_rows] = calls_[place.call][output];
  if (!has_rows) return {&tensor, 0, 0};
  return {&tensor, 1, place.row * (tensor.size() / tensor.dim(0))};
}

class Scorer::Job {
 public:
  Job(const Scorer& scorer, const Rows& rows) : scorer_(scorer), rows_(rows) {
    answers_.places_.resize(rows.size());
  }

  Answers run() && {
    const std::vector<bool> is_refused = refuse_rounded_rows();
    for (auto& group : groups_of(rows_)) {
      std::erase_if(group, [&](std::int64_t row) { return is_refused[row]; });
      if (!group.empty()) run_group(group);
    }
    std::ranges::sort(answers_.refusals_, {}, &Answers::Refusal::row);
    return std::move(answers_);
  }

 private:
  std::vector<bool> refuse_rounded_rows() {
    std::vector<bool> is_refused(rows_.size());
    for (const Column& column : rows_.columns()) {
      for (const Column::Rounded& cell : column.rounded_cells()) {
        if (is_refused[cell.row]) continue;
        is_refused[cell.row] = true;
        answers_.refusals_.push_back({cell.row, column.refusal_of(cell)});
      }
    }
    return is_refused;
  }

  TensorMap call(Group group) const {
    Interruption::poll_current();
    const TensorMap inputs = batch_of(rows_, group);
    if (group.size() == 1) return scorer_.model_.run(inputs, scorer_.options_);
    return internal::run_batch(scorer_.model_, inputs, scorer_.options_);
  }

  std::optional<TensorMap> try_call(Group group) const {
    try {
      return call(group);
    } catch (const Error& error) {
      if (!is_fault_of_rows(error)) throw;
      return std::nullopt;
    }
  }

  void run_group(Group group) {
    if (group.size() == 1 || !scorer_.joins_rows_) return run_alone(group);
    std::optional<TensorMap> outputs = try_call(group);
    if (!outputs) {
      run_group(group.first(group.size() / 2));
      return run_group(group.subspan(group.size() / 2));
    }
    if (!has_a_row_for_each(*outputs, group)) return run_alone(group);
    keep(std::move(*outputs), group);
  }

  void run_alone(Group group) {
    for (const std::int64_t& row : group) {
      try {
        keep(call({&row, 1}), {&row, 1});
      } catch (const Error& error) {
        if (!is_fault_of_rows(error)) throw;
        answers_.refusals_.push_back({row, error});
      }
    }
  }

  void keep(TensorMap outputs, Group group) {
    auto& results = answers_.calls_.emplace_back();
    for (std::size_t i = 0; i < scorer_.outputs_.size(); ++i) {
      Tensor& tensor = outputs.at(scorer_.outputs_[i].key);
      const bool has_rows =
          !scorer_.is_part_[i] && tensor.rank() > 0 && tensor.dim(0) == std::ssize(group);
      results.push_back({std::move(tensor), has_rows});
    }
    for (std::int64_t i = 0; i < std::ssize(group); ++i) {
      answers_.places_[group[i]] = {std::ssize(answers_.calls_) - 1, i};
    }
  }

  const Scorer& scorer_;
  const Rows& rows_;
  Answers answers_;
};

Scorer::Scorer(Model model, RunOptions options)
    : model_(std::move(model)),
      options_(std::move(options)),
      joins_rows_(!internal::batching_obstacle(model_) &&
                  model_.signature().composite_outputs.empty()),
      outputs_(model_.outputs()) {
  if (const auto& wanted = options_.outputs) {
    for (const std::string& key : *wanted) {
      FL_CHECK(find_input(outputs_, key) != nullptr, "the model has no output {}", excerpt(key));
    }
    std::erase_if(outputs_, [&](const TensorSpec& output) {
      return std::ranges::none_of(*wanted, [&](const std::string& key) {
        return find_input(model_.outputs(), key)->key == output.key;
      });
    });
  }
  std::ranges::sort(outputs_, {}, &TensorSpec::key);
  for (const TensorSpec& output : outputs_) {
    is_part_.push_back(std::ranges::any_of(
        model_.signature().composite_outputs, [&](const CompositeSpec& composite) {
          return std::ranges::find(composite.parts, output.key) != composite.parts.end();
        }));
  }
}

Answers Scorer::score(const Rows& rows) const { return Job(*this, rows).run(); }

}  // namespace fuseline::records
