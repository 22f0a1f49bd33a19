#include <algorithm>

#include "ops/axis_map.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/tables/table.h"

namespace fuseline::ops {
namespace {

// (table, keys) -> the number of each key's entry, which is its row among the table's values, or
// else `absent`.
class TableEntries final : public Op {
 public:
  explicit TableEntries(AttrReader& attrs)
      : absent_(attrs.get<std::int64_t>("absent", Table::kAbsent)) {}

  Types infer(const OperandTypes& in) const override {
    Type entries = in[1].with_dtype(DType::kInt64).layout();
    entries.range.min = std::min<std::int64_t>(absent_, 0);
    if (const Table* table = Table::of(in[0]); table != nullptr && table->is_sealed())
      entries.range.max = std::max(absent_, table->size() - 1);
    return {entries};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(1), Out());
  }

  void run(Call& call) const override {
    const Table& table = Object::unwrap<Table>(call[0]);
    const Tensor& keys = call[1];
    expect_dtype(keys, table.key_dtype(), "keys");
    FL_CHECK(table.key_shape().rank() == 0, "expected a table whose keys are scalars, found {}",
             table.key_shape());
    const auto entries = call.allocate(0, DType::kInt64, keys.shape()).mutable_data<std::int64_t>();
    constexpr double kNanosecondsPerKey = 10;
    call.threads().parallel_for(
        keys.size(), kNanosecondsPerKey, [&](std::int64_t begin, std::int64_t end) {
          const std::span<std::int64_t> part = entries.subspan(begin, end - begin);
          DeadlineChecker deadline(call.context());
          table.find(keys.view(begin, {end - begin}), part, deadline);
          std::ranges::replace(part, Table::kAbsent, absent_);
        });
  }

 private:
  std::int64_t absent_;
};

const OpFamily kTableEntriesFamily{
    "tables",
    {define<TableEntries>("TableEntries"_op,
                          {.operands = {"table_handle", "keys"}, .internal = true})}};

}  // namespace
}  // namespace fuseline::ops
