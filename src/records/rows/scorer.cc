#include "records/rows/scorer.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <unordered_map>

#include "compiler/internal.h"
#include "core/check.h"
#include "core/interruptible_tasks.h"
#include "core/interruption.h"
#include "records/examples/from_rows.h"
#include "records/inputs.h"
#include "records/rows/batch.h"
#include "records/rows/documents.h"
#include "records/rows/grouping.h"
#include "records/rows/streams.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

using Group = std::span<const std::int64_t>;

bool has_a_row_for_each(const TensorMap& outputs, Group group) {
  return std::ranges::all_of(outputs, [&](const auto& output) {
    return output.second.rank() > 0 && output.second.dim(0) == std::ssize(group);
  });
}

bool takes_rows(const Model& model) {
  const Schema inputs = Schema::of_inputs(model);
  return std::ranges::any_of(
      inputs.fields(), [](const Field& field) { return field.kind != Field::Kind::kWholeInput; });
}

}  // namespace

bool is_fault_of_rows(const Error& error) {
  return error.code() != ErrorCode::kDeadlineExceeded && error.code() != ErrorCode::kInternal &&
         dynamic_cast<const SessionRequired*>(&error) == nullptr;
}

Answer Answers::at(std::int64_t row, int output) const {
  const Place& place = places_[row];
  const auto& [value, has_rows] = calls_[place.call][output];
  return {&value, has_rows ? std::optional(place.row) : std::nullopt};
}

class Scorer::Job {
 public:
  Job(const Scorer& scorer, const Rows& rows) : scorer_(scorer), rows_(rows) {
    answers_.places_.resize(rows.size());
  }

  Answers run() && {
    for (const auto& group : groups_of(rows_)) run_group(group);
    return finish();
  }

  Answers run(StreamKeys keys, Streams& streams, int threads) && {
    const Groups of_streams = rows_of_streams(keys);
    run_interruptible_tasks(std::ssize(of_streams), threads, std::nullopt, [&](std::int64_t i) {
      const std::string& key = *keys[of_streams[i][0]];
      Session session = streams.take(key);
      for (const std::int64_t row : of_streams[i]) run_next(row, session);
      streams.put_back(key, std::move(session));
    });
    return finish();
  }

  Answers run_queries(std::span<const std::int64_t> starts, std::string_view context) && {
    for (std::size_t i = 0; i + 1 < starts.size(); ++i) {
      std::vector<std::int64_t> group(starts[i + 1] - starts[i]);
      std::iota(group.begin(), group.end(), starts[i]);
      run_query(group, context);
    }
    return finish();
  }

 private:
  void run_query(Group group, std::string_view shared_context) {
    Interruption::poll_current();
    RowSerializer serializer;
    std::vector<std::string> documents(group.size());
    std::string context;
    for (std::size_t i = 0; i < group.size(); ++i) {
      serializer.append_example(rows_, group[i], Field::Kind::kFeature, documents[i]);
      std::string own;
      serializer.append_example(rows_, group[i], Field::Kind::kOtherFeature, own);
      if (i > 0 && own != context) {
        return refuse(group[i], {ErrorCode::kInvalidArgument,
                                 "the query's own features differ from those in its first row"});
      }
      context = std::move(own);
    }
    const Model& model = scorer_.model_;
    const Tensor list =
        list_input(model, context.insert(0, shared_context),
                   std::vector<std::string_view>(documents.begin(), documents.end()));
    try {
      const TensorMap outputs = model.run({{examples_input(model)->key, list}}, scorer_.options_);
      keep(by_document(outputs, std::ssize(group)), group);
    } catch (const Error& error) {
      if (!is_fault_of_rows(error)) throw;
      refuse(group[0], error);
    }
  }

  Answers finish() {
    std::ranges::sort(answers_.refusals_, {}, &Answers::Refusal::row);
    return std::move(answers_);
  }

