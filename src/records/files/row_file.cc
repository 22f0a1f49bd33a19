#include "records/files/row_file.h"

#include <algorithm>

#include "records/rows/names.h"

namespace fuseline::records {
namespace {

RowsOrTensors contents_of(Opening& opening) {
  switch (opening.file.format) {
    case Format::kCsv:
    case Format::kTsv: return open_csv(opening);
    case Format::kJsonLines:
    case Format::kJson: return open_json(opening);
    case Format::kTfRecord: return open_tfrecord(opening);
    case Format::kParquet: return open_parquet(opening);
    case Format::kNpz: break;
  }
  return open_npz(opening);
}

// Says whether the file may have more.
bool fill(Chunk& chunk, const Shard& shard, std::int64_t most_rows) {
  constexpr std::size_t kMostBytes = 1 << 20;
  const InputFile& file = shard.opening.file;
  const auto& source = std::get<RowSource>(shard.contents);
  try {
    if (source.batch_ahead) {
      chunk.batch = source.batch_ahead();
      if (file.line == chunk.batch->end_line) return false;
      most_rows = std::min(most_rows, chunk.batch->end_line - file.line);
    }
    while (std::ssize(chunk.lines) < most_rows && chunk.bytes.size() < kMostBytes) {
      const std::optional<Record> record = source.next();
      if (!record) return false;
      chunk.ends.push_back(chunk.bytes.append(record->bytes).size());
      chunk.lines.push_back(record->line);
    }
    return true;
  } catch (const LineError& error) {
    chunk.fault = std::make_exception_ptr(placed(error, file.name, error.line));
  } catch (const Error& error) {
    chunk.fault = std::make_exception_ptr(placed(error, file.name, file.line));
  }
  return false;
}

}  // namespace

Error placed(const Error& error, std::string_view file, std::int64_t line) {
  return {error.code(), fmt::format("{}:{}: {}", file, line, error.what())};
}

RowFile::RowFile(Model model, ReadOptions options, InputFile first)
    : model_(std::move(model)), options_(std::move(options)), asked_to_keep_(options_.keep.size()) {
  if (const auto& column = options_.stream_column; column && !find_name(options_.keep, *column)) {
    options_.keep.push_back(*column);
  }
  open(std::move(first));
}

void RowFile::open(InputFile file) {
  const std::string name = file.name;
  const auto note = [this, name](const std::string& text) {
    if (options_.on_note && notes_.insert(text).second) options_.on_note(name + ": " + text);
  };
  shard_ = std::make_shared<Shard>(Shard{{model_, options_, std::move(file), note}});
  try {
    shard_->contents = contents_of(shard_->opening);
  } catch (const LineError& error) {
    throw placed(error, name, error.line);
  } catch (const Error& error) {
    rethrow_at(error, name);
  }
  has_ended_ = false;
}

std::optional<Chunk> RowFile::read(std::int64_t most_rows) {
  const std::vector<std::string>& paths = options_.paths;
  if (has_ended_ && files_opened_ == paths.size()) return std::nullopt;
  if (has_ended_) open(InputFile::open(paths[files_opened_++], options_));
  Chunk chunk{shard_};
  has_ended_ = !fill(chunk, *shard_, most_rows);
  const std::optional<double> share =
      chunk.batch ? chunk.batch->share_read : shard_->opening.file.input.share_read();
  if (share) chunk.share_read = (files_opened_ - 1 + *share) / paths.size();
  return chunk;
}

ParsedRows RowFile::parse(const Chunk& chunk) const {
  const auto& source = std::get<RowSource>(chunk.shard->contents);
  const std::size_t kept_each = options_.keep.size();
  ParsedRows parsed{Rows(*source.schema), {&options_, chunk.shard->opening.file.name}, chunk.fault};
  const RowParser parse_row = source.make_parser(parsed.clues);
  for (std::size_t i = 0, begin = 0; i < chunk.lines.size(); begin = chunk.ends[i++]) {
    const std::int64_t before = parsed.rows.size();
    const std::int64_t line = parsed.clues.line = chunk.lines[i];
    parsed.kept.resize((before + 1) * kept_each);
    try {
      parse_row({std::string_view(chunk.bytes).substr(begin, chunk.ends[i] - begin), line,
                 chunk.batch.get()},
                parsed.rows, std::span(parsed.kept).last(kept_each));
    } catch (const LineError& error) {
      parsed.fault = std::make_exception_ptr(placed(error, parsed.clues.file, line));
      parsed.kept.resize(before * kept_each);
      break;
    } catch (const Error& error) {
      parsed.rows.resize(before);
      parsed.bad_rows.emplace(line, error);
    }
    if (parsed.rows.size() > before) parsed.lines.push_back(line);
    parsed.kept.resize(parsed.rows.size() * kept_each);
  }
  return parsed;
}

std::span<KeptCell> RowFile::kept_cells(ParsedRows& parsed, std::int64_t row) const {
  return std::span(parsed.kept).subspan(row * options_.keep.size(), asked_to_keep_);
}

std::optional<std::string> RowFile::stream_key(const ParsedRows& parsed, std::int64_t row) const {
  if (!options_.stream_column) return "";
  const std::vector<std::string>& keep = options_.keep;
  const KeptCell& cell = parsed.kept[row * keep.size() + *find_name(keep, *options_.stream_column)];
  const bool is_missing =
      cell.is_missing() || cell.text.empty() ||
      (options_.missing && std::ranges::count(*options_.missing, cell.text) > 0);
  return is_missing ? std::nullopt : std::optional(cell.text);
}

void RowFile::report(const ParsedRows& parsed,
                     const std::function<void(const Error&)>& skip_bad_row) {
  for (const auto& [line, error] : parsed.bad_rows) {
    if (!skip_bad_row) throw placed(error, parsed.clues.file, line);
    skip_bad_row(placed(error, parsed.clues.file, line));
  }
  if (parsed.fault) std::rethrow_exception(parsed.fault);
  clues_.weigh(parsed.clues);
}

}  // namespace fuseline::records
