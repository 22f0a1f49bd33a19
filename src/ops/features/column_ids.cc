// The column ops that take values one by one, and turn them into ids or check them. See
// column_ops.h.
#include <algorithm>

#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/deadline_checker.h"
#include "ops/features/column_ops.h"
#include "ops/features/hashing.h"
#include "ops/features/output_arena.h"
#include "ops/registry.h"
#include "ops/strings/numbers.h"
#include "ops/tables/table.h"

namespace fuseline::ops {
namespace {

using KeyTypes = TypeList<std::string_view, std::int64_t, std::int32_t>;

std::uint64_t hash_key(std::string_view key) { return fingerprint(key); }
std::uint64_t hash_key(std::int64_t key) { return fingerprint(Digits(key).text()); }

Type ids_like(const Type& values, IntRange range) {
  Type ids(DType::kInt64, values.shape);
  ids.range = range;
  return ids;
}

template <typename Types, typename ToId>
void write_ids(OutputArena& arena, DeadlineChecker& deadline, int column, const Tensor& values,
               const ToId& to_id) {
  std::int64_t* out = arena.allocate_ints(column, values.shape());
  visit(Types{}, values.dtype(), [&]<typename T>() {
    for (const T value : values.data<T>()) {
      if constexpr (std::is_same_v<T, std::string_view>) {
        deadline.step(value.size());
      } else if constexpr (std::is_same_v<Types, KeyTypes>) {
        deadline.step();  // A key is spelled out, hashed or looked up.
      }
      *out++ = to_id(value);
    }
  });
}

class HashIds final : public Op {
 public:
  explicit HashIds(AttrReader& attrs) {
    for (const std::int64_t count : attrs.get<Ints>("buckets")) columns_.emplace_back(count);
  }

  Types infer(const OperandTypes& in) const override {
    Types out;
    for (int i = 0; i < columns_.size(); ++i) out.push_back(ids_like(in[i], columns_[i].range()));
    return out;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (int i = 0; i < map.result_count(); ++i) map.keep_all(In(i), Out(i));
  }

  void run(Call& call) const override {
    OutputArena arena(call);
    DeadlineChecker deadline(call.context());
    for (int i = 0; i < columns_.size(); ++i) {
      const Buckets buckets = columns_[i];
      write_ids<KeyTypes>(arena, deadline, i, call[i],
                          [&](auto key) { return buckets.of(hash_key(key)); });
    }
  }

 private:
  std::vector<Buckets> columns_;
};

class VocabularyIds final : public Op {
 public:
  explicit VocabularyIds(AttrReader& attrs) {
    for (const auto [missing, start, buckets] :
         read_per_column(attrs, "missing", "oov_start", "oov_buckets")) {
      columns_.push_back({missing, start, Buckets(buckets)});
    }
  }

  Types infer(const OperandTypes& in) const override {
    Types out;
    for (int i = 0; i < columns_.size(); ++i) {
      const Column& column = columns_[i];
      const Table* table = Table::of(in[2 * i]);
      IntRange range = table != nullptr ? table->value_range() : IntRange{};
      std::int64_t last = 0;
      if (__builtin_add_overflow(column.oov_start, column.oov_buckets.range().max, &last))
        range = {};
      out.push_back(ids_like(in[2 * i + 1],
                             {std::min(range.min, column.oov_start), std::max(range.max, last)}));
    }
    return out;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (int i = 0; i < map.result_count(); ++i) map.keep_all(In(2 * i + 1), Out(i));
  }