  Groups rows_of_streams(StreamKeys keys) {
    Groups groups;
    std::unordered_map<std::string_view, std::size_t> positions;
    for (std::int64_t row = 0; row < rows_.size(); ++row) {
      if (!keys[row]) {
        refuse(row, {ErrorCode::kInvalidArgument,
                     "expected a value in the column that tells the streams apart, found none"});
        continue;
      }
      const auto [position, is_new] = positions.try_emplace(*keys[row], groups.size());
      if (is_new) groups.emplace_back();
      groups[position->second].push_back(row);
    }
    return groups;
  }

  // It runs on a fork, as the outputs may yet be refused.
  void run_next(std::int64_t row, Session& session) {
    Interruption::poll_current();
    try {
      Session next = session.fork();
      keep(next.run(batch_of(rows_, {&row, 1}), scorer_.options_), {&row, 1});
      session = std::move(next);
    } catch (const Error& error) {
      if (!is_fault_of_rows(error)) throw;
      refuse(row, error);
    }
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
    if (group.size() == 1 || !scorer_.batches_rows_) return run_alone(group);
    std::optional<TensorMap> outputs = try_call(group);
    if (!outputs) {
      run_group(group.first(group.size() / 2));
      return run_group(group.subspan(group.size() / 2));
    }
    if (!has_a_row_for_each(*outputs, group)) return run_alone(group);
    keep(*outputs, group);
  }

  void run_alone(Group group) {
    for (const std::int64_t& row : group) {
      try {
        keep(call({&row, 1}), {&row, 1});
      } catch (const Error& error) {
        if (!is_fault_of_rows(error)) throw;
        refuse(row, error);
      }
    }
  }

  void refuse(std::int64_t row, const Error& error) {
    const std::lock_guard lock(mutex_);
    answers_.refusals_.push_back({row, error});
  }

  void keep(const TensorMap& outputs, Group group) {
    std::vector<Answers::Result> results;
    for (const RowOutput& output : scorer_.outputs_) {
      OutputValue value(output, outputs);
      const bool has_rows =
          output.may_have_rows && value.rank() > 0 && value.rows() == std::ssize(group);
      results.push_back({std::move(value), has_rows});
    }
    const std::lock_guard lock(mutex_);
    answers_.calls_.push_back(std::move(results));
    for (std::int64_t i = 0; i < std::ssize(group); ++i) {
      answers_.places_[group[i]] = {std::ssize(answers_.calls_) - 1, i};
    }
  }

  const Scorer& scorer_;
  const Rows& rows_;
  std::mutex mutex_;
  Answers answers_;
};

Scorer::Scorer(Model model, RunOptions options)
    : model_(std::move(model)),
      options_(std::move(options)),
      batches_rows_(!internal::batching_obstacle(model_) &&
                    model_.signature().composite_outputs.empty()) {
  std::vector<TensorSpec> outputs = model_.outputs();
  if (const auto& wanted = options_.outputs) {
    for (const std::string& key : *wanted) {
      FL_CHECK(find_input(outputs, key) != nullptr, "the model has no output {}", excerpt(key));
    }
    std::erase_if(outputs, [&](const TensorSpec& output) {
      return std::ranges::none_of(*wanted, [&](const std::string& key) {
        return find_input(model_.outputs(), key)->key == output.key;
      });
    });
  }
  outputs_ = row_outputs(model_.signature(), outputs);
  if (takes_rows(model_)) return;
  // Then a first size of 1 is chance, as for a text of one word, unless it is declared.
  for (RowOutput& output : outputs_) {
    output.may_have_rows &= output.parts.size() == 1 && output.shape && !output.shape->empty() &&
                            output.shape->front() == 1;
  }
}

Answers Scorer::score(const Rows& rows) const { return Job(*this, rows).run(); }

Answers Scorer::score(const Rows& rows, StreamKeys keys, Streams& streams, int threads) const {
  return Job(*this, rows).run(keys, streams, threads);
}

Answers Scorer::score_queries(const Rows& rows, std::span<const std::int64_t> starts,
                              std::string_view context) const {
  return Job(*this, rows).run_queries(starts, context);
}

}  // namespace fuseline::records
