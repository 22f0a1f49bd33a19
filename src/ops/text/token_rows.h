#pragma once

#include <cstdint>
#include <string_view>

#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/deadline_checker.h"

// What the tokenizers share: each makes a row of tokens of each string of an operand.
namespace fuseline::ops {

struct Token {
  std::string_view text;
  std::int64_t start;  // In bytes, from the start of its string.
  std::int64_t end;
  std::int64_t id = 0;
};

// Which of an op's results holds what.
struct TokenOutputs {
  static constexpr int kNone = -1;

  int texts = kNone;
  int ids = kNone;
  int starts = kNone;
  int ends = kNone;
  int rows = kNone;
  AxisMap::Form row_form = AxisMap::Form::kSplits;  // Or kLengths.
  DType id_dtype = DType::kInt64;
  DType offset_dtype = DType::kInt64;
  DType row_dtype = DType::kInt64;

  Types infer(const Type& strings) const;
  void map_axes(int strings_operand, AxisMap& map) const;
};

class TokenRows {
 public:
  explicit TokenRows(const Context& context) : deadline_(context) {}

  std::size_t size() const { return tokens_.size(); }
  DeadlineChecker& deadline() { return deadline_; }

  void add(const Token& token) {
    deadline_.step(token.end - token.start);
    tokens_.push_back(token);
  }
  // A token that is a part of its string.
  void add_part(std::string_view whole, std::size_t start, std::size_t end) {
    add({whole.substr(start, end - start), static_cast<std::int64_t>(start),
         static_cast<std::int64_t>(end)});
  }
  // Takes back the latest tokens of the row.
  void truncate(std::size_t size) { tokens_.resize(size); }
  void end_row() {
    deadline_.step();
    splits_.push_back(std::ssize(tokens_));
  }

  void write(const TokenOutputs& outputs, Call& call) const;

 private:
  DeadlineChecker deadline_;
  BudgetedVector<Token> tokens_;
  BudgetedVector<std::int64_t> splits_{0};
};

}  // namespace fuseline::ops
