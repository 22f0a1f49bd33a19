#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "base/utf8.h"
#include "records/json_tensor_writer.h"
#include "records/output/writer.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

bool starts_formula(std::string_view text) {
  constexpr std::string_view kStarts[] = {"=",      "+",      "-",      "@",
                                          "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
  const std::string_view bare = trimmed(text);
  return std::ranges::any_of(kStarts,
                             [&](std::string_view start) { return bare.starts_with(start); });
}

// With either decimal mark, as a kept cell may have. Such text can name no cell and no function.
bool is_signed_number(std::string_view text) {
  static const RE2 kNumber(R"([-+][\d.,]*\d[.,]?([eE][-+]?\d+)?%?)");
  return RE2::FullMatch({text.data(), text.size()}, kNumber);
}

// A spreadsheet takes a cell that starts with a quote as text.
bool needs_guard(std::string_view text) {
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  return starts_formula(text) && !is_signed_number(trimmed(text));
}

// Whether each row has one value, by the declared shape, so that all rows are written alike.
bool has_one_value(const TensorSpec& output) {
  return output.shape && !output.shape->empty() &&
         std::all_of(output.shape->begin() + 1, output.shape->end(),
                     [](std::int64_t size) { return size == 1; });
}

class CsvWriter final : public RowByRowWriter {
 public:
  CsvWriter(const OutputColumns& columns, Destination& destination)
      : delimiter_(destination.format == Format::kTsv ? '\t' : ','), destination_(destination) {
    for (const std::string& name : columns.kept) append_text(header_, name);
    for (const TensorSpec& output : columns.outputs) {
      append_text(header_, output.key);
      has_one_value_.push_back(has_one_value(output));
    }
    end_row(header_, 0);
  }

  void encode(const OutputRow& row, std::string& out) const override {
    const std::size_t start = out.size();
    for (const KeptCell& cell : row.kept)
      append_text(out, cell.is_missing() ? "" : std::string_view(cell.text));
    std::string cell;
    for (std::size_t i = 0; i < row.answers.size(); ++i) {
      const Answer& answer = row.answers[i];
      const Tensor& tensor = answer.value->values;
      const bool is_value =
          answer.rank() == 0 || (has_one_value_[i] && answer.row && !answer.is_ragged());
      cell.clear();
      JsonWriter in_cell(cell);
      if (!is_value) {
        write_answer(in_cell, answer);
        append_cell(out, cell);
      } else if (tensor.dtype() != DType::kString) {
        JsonWriter unquoted(out);
        write_part(unquoted, tensor, tensor.rank(), answer.offset());
        out += delimiter_;
      } else if (const std::string_view text = tensor.data<std::string_view>()[answer.offset()];
                 is_utf8(text)) {
        append_text(out, text);
      } else {
        write_part(in_cell, tensor, tensor.rank(), answer.offset());
        append_cell(out, cell);
      }
    }
    end_row(out, start);
  }

  void write_encoded(std::string_view encoded) override {
    if (!header_.empty()) destination_.sink(std::exchange(header_, {}));
    destination_.sink(encoded);
  }

  void finish() override { write_encoded(""); }

 private:
  void append_text(std::string& out, std::string_view text) const {
    if (!destination_.guards_formulas || !needs_guard(text)) return append_cell(out, text);
    ++destination_.guarded_cells;
    append_cell(out, "'" + std::string(text));
  }

  // Any delimiter that a spreadsheet might be set to calls for quotes.
  void append_cell(std::string& out, std::string_view text) const {
    if (std::ranges::none_of(text, [](char c) {
          return c == ',' || c == '"' || c == ';' || c == '\t' || c == '\n' || c == '\r';
        })) {
      out += text;
    } else {
      out += '"';
      for (const char c : text) {
        if (c == '"') out += c;
        out += c;
      }
      out += '"';
    }
    out += delimiter_;
  }

  // A row of one empty cell must not be a blank line.
  static void end_row(std::string& out, std::size_t start) {
    if (out.size() > start) out.pop_back();
    out += out.size() == start ? "\"\"\n" : "\n";
  }

  char delimiter_;
  Destination& destination_;
  std::string header_;
  std::vector<bool> has_one_value_;
};

}  // namespace

std::unique_ptr<RowWriter> csv_writer(const OutputColumns& columns, Destination& destination) {
  return std::make_unique<CsvWriter>(columns, destination);
}

}  // namespace fuseline::records
