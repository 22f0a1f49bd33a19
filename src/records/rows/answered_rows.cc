#include "records/rows/answered_rows.h"

namespace fuseline::records {

AnsweredRows AnsweredRows::of(Answers answers, std::int64_t rows, std::size_t outputs) {
  const auto held = std::make_shared<const Answers>(std::move(answers));
  AnsweredRows answered{.values = held};
  answered.answers.reserve(rows * outputs);
  for (std::int64_t row = 0; row < rows; ++row) {
    if (!held->has(row)) continue;
    ++answered.count;
    for (int i = 0; i < outputs; ++i) answered.answers.push_back(held->at(row, i));
  }
  return answered;
}

}  // namespace fuseline::records
