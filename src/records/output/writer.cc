#include "records/output/writer.h"

#include <algorithm>
#include <ranges>

#include "core/check.h"
#include "core/tensor_values.h"
#include "fuseline/session.h"
#include "records/empty_shapes.h"
#include "records/json_tensor_writer.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

class JsonRowWriter final : public RowByRowWriter {
 public:
  JsonRowWriter(const OutputColumns& columns, bool as_array, Sink sink)
      : as_array_(as_array), sink_(std::move(sink)) {
    for (const std::string& name : columns.kept) keys_.emplace_back(name);
    for (const TensorSpec& output : columns.outputs) keys_.emplace_back(output.key);
  }

  void encode(const OutputRow& row, std::string& out) const override {
    if (as_array_) out += ",\n";
    JsonWriter json(out);
    json.object([&] {
      auto key = keys_.begin();
      for (const KeptCell& cell : row.kept) write_kept(json.key(*key++), cell);
      for (const Answer& answer : row.answers) write_answer(json.key(*key++), answer);
    });
    if (!as_array_) out += '\n';
  }

  void write_encoded(std::string_view encoded) override {
    if (as_array_ && !has_rows_ && !encoded.empty()) {
      sink_("[");
      encoded.remove_prefix(1);
      has_rows_ = true;
    }
    sink_(encoded);
  }

  void finish() override {
    if (as_array_) sink_(has_rows_ ? "\n]\n" : "[]\n");
  }

 private:
  bool as_array_;
  Sink sink_;
  std::vector<JsonWriter::Key> keys_;
  bool has_rows_ = false;
};

// The rows of a sparse or ragged input are not the first size of any of its parts.
std::optional<std::int64_t> rows_of_input(const Signature& signature, const std::string& key,
                                          const Tensor& tensor) {
  if (tensor.rank() == 0) return std::nullopt;
  for (const CompositeSpec& composite : signature.composite_inputs) {
    if (std::ranges::count(composite.parts, key) == 0) continue;
    const bool is_ragged = composite.kind == CompositeSpec::Kind::kRagged;
    if (key != composite.parts[is_ragged ? 1 : 2] || tensor.size() == 0) return std::nullopt;
    return is_ragged ? tensor.size() - 1 : to_ints(tensor)[0];
  }
  return tensor.dim(0);
}

std::optional<std::int64_t> shared_row_count(const Signature& signature, const TensorMap& inputs,
                                             std::span<const RowOutput> outputs,
                                             std::span<const OutputValue> values) {
  if (!std::ranges::all_of(outputs, &RowOutput::may_have_rows)) return std::nullopt;
  for (const auto& [key, tensor] : inputs) {
    const std::optional<std::int64_t> rows = rows_of_input(signature, key, tensor);
    const auto has_them = [&](const OutputValue& value) {
      return value.rank() > 0 && value.rows() == rows;
    };
    if (std::ranges::all_of(values, has_them)) return rows;
  }
  return std::nullopt;
}

}  // namespace

void RowByRowWriter::prepare(OutputRows& rows) const {
  const std::int64_t count = rows.answered.count;
  for (std::int64_t row = 0; row < count; ++row) {
    const std::size_t width = rows.kept.size() / count;
    encode({std::span(rows.kept).subspan(row * width, width), rows.answered[row]}, rows.encoded);
  }
}

std::unique_ptr<RowWriter> writer_for(const OutputColumns& columns, Destination& destination) {
  for (const TensorSpec& output : columns.outputs) {
    FL_CHECK(std::ranges::count(columns.kept, output.key) == 0,
             "the column {} cannot be kept, as an output has that name", excerpt(output.key));
  }
  switch (destination.format) {
    case Format::kCsv:
    case Format::kTsv: return csv_writer(columns, destination);
    case Format::kJsonLines:
    case Format::kJson:
      return std::make_unique<JsonRowWriter>(columns, destination.format == Format::kJson,
                                             destination.sink);
    case Format::kNpz: return npz_writer(columns, /*has_rows=*/true, destination.sink);
    case Format::kParquet: return parquet_writer(columns, destination.sink);
    case Format::kTfRecord: break;
  }
  fail(ErrorCode::kUnimplemented, "TFRecord files are read, but not written");
}

void write_answer(JsonWriter& json, const Answer& answer) {
  const OutputValue& value = *answer.value;
  if (answer.row) return value.write_row(json, *answer.row);
  if (!answer.is_ragged()) return write_tensor(json, value.values);
  json.array(std::views::iota(std::int64_t{0}, value.rows()),
             [&](std::int64_t row) { value.write_row(json, row); });
}

void score_tensors(const Model& model, const TensorMap& inputs, const RunOptions& options,
                   Destination& destination) {
  const TensorMap outputs = model.session().run(inputs, options);
  if (destination.format == Format::kJson) return destination.sink(json_object(outputs));
  const bool is_whole = destination.format == Format::kNpz;
  const OutputColumns columns{
      {}, row_outputs(is_whole ? Signature() : model.signature(), model.outputs())};
  std::vector<OutputValue> values;
  values.reserve(columns.outputs.size());
  for (const RowOutput& output : columns.outputs) values.emplace_back(output, outputs);
  const auto writer = is_whole ? npz_writer(columns, /*has_rows=*/false, destination.sink)
                               : writer_for(columns, destination);
  const std::optional<std::int64_t> rows =
      is_whole ? std::nullopt
               : shared_row_count(model.signature(), inputs, columns.outputs, values);
  if (rows) {
    for (const OutputValue& value : values) expect_finite_text(value.values);
  }
  OutputRows all{{.count = rows.value_or(1)}};
  for (std::int64_t row = 0; row < all.answered.count; ++row) {
    for (const OutputValue& value : values)
      all.answered.answers.push_back({&value, rows ? std::optional(row) : std::nullopt});
  }
  writer->prepare(all);
  writer->write(all);
  writer->finish();
}

}  // namespace fuseline::records
