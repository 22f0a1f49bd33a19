#include "ops/text/token_rows.h"

#include <algorithm>
#include <numeric>

#include "ops/index_operands.h"
#include "ops/inference.h"

namespace fuseline::ops {

Types TokenOutputs::infer(const Type& strings) const {
  Types types(std::max({texts, ids, starts, ends, rows}) + 1);
  const auto set = [&](int index, Type type) {
    if (index != kNone) types[index] = std::move(type);
  };
  set(texts, Type::vector(DType::kString));
  set(ids, Type::vector(id_dtype));
  set(starts, non_negative(Type::vector(offset_dtype)));
  set(ends, non_negative(Type::vector(offset_dtype)));
  const Dim count = strings.element_count();
  set(rows, non_negative(
                Type::vector(row_dtype, row_form == AxisMap::Form::kSplits ? count + 1 : count)));
  return types;
}

void TokenOutputs::map_axes(int strings_operand, AxisMap& map) const {
  if (texts != kNone) map.convert(strings_operand, texts);
  if (map.type(In(strings_operand)).rank() != 1) return;
  const AxisMap::List list = map.new_list(map.label(In(strings_operand), 0));
  map.partition(list, Out(rows), row_form);
  for (const int index : {texts, ids, starts, ends}) {
    if (index != kNone) map.values(list, Out(index));
  }
}

void TokenRows::write(const TokenOutputs& outputs, Call& call) const {
  const auto is_wanted = [&](int index) {
    return index != TokenOutputs::kNone && call.wants(index);
  };
  if (is_wanted(outputs.texts)) {
    Tensor& texts = call.allocate(outputs.texts, DType::kString, {std::ssize(tokens_)});
    std::ranges::transform(tokens_, texts.mutable_data<std::string_view>().begin(), &Token::text);
  }

  BudgetedVector<std::int64_t> numbers;
  const auto write_numbers = [&](int index, DType dtype, std::int64_t Token::* field) {
    if (!is_wanted(index)) return;
    numbers.resize(tokens_.size());
    std::ranges::transform(tokens_, numbers.begin(), field);
    call.output(index) = index_vector(call.context(), dtype, numbers);
  };
  write_numbers(outputs.ids, outputs.id_dtype, &Token::id);
  write_numbers(outputs.starts, outputs.offset_dtype, &Token::start);
  write_numbers(outputs.ends, outputs.offset_dtype, &Token::end);

  std::span<const std::int64_t> rows = splits_;
  if (outputs.row_form == AxisMap::Form::kLengths) {
    numbers.resize(splits_.size());
    std::adjacent_difference(splits_.begin(), splits_.end(), numbers.begin());
    rows = std::span(numbers).subspan(1);
  }
  call.output(outputs.rows) = index_vector(call.context(), outputs.row_dtype, rows);
}

}  // namespace fuseline::ops
