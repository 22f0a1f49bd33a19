#include <algorithm>
#include <cstring>

#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/strings/numbers.h"
#include "ops/strings/text.h"
#include "ops/tables/table.h"

namespace fuseline::ops {
namespace {

const Table& filled_table(const Tensor& handle) {
  const Table& table = Object::unwrap<Table>(handle);
  table.expect_filled();
  return table;
}

// A table that a call has made may be freed before the call ends, and its text with it.
Tensor outliving(const Table& table, Context& context, Tensor entries) {
  if (table.is_sealed() || entries.dtype() != DType::kString) return entries;
  return stored_strings(context, entries);
}

class FillTable final : public Op {
 public:
  using Method = void (Table::*)(const Tensor& keys, const Tensor& values);
  explicit FillTable(Method fill) : fill_(fill) {}

  Types infer(const OperandTypes& /*in*/) const override { return {}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override { (Object::unwrap<Table>(call[0]).*fill_)(call[1], call[2]); }

 private:
  Method fill_;
};

class InitializeFromTextFile final : public Op {
 public:
  explicit InitializeFromTextFile(AttrReader& attrs)
      : key_index_(attrs.get<std::int64_t>("key_index")),
        value_index_(attrs.get<std::int64_t>("value_index")),
        vocab_size_(attrs.get<std::int64_t>("vocab_size", -1)),
        offset_(attrs.get<std::int64_t>("offset", 0)),
        delimiter_(attrs.get<std::string>("delimiter", "\t")) {
    FL_CHECK(delimiter_.size() == 1, "expected a delimiter of one byte, found '{}'", delimiter_);
    FL_CHECK(key_index_ >= kWholeLine && value_index_ >= kWholeLine,
             "expected column indices of at least -2, found {} and {}", key_index_, value_index_);
  }

  Types infer(const OperandTypes& /*in*/) const override { return {}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    auto& table = Object::unwrap<Table>(call[0]);
    if (table.is_filled()) return;
    const auto path = call[1].item<std::string_view>();
    const std::string contents = table.read_asset(path);
    try {
      const std::vector<std::string_view> lines = vocabulary_lines(contents);
      table.initialize(column(lines, key_index_, table.key_dtype()),
                       column(lines, value_index_, table.value_dtype()));
    } catch (const Error& error) {
      rethrow_at(error, path);
    }
  }

 private:
  static constexpr std::int64_t kWholeLine = -2;
  static constexpr std::int64_t kLineNumber = -1;

  std::vector<std::string_view> vocabulary_lines(std::string_view contents) const {
    std::vector<std::string_view> lines;
    while (!contents.empty() && contents != "\r" && lines.size() != vocab_size_) {
      lines.push_back(take_until(contents, '\n'));
      if (lines.back().ends_with('\r')) lines.back().remove_suffix(1);
      FL_CHECK(!lines.back().empty(), "line {} is empty", lines.size());
    }
    FL_CHECK(vocab_size_ < 0 || lines.size() == vocab_size_, "expected {} lines, found {}",
             vocab_size_, lines.size());
    FL_CHECK(!lines.empty(), "expected a vocabulary, found an empty file");
    return lines;
  }

  std::string_view field(std::string_view line, std::int64_t index) const {
    if (index == kWholeLine) return line;
    const std::int64_t fields = std::count(line.begin(), line.end(), delimiter_[0]) + 1;
    FL_CHECK(index < fields, "expected at least {} columns, found {}", index + 1, fields);
    for (; index > 0; --index) take_until(line, delimiter_[0]);
    return take_until(line, delimiter_[0]);
  }

  Tensor column(const std::vector<std::string_view>& lines, std::int64_t index, DType dtype) const {
    Tensor result = Tensor::uninitialized(dtype, {static_cast<std::int64_t>(lines.size())});
    for (std::int64_t i = 0; i < result.size(); ++i) {
      try {
        if (index == kLineNumber) {
          result.mutable_data<std::int64_t>()[i] = i + offset_;
        } else {
          parse_element(field(lines[i], index), result, i);
          // TensorFlow adds it to no other dtype.
          if (dtype == DType::kInt32) result.mutable_data<std::int32_t>()[i] += offset_;
        }
      } catch (const Error& error) {
        rethrow_at(error, fmt::format("line {}", i + 1));
      }
    }
    return result;
  }

