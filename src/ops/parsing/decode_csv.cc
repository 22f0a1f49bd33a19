#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/registry.h"
#include "ops/strings/numbers.h"
#include "ops/strings/text.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

// (records, a default for each column...) -> a tensor for each column. An empty default means that
// the column is required.
class DecodeCsv final : public Op {
 public:
  explicit DecodeCsv(AttrReader& attrs)
      : delimiter_(attrs.get<std::string>("field_delim", ",")),
        has_quotes_(attrs.get<bool>("use_quote_delim", true)),
        missing_(attrs.get<std::string>("na_value", "")),
        selected_(attrs.get<Ints>("select_cols", {})) {
    FL_CHECK(delimiter_.size() == 1, "expected a field_delim of one byte, found {}",
             quoted(delimiter_));
  }

  Types infer(const OperandTypes& in) const override {
    Types columns;
    for (int i = 1; i < in.size(); ++i) {
      expect_supported(JoinTypes<ParsedTypes, TypeList<std::string_view>>{}, in[i].dtype);
      columns.emplace_back(in[i].dtype, in[0].shape);
    }
    return columns;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (int i = 0; i < map.result_count(); ++i) map.keep_all(In(0), Out(i));
  }

  void run(Call& call) const override {
    const auto records = strings_of(call[0], "records");
    for (int column = 0; column < call.output_count(); ++column) {
      const Tensor& fallback = call[column + 1];
      FL_CHECK(fallback.size() <= 1, "expected at most one default for column {}, found {}", column,
               fallback.size());
      call.allocate(column, fallback.dtype(), call[0].shape());
    }
    DeadlineChecker deadline(call.context());
    for (std::size_t row = 0; row < records.size(); ++row) {
      deadline.step(records[row].size());
      try {
        store_row(fields_of(records[row], call.context()), row, call);
      } catch (const Error& error) {
        rethrow_at(error, fmt::format("record {}", row));
      }
    }
  }

 private:
  using Fields = BudgetedVector<std::string_view>;

  void store_row(const Fields& fields, std::int64_t row, Call& call) const {
    FL_CHECK(fields.size() == call.output_count(), "expected {} fields, found {}",
             call.output_count(), fields.size());
    for (int column = 0; column < call.output_count(); ++column) {
      Tensor& out = call.output(column);
      if (!fields[column].empty() && fields[column] != missing_) {
        parse_element(fields[column], out, row);
        continue;
      }
      const Tensor& fallback = call[column + 1];
      FL_CHECK(fallback.size() == 1, "field {} is required, and is missing", column);
      std::copy_n(fallback.bytes(), fallback.byte_size(),
                  out.mutable_bytes() + row * fallback.byte_size());
    }
  }

  Fields fields_of(std::string_view record, Context& context) const {
    Fields fields;
    const bool ends_with_empty_field = record.ends_with(delimiter_);
    std::int64_t position = 0;
    const auto keep = [&](std::string_view field) {
      const bool is_wanted = selected_.empty() || selected_[fields.size()] == position;
      if (is_wanted) fields.push_back(field);
      ++position;
    };
    const auto wants_more = [&] { return selected_.empty() || fields.size() < selected_.size(); };
    DeadlineChecker deadline(context);
    while (!record.empty() && wants_more()) {
      deadline.step();
      if (record.front() == '\n' || record.front() == '\r') {
        record.remove_prefix(1);
      } else {
        keep(has_quotes_ && record.front() == '"' ? take_quoted(record, context)
                                                  : take_bare(record));
      }
    }
    if (ends_with_empty_field && wants_more()) keep({});
    return fields;
  }

  std::string_view take_bare(std::string_view& record) const {
    const std::string_view field = take_until(record, delimiter_[0]);
    FL_CHECK(field.find_first_of(has_quotes_ ? "\r\n\"" : "\r\n") == std::string_view::npos,
             "the field {} holds a quote or a line break, so it must be in quotes", quoted(field));
    return field;
  }

  std::string_view take_quoted(std::string_view& record, Context& context) const {
    std::string field;
    for (DeadlineChecker deadline(context);; deadline.step()) {
      record.remove_prefix(1);
      FL_CHECK(record.find('"') != std::string_view::npos, "a quoted field has no closing quote");
      field += take_until(record, '"');
      if (!record.starts_with('"')) break;
      field += '"';
    }
    FL_CHECK(take_until(record, delimiter_[0]).empty(), "a quote inside a field must be doubled");
    return context.store_text(field);
  }

  std::string delimiter_;
  bool has_quotes_;
  std::string missing_;
  Ints selected_;
};

const OpFamily kDecodeCsvFamily{
    "parsing",
    {define<DecodeCsv>("DecodeCSV"_op, {.operands = {"records", variadic("record_defaults")}})}};

}  // namespace
}  // namespace fuseline::ops
