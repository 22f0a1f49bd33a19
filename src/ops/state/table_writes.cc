#include "ops/state/table_writes.h"

#include <numeric>

#include "ops/array/gather.h"
#include "ops/budgeted.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

void expect_entries(const Table& table, const Tensor& keys, const Tensor& values) {
  Shape shape = table.entry_axes(keys);
  shape.append(table.value_shape());
  expect_dtype(values, table.value_dtype(), "values");
  expect_shape(values, shape, "values");
}

class TableWrite : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    FL_CHECK(in[0].dtype == DType::kResource, "expected a table, found {}", in[0].dtype);
    return {Type::scalar(DType::kResource)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}
};

class TableOfEntries final : public TableWrite {
 public:
  void run(Call& call) const override {
    call.output() = table_of_entries(Object::unwrap<Table>(call[0]), call[1], call[2]);
  }
};

class TableWithEntries final : public TableWrite {
 public:
  void run(Call& call) const override {
    Tensor handle = call.take(0);
    const Table& table = Object::unwrap<Table>(handle);
    expect_entries(table, call[1], call[2]);
    if (call[1].size() > 0) {
      if (!handle.is_exclusive() || table.is_sealed()) {
        handle = table_of_entries(table, table.keys(), table.values());
      }
      Object::unwrap<Table>(handle).insert(call[1], call[2]);
    }
    call.output() = std::move(handle);
  }
};

class TableWithoutKeys final : public TableWrite {
 public:
  void run(Call& call) const override {
    const Table& table = Object::unwrap<Table>(call[0]);
    BudgetedVector<std::int64_t> removed(table.entry_axes(call[1]).element_count());
    DeadlineChecker deadline(call.context());
    table.find(call[1], removed, deadline);
    std::erase(removed, Table::kAbsent);
    call.output() = call[0];
    if (removed.empty()) return;

    BudgetedVector<std::int64_t> kept(table.size());
    std::iota(kept.begin(), kept.end(), 0);
    for (const std::int64_t entry : removed) kept[entry] = Table::kAbsent;
    std::erase(kept, Table::kAbsent);
    call.output() = table_of_entries(table, take_rows(call.context(), table.keys(), kept),
                                     take_rows(call.context(), table.values(), kept));
  }
};

constexpr OpTraits kWritesEntries{.operands = {"table_handle", "keys", "values"}, .internal = true};

const OpFamily kTableWritesFamily{
    "state",
    {define<TableOfEntries>("TableOfEntries"_op, kWritesEntries),
     define<TableWithEntries>("TableWithEntries"_op, kWritesEntries),
     define<TableWithoutKeys>("TableWithoutKeys"_op,
                              {.operands = {"table_handle", "keys"}, .internal = true})}};

}  // namespace

Tensor table_of_entries(const Table& like, const Tensor& keys, const Tensor& values) {
  expect_entries(like, keys, values);
  Tensor handle = like.blank();
  Object::unwrap<Table>(handle).insert(keys, values);
  return handle;
}

}  // namespace fuseline::ops