  std::int64_t key_index_;
  std::int64_t value_index_;
  std::int64_t vocab_size_;
  std::int64_t offset_;
  std::string delimiter_;
};

// (table, keys, default). The default is one value, or one for each key.
class Find final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    const Table* table = Table::of(in[0]);
    Type result(in[2].dtype);
    if (table == nullptr) return {result};
    if (const int rank = in[1].rank() - table->key_shape().rank(); in[1].shape && rank >= 0) {
      result.shape = dims_between(in[1], 0, rank);
      result.shape->insert(result.shape->end(), table->value_shape().begin(),
                           table->value_shape().end());
    }
    const IntRange held = table->value_range();
    result.range = {std::min(held.min, in[2].range.min), std::max(held.max, in[2].range.max)};
    return {result};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const Table* table = Table::of(in[0]);
    if (table == nullptr || !in[2].shape) return;
    const bool has_one_default = in[2].rank() == table->value_shape().rank();
    if (has_one_default && table->key_shape().rank() == 0) return map.keep_all(In(1), Out());
    const int rank = in[1].rank() - table->key_shape().rank();
    map.keep_leading(In(1), Out(), rank);
    if (!has_one_default) map.keep_leading(In(2), Out(), rank);
  }

  void run(Call& call) const override {
    const Table& table = filled_table(call[0]);
    const Tensor& keys = call[1];
    const Tensor& fallback = call[2];
    Shape shape = table.entry_axes(keys);
    expect_dtype(fallback, table.value_dtype(), "default_value");

    const std::int64_t count = shape.element_count();
    shape.append(table.value_shape());
    const bool default_per_key = fallback.shape() == shape;
    if (!default_per_key) expect_shape(fallback, table.value_shape(), "default_value");

    const std::int64_t width = table.value_shape().element_count();
    Tensor& result = call.allocate(0, table.value_dtype(), std::move(shape));
    if (width == 0) return;
    DeadlineChecker deadline(call.context());
    Tensor scratch = call.context().allocate(DType::kInt64, {count});
    const std::span<std::int64_t> entries = scratch.mutable_data<std::int64_t>();
    table.find(keys, entries, deadline);

    // The strings of a table in a file have no views to copy.
    const bool is_text = table.value_dtype() == DType::kString;
    const Tensor values = is_text ? Tensor() : table.values();
    const std::size_t bytes = width * size_of(table.value_dtype());
    for (std::int64_t i = 0; i < count; ++i) {
      std::byte* out = result.mutable_bytes() + i * bytes;
      if (entries[i] == Table::kAbsent) {
        std::memcpy(out, fallback.bytes() + (default_per_key ? i * bytes : 0), bytes);
      } else if (is_text) {
        for (std::int64_t k = 0; k < width; ++k)
          reinterpret_cast<std::string_view*>(out)[k] = table.text_value(entries[i] * width + k);
      } else {
        std::memcpy(out, values.bytes() + entries[i] * bytes, bytes);
      }
    }
    call.output() = outliving(table, call.context(), std::move(call.output()));
  }
};

class Size final : public Op {
 public:
  Types infer(const OperandTypes& /*in*/) const override {
    Type size = Type::scalar(DType::kInt64);
    size.range.min = 0;
    return {size};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    call.output() = Tensor::scalar(Object::unwrap<Table>(call[0]).size());
  }
};

class Export final : public Op {
 public:
  explicit Export(AttrReader& attrs)
      : keys_(attrs.get<DType>("Tkeys")), values_(attrs.get<DType>("Tvalues")) {}

  Types infer(const OperandTypes& in) const override {
    const Table* table = Table::of(in[0]);
    if (table == nullptr) return {Type(keys_), Type(values_)};
    return {Type::of_rank(keys_, 1 + table->key_shape().rank()), Type(values_)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Table& table = filled_table(call[0]);
    call.output(0) = outliving(table, call.context(), table.keys());
    call.output(1) = outliving(table, call.context(), table.values());
    expect_dtype(call.output(0), keys_, "the table's keys");
    expect_dtype(call.output(1), values_, "the table's values");
  }

 private:
  DType keys_;
  DType values_;
};

constexpr OpTraits filling(const OperandSpecs& operands, std::string_view alias) {
  return {.operands = operands, .aliases = {alias}, .purity = Purity::kEffect};
}

const OpFamily kTableFamily{
    "tables",
    {define<FillTable, &Table::initialize>(
         "InitializeTableV2"_op, filling({"table_handle", "keys", "values"}, "InitializeTable")),
     define<FillTable, &Table::import>(
         "LookupTableImportV2"_op,
         filling({"table_handle", "keys", "values"}, "LookupTableImport")),
     define<FillTable, &Table::insert>(
         "LookupTableInsertV2"_op,
         filling({"table_handle", "keys", "values"}, "LookupTableInsert")),
     define<InitializeFromTextFile>(
         "InitializeTableFromTextFileV2"_op,
         filling({"table_handle", "filename"}, "InitializeTableFromTextFile")),
     define<Find>("LookupTableFindV2"_op, {.operands = {"table_handle", "keys", "default_value"},
                                           .aliases = {"LookupTableFind"}}),
     define<Size>("LookupTableSizeV2"_op,
                  {.operands = {"table_handle"}, .aliases = {"LookupTableSize"}}),
     define<Export>("LookupTableExportV2"_op,
                    {.operands = {"table_handle"}, .aliases = {"LookupTableExport"}})}};

}  // namespace
}  // namespace fuseline::ops
