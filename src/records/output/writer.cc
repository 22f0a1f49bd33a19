#include "records/output/writer.h"

#include <algorithm>

#include "core/check.h"
#include "records/inputs.h"
#include "records/json_tensor_writer.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

class JsonRowWriter final : public RowWriter {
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

  void write(std::string_view encoded) override {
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

std::optional<std::int64_t> shared_row_count(const Model& model, const TensorMap& tensors) {
  // The parts of a sparse or ragged tensor may agree in size by chance, but have no rows.
  if (!model.signature().composite_outputs.empty()) return std::nullopt;
  std::optional<std::int64_t> rows;
  for (const auto& [key, tensor] : tensors) {
    if (tensor.rank() == 0 || tensor.dim(0) != rows.value_or(tensor.dim(0))) return std::nullopt;
    rows = tensor.dim(0);
  }
  return rows;
}

}  // namespace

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
    case Format::kTfRecord: break;
  }
  fail(ErrorCode::kUnimplemented, "TFRecord files are read, but not written");
}

void write_answer(JsonWriter& json, const Answer& answer) {
  const std::int64_t size = Shape(answer.shape()).element_count();
  write_part(json, *answer.tensor, answer.first_axis, size == 0 ? 0 : answer.offset / size);
}

void write_tensors(const Model& model, const TensorMap& outputs, Destination& destination) {
  if (destination.format == Format::kJson) return destination.sink(json_object(outputs));
  OutputColumns columns;
  for (const auto& [key, tensor] : outputs)
    columns.outputs.push_back(input_named(model.outputs(), key));
  const bool is_whole = destination.format == Format::kNpz;
  const auto writer = is_whole ? npz_writer(columns, /*has_rows=*/false, destination.sink)
                               : writer_for(columns, destination);
  const std::optional<std::int64_t> rows =
      is_whole ? std::nullopt : shared_row_count(model, outputs);
  std::string encoded;
  std::vector<Answer> answers;
  for (std::int64_t row = 0; row < rows.value_or(1); ++row) {
    answers.clear();
    for (const auto& [key, tensor] : outputs)
      answers.push_back({&tensor, rows ? 1 : 0, rows ? row * (tensor.size() / *rows) : 0});
    writer->encode({.answers = answers}, encoded);
  }
  writer->write(encoded);
  writer->finish();
}

}  // namespace fuseline::records