  void run(Call& call) const override {
    OutputArena arena(call);
    DeadlineChecker deadline(call.context());
    for (int i = 0; i < columns_.size(); ++i) {
      const Column& column = columns_[i];
      const Table& table = Object::unwrap<Table>(call[2 * i]);
      const Tensor& keys = call[2 * i + 1];
      FL_CHECK(keys.dtype() == table.key_dtype() && table.key_shape().rank() == 0 &&
                   table.value_shape().rank() == 0,
               "expected table '{}' to map {} to single ids", table.name(), keys.dtype());
      const Tensor held = table.values();
      const auto values = held.data<std::int64_t>();
      const bool hashes = column.oov_buckets.range().max > 0;
      const std::span ids(arena.allocate_ints(i, keys.shape()), keys.size());
      table.find(keys, ids, deadline);
      // Reading a large table's values would cost each key another cache miss.
      const bool counts_up = table.values_count_up();
      for (std::int64_t& id : ids)
        id = id == Table::kAbsent ? column.missing : counts_up ? values[0] + id : values[id];
      visit(KeyTypes{}, keys.dtype(), [&]<typename T>() {
        const std::span<const T> given = keys.data<T>();
        for (std::size_t k = 0; k < ids.size(); ++k) {
          if (ids[k] != column.missing) continue;
          if constexpr (std::is_same_v<T, std::string_view>) deadline.step(given[k].size());
          ids[k] = column.oov_start + (hashes ? column.oov_buckets.of(hash_key(given[k])) : 0);
        }
      });
    }
  }

 private:
  struct Column {
    std::int64_t missing;
    std::int64_t oov_start;
    Buckets oov_buckets;
  };
  std::vector<Column> columns_;
};

class IdentityIds final : public Op {
 public:
  explicit IdentityIds(AttrReader& attrs) : columns_(read_per_column(attrs, "count", "fallback")) {}

  Types infer(const OperandTypes& in) const override {
    Types out;
    for (int i = 0; i < columns_.size(); ++i) {
      const auto [count, fallback] = columns_[i];
      out.push_back(
          ids_like(in[i], {std::min<std::int64_t>(0, fallback), std::max(count - 1, fallback)}));
    }
    return out;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (int i = 0; i < map.result_count(); ++i) map.keep_all(In(i), Out(i));
  }

  void run(Call& call) const override {
    OutputArena arena(call);
    DeadlineChecker deadline(call.context());
    for (int i = 0; i < columns_.size(); ++i) {
      const std::int64_t count = columns_[i][0];
      const std::int64_t fallback = columns_[i][1];
      write_ids<IndexTypes>(arena, deadline, i, call[i],
                            [&](std::int64_t id) { return id >= 0 && id < count ? id : fallback; });
    }
  }

 private:
  std::vector<std::array<std::int64_t, 2>> columns_;
};

class ExpectBounds final : public Op {
 public:
  explicit ExpectBounds(AttrReader& attrs)
      : bounds_(read_per_column(attrs, "least", "most")), guards_(attrs.get<Strings>("guard")) {
    FL_CHECK(guards_.size() == bounds_.size(), "expected {} guards, found {}", bounds_.size(),
             guards_.size());
  }

  Types infer(const OperandTypes& /*in*/) const override { return {}; }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (int i = 0; i < in.size(); ++i) {
      for (int axis = 0; axis < (in[i].shape ? in[i].rank() : 1); ++axis) map.label(In(i), axis);
    }
  }

  void run(Call& call) const override {
    for (int i = 0; i < bounds_.size(); ++i) {
      const IntRange bounds{bounds_[i][0], bounds_[i][1]};
      visit(IndexTypes{}, call[i].dtype(), [&]<typename T>() {
        for (const T value : call[i].data<T>()) {
          FL_CHECK(value >= bounds.min, "assertion '{}' failed: expected at least {}, found {}",
                   guards_[i], bounds.min, value);
          FL_CHECK(value <= bounds.max, "assertion '{}' failed: expected at most {}, found {}",
                   guards_[i], bounds.max, value);
        }
      });
    }
  }

 private:
  std::vector<std::array<std::int64_t, 2>> bounds_;
  Strings guards_;
};

const OpFamily kColumnIdsFamily{
    "features",
    {define<ExpectBounds>("ExpectBounds"_op, {.operands = {"values", variadic("other_columns")},
                                              .purity = Purity::kEffect,
                                              .internal = true}),
     define<HashIds>(
         "HashIds"_op,
         {.operands = {"values", variadic("other_columns")}, .internal = true, .fused = true}),
     define<VocabularyIds>("VocabularyIds"_op,
                           {.operands = {"table", "keys", variadic("other_columns")},
                            .internal = true,
                            .fused = true}),
     define<IdentityIds>(
         "IdentityIds"_op,
         {.operands = {"values", variadic("other_columns")}, .internal = true, .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
