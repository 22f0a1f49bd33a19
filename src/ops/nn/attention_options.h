#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/attention.h"
#include "ops/attrs.h"

namespace fuseline::ops {

// A layout has a letter for each axis of a tensor:
//
//   b  the batch      q  the queries    d  the columns of a query or key
//   h  the heads      k  the keys       e  the columns of a value or result
//   _  an axis of size 1
//
// The sizes of b, h, q and k broadcast from operand to operand, in the order query, key, steps,
// value, and a missing one is 1. A capital letter does not broadcast: its size must be that so far.

// The axis with this letter, small or capital, or -1.
int axis_of(std::string_view layout, char letter);
bool is_exact(char letter);
char as_exact(char letter);
char as_broadcast(char letter);

// A mask or a bias. As text it is "select b_k", or "select !b_k" if it keeps what is false.
struct AttentionStep {
  kernels::ScoreStep::Kind kind = kernels::ScoreStep::Kind::kAdd;
  bool kept_flag = true;
  float fill = 0;
  std::string layout;
};

// The attributes of Attention(query, key, value, terms...), an op of ours in float32:
//
//   result = after(softmax(before(query key' * scale))) value
//
// Each step has one of the terms. The columns are the last axis, and in a layout with no h they
// hold those of `heads` heads side by side.
struct AttentionOptions {
  static constexpr int kMostSteps = 16;
  static constexpr int kFirstTerm = 3;

  std::string query = "bqd";
  std::string key = "bkd";
  std::string value = "bke";
  std::string result = "bqe";
  std::int64_t heads = 1;
  float scale = 1;
  std::vector<AttentionStep> before;  // Those that multiply come first.
  std::vector<AttentionStep> after;   // These do not add, and their fill is 0.

  int operand_count() const { return kFirstTerm + static_cast<int>(before.size() + after.size()); }
  AttentionStep& step(int operand);
  const AttentionStep& step(int operand) const;
  const std::string& layout(int operand) const;

  // The attributes have the names of these fields, and `fills` has one for each of `before`.
  static AttentionOptions read(AttrReader& attrs);
  static AttentionOptions of(const Attrs& attrs);
  Attrs to_attrs() const;
};

}  // namespace fuseline::ops
