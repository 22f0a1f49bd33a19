#pragma once

#include <exception>
#include <set>

#include "records/files/row_source.h"

namespace fuseline::records {

// One of the files, which stays open while a chunk of it is in use.
struct Shard {
  Opening opening;
  RowsOrTensors contents{};
};

// Records of one file that have been read, and not yet parsed.
struct Chunk {
  std::shared_ptr<const Shard> shard{};
  std::shared_ptr<const RowBatch> batch{};  // That they all lie in, if the format has batches.
  std::string bytes{};
  std::vector<std::size_t> ends{};
  std::vector<std::int64_t> lines{};
  std::optional<double> share_read{};  // Of all the files, from 0 to 1.
  std::exception_ptr fault{};          // What stopped the reading, after these records.
};

struct ParsedRows {
  Rows rows;
  Clues clues;
  std::exception_ptr fault;
  std::vector<std::int64_t> lines{};
  std::vector<KeptCell> kept{};                   // Row by row.
  std::multimap<std::int64_t, Error> bad_rows{};  // By line.
};

// The error, after "FILE:LINE: ".
Error placed(const Error& error, std::string_view file, std::int64_t line);

// Files of any format, each with its own header, as the rows of one model. Errors name the file,
// and the line if there is one.
class RowFile {
 public:
  // The options' paths are files, and `first` is the first of them.
  RowFile(Model model, ReadOptions options, InputFile first);
  RowFile(const RowFile&) = delete;
  RowFile& operator=(const RowFile&) = delete;

  // Not null if the only file has no rows, but the named tensors of one call.
  const TensorMap* tensors() const { return std::get_if<TensorMap>(&shard_->contents); }

  // Of each row that it holds, the cells of the options' `keep`, and the key of its stream.
  std::span<KeptCell> kept_cells(ParsedRows& parsed, std::int64_t row) const;
  std::optional<std::string> stream_key(const ParsedRows& parsed, std::int64_t row) const;

  // The next records: at most so many, and fewer if they are long. Absent at the end.
  std::optional<Chunk> read(std::int64_t most_rows);
  // Any thread may call this, also while another reads. The chunk must outlive the result.
  ParsedRows parse(const Chunk& chunk) const;
  // For each chunk in order, before its rows are used: throws what ends the run. So does a bad row,
  // unless there is a function to tell of it.
  void report(const ParsedRows& parsed, const std::function<void(const Error&)>& skip_bad_row = {});

 private:
  void open(InputFile file);

  Model model_;
  // Its `keep` also has the stream's column, after those that were asked for.
  ReadOptions options_;
  std::size_t asked_to_keep_;
  std::shared_ptr<Shard> shard_;
  std::size_t files_opened_ = 1;
  bool has_ended_ = false;
  std::set<std::string> notes_;
  Clues clues_{&options_};
};

}  // namespace fuseline::records
