#include <ranges>

#include "records/arrow/answer_table.h"
#include "records/output/writer.h"

namespace fuseline::records {
namespace {

std::int64_t bytes_of(const AnsweredRows& rows) {
  std::int64_t bytes = 0;
  for (const Answer& answer : rows.answers) {
    const auto all = static_cast<std::int64_t>(answer.value->values.byte_size());
    bytes += answer.row ? all / answer.value->rows() : all;
  }
  return bytes;
}

class ParquetWriter final : public RowWriter {
 public:
  ParquetWriter(const OutputColumns& columns, Sink sink)
      : columns_(columns),
        sink_(std::move(sink)),
        encoder_(ParquetLibrary::get().encoder(columns.kept)) {}

  void prepare(OutputRows& rows) const override {
    const std::size_t width = columns_.kept.size();
    if (width == 0 || !rows.slices.empty() || rows.answered.count == 0) return;
    JsonWriter json(rows.encoded);
    json.array(std::views::iota(std::size_t{0}, width), [&](std::size_t column) {
      json.array(std::views::iota(std::int64_t{0}, rows.answered.count),
                 [&](std::int64_t row) { write_kept(json, rows.kept[row * width + column]); });
    });
  }

  void write(OutputRows& rows) override {
    // The first rows that are encoded settle how deep each output's lists go, so they are many.
    constexpr std::int64_t kEnoughRows = 8192;
    constexpr std::int64_t kEnoughBytes = 1 << 23;
    constexpr std::size_t kEnoughRuns = 64;  // Each may hold on to a batch of the input.
    waiting_rows_ += rows.answered.count;
    waiting_bytes_ += bytes_of(rows.answered) + std::ssize(rows.encoded);
    kept_.insert(kept_.end(), rows.slices.begin(), rows.slices.end());
    if (!rows.encoded.empty()) kept_.emplace_back(std::move(rows.encoded));
    runs_.push_back(std::move(rows.answered));
    if (waiting_rows_ >= kEnoughRows || waiting_bytes_ >= kEnoughBytes ||
        runs_.size() >= kEnoughRuns)
      encode_waiting();
  }

  void finish() override {
    encode_waiting();
    sink_(encoder_->finish());
  }

 private:
  void encode_waiting() {
    sink_(encoder_->add(kept_, answer_table(columns_.outputs, runs_, depths_)));
    kept_.clear();
    runs_.clear();
    waiting_rows_ = waiting_bytes_ = 0;
  }

  OutputColumns columns_;
  Sink sink_;
  std::unique_ptr<ParquetEncoder> encoder_;
  ListDepths depths_;
  std::vector<KeptRun> kept_;
  std::vector<AnsweredRows> runs_;
  std::int64_t waiting_rows_ = 0;
  std::int64_t waiting_bytes_ = 0;
};

}  // namespace

std::unique_ptr<RowWriter> parquet_writer(const OutputColumns& columns, Sink sink) {
  return std::make_unique<ParquetWriter>(columns, std::move(sink));
}

}  // namespace fuseline::records
