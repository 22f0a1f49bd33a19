#include "records/arrow/cell_reader.h"
#include "records/files/row_source.h"
#include "records/spool.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

// One file, a batch at a time.
class ParquetRows {
 public:
  explicit ParquetRows(Opening& opening) : options_(opening.options) {
    reader_ = ParquetLibrary::get().reader(seekable(opening.file.input), opening.file.name);
    row_count_ = reader_->row_count();
    const std::vector<std::string> names = reader_->columns();
    schema_ = std::make_shared<const Schema>(Schema::of(opening.model, names));
    const ColumnMatch match = schema_->match(names, options_.keep);
    if (!match.note.empty()) opening.note(match.note);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (match.fields[i] == Schema::kNone) continue;
      selection_.inputs.push_back(names[i]);
      fields_.push_back(match.fields[i]);
    }
    select_kept(names);
    reader_->select(selection_);
    batch_ = read_batch(1);
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      try {
        cell_readers_.emplace_back(*batch_->columns.inputs.type->children[i]);
      } catch (const Error& error) {
        rethrow_at(error, "column " + excerpt(selection_.inputs[i]));
      }
    }
  }

  const std::shared_ptr<const Schema>& schema() const { return schema_; }
  std::int64_t row_count() const { return row_count_; }

  std::shared_ptr<const RowBatch> batch_at(std::int64_t line) {
    if (line == batch_->end_line && line <= row_count_) batch_ = read_batch(line);
    return batch_;
  }

  void parse(const Record& record, const CellReader::IsMissing& is_missing, Rows& rows,
             std::span<KeptCell> kept) const {
    const ParquetBatch& batch = record.batch->columns;
    const ArrowArray& inputs = *batch.inputs.data;
    const std::int64_t row = record.line - record.batch->first_line;
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      try {
        cell_readers_[i].read_cell(*inputs.children[i], inputs.offset + row, is_missing,
                                   rows.column(fields_[i]));
      } catch (const Error& error) {
        rethrow_at(error, "column " + excerpt(selection_.inputs[i]));
      }
    }
    rows.resize(rows.size() + 1);
    for (std::size_t i = 0; i < text_places_.size(); ++i)
      kept[text_places_[i]] = batch.text[i][row];
  }

 private:
  // Parquet's index is at its end, so what comes from a pipe must wait in a file.
  int seekable(Input& input) {
    if (starts_as_parquet(input.descriptor())) return input.descriptor();
    spool_.emplace();
    while (!input.peek(1).empty()) {
      spool_->write(input.peek(0));
      input.skip(input.peek(0).size());
    }
    spool_->seek(0);
    return spool_->descriptor();
  }

  void select_kept(std::span<const std::string> names) {
    const std::vector<std::size_t> places = kept_columns(options_, names);
    const std::optional<std::string>& stream = options_.stream_column;
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (options_.keeps_types) selection_.kept.push_back(names[places[i]]);
      if (!options_.keeps_types || (stream && find_name(options_.keep, *stream) == i)) {
        selection_.text.push_back(names[places[i]]);
        text_places_.push_back(i);
      }
    }
  }

  std::shared_ptr<const RowBatch> read_batch(std::int64_t line) const {
    ParquetBatch columns = reader_->next();
    const std::int64_t end = line + columns.inputs.data->length;
    const double share = static_cast<double>(end) / static_cast<double>(row_count_ + 1);
    return std::make_shared<const RowBatch>(RowBatch{std::move(columns), line, end, share});
  }

  const ReadOptions& options_;
  std::optional<Spool> spool_;
  std::unique_ptr<ParquetReader> reader_;
  std::int64_t row_count_;
  std::shared_ptr<const Schema> schema_;
  ParquetSelection selection_;
  // For each of the selection's inputs.
  std::vector<int> fields_;
  std::vector<CellReader> cell_readers_;
  std::vector<std::size_t> text_places_;  // For each column of text, its place among the kept.
  std::shared_ptr<const RowBatch> batch_;
};

}  // namespace

RowSource open_parquet(Opening& opening) {
  const auto file = std::make_shared<ParquetRows>(opening);
  std::int64_t& line = opening.file.line;
  const Splitter next = [&line, count = file->row_count()] {
    return line <= count ? std::optional(Record{"", line++}) : std::nullopt;
  };
  const auto make_parser = [file](Clues& clues) -> RowParser {
    const CellReader::IsMissing is_missing = [&clues](std::string_view text, const Field& field) {
      return clues.is_missing(text, field.dtype);
    };
    return [file, is_missing](const Record& record, Rows& rows, std::span<KeptCell> kept) {
      file->parse(record, is_missing, rows, kept);
    };
  };
  return {file->schema(), next, make_parser, [file, &line] { return file->batch_at(line); }};
}

}  // namespace fuseline::records
