#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ops/deadline_checker.h"
#include "ops/op.h"
#include "ops/operand_checks.h"

// What the ops on strings share.
namespace fuseline::ops {

constexpr bool is_ascii_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool is_utf8_continuation(char c) { return (c & 0xC0) == 0x80; }

constexpr std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_ascii_space(text.front())) text.remove_prefix(1);
  return text;
}

// Removes from `text` and returns what lies before `delimiter`, or all of it. The delimiter goes
// too.
constexpr std::string_view take_until(std::string_view& text, char delimiter) {
  const std::string_view head = text.substr(0, text.find(delimiter));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

inline std::span<const std::string_view> strings_of(const Tensor& tensor, std::string_view role) {
  if (tensor.dtype() != DType::kString) expect_dtype(tensor, DType::kString, role);
  return tensor.data<std::string_view>();
}

inline std::string_view scalar_string(const Tensor& tensor, std::string_view role) {
  expect_rank(tensor, 0, role);
  return strings_of(tensor, role)[0];
}

// Sets the call's output to `convert` of each string of its first input.
template <typename Convert>
void map_strings(Call& call, const Convert& convert) {
  using Result = decltype(convert(std::string_view{}));

  const auto texts = strings_of(call[0], "input");
  const auto out =
      call.allocate(0, kDTypeOf<Result>, call[0].shape()).template mutable_data<Result>();
  DeadlineChecker deadline(call.context());
  for (std::size_t i = 0; i < texts.size(); ++i) {
    deadline.step(texts[i].size());
    out[i] = convert(texts[i]);
  }
}

// The parts with `separator` between them, as text that lives until the call ends.
std::string_view join_text(std::span<const std::string_view> parts, std::string_view separator,
                           Context& context, DeadlineChecker& deadline);

// The same strings, as text that lives until the call ends.
Tensor stored_strings(Context& context, const Tensor& strings);

// Users' text for a message: in quotes, escaped, and cut short if it is long.
std::string quoted(std::string_view text);
// A tensor for a message: as to_string(), but with long strings cut short.
std::string excerpt(const Tensor& tensor, std::int64_t most = 32);

}  // namespace fuseline::ops
