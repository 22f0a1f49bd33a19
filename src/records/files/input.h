#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace fuseline::records {

inline constexpr std::string_view kStandardStream = "-";
// How much of a file's start shows what kind of file it is.
inline constexpr std::size_t kBytesJudged = 1 << 16;

// Bytes that are read once, front to back, with as much look-ahead as the reader asks for. Errors
// say what went wrong; callers add the path.
class Input {
 public:
  // Fills some of the room and says how much. 0 is the end.
  using Producer = std::function<std::size_t(char* room, std::size_t size)>;

  // A file, a pipe, or standard input for "-". What gzip has compressed is inflated.
  static Input open(const std::string& path);

  // Bytes that `produce` makes out of `source`, which it is given on each call.
  static Input filtered(Input source,
                        std::function<std::size_t(Input& source, char*, std::size_t)> produce);

  // The bytes ahead: at least `least` of them, unless they end first. Valid until the next peek.
  // Throws kResourceExhausted past half of MemoryBudget::limit().
  std::string_view peek(std::size_t least);
  void skip(std::size_t count) { start_ += count; }

  // Until rewind(), what is skipped stays in memory.
  void mark() { mark_ = start_; }
  void rewind() { start_ = *std::exchange(mark_, std::nullopt); }

  // Of the file itself, before any filter.
  int descriptor() const { return descriptor_; }
  // How much of the file has been read, from 0 to 1. Absent for a pipe.
  std::optional<double> share_read() const;

 private:
  Input(int descriptor, Producer produce) : descriptor_(descriptor), produce_(std::move(produce)) {}

  int descriptor_;  // The producer keeps it open.
  Producer produce_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  std::optional<std::size_t> mark_;
  bool has_ended_ = false;
};

}  // namespace fuseline::records
