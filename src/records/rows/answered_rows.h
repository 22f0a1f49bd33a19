#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "records/rows/scorer.h"

namespace fuseline::records {

// The rows of a run that have answers, in order.
struct AnsweredRows {
  // Of so many rows and outputs, without the rows that were refused.
  static AnsweredRows of(Answers answers, std::int64_t rows, std::size_t outputs);

  std::span<const Answer> operator[](std::int64_t row) const {
    const std::size_t outputs = answers.size() / count;
    return std::span(answers).subspan(row * outputs, outputs);
  }

  std::int64_t count = 0;
  std::vector<Answer> answers{};         // Row by row.
  std::shared_ptr<const void> values{};  // Holds what they point to.
};

}  // namespace fuseline::records
