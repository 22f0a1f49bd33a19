#include "records/files/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "core/check.h"
#include "core/memory_budget.h"
#include "records/files/tfrecord.h"
#include "records/inflater.h"

namespace fuseline::records {
namespace {

constexpr std::size_t kBlockBytes = 1 << 18;
constexpr std::int64_t kMostMarkedBytes = 1 << 28;

[[noreturn]] void refuse_reading(int cause) {
  fail(cause == ENOENT ? ErrorCode::kNotFound : ErrorCode::kFailedPrecondition,
       "cannot be read: {}", std::generic_category().message(cause));
}

// gzip, or the bare zlib stream that TensorFlow also writes records in. Text such as "x^" has a
// zlib header by chance, but does not inflate to records.
bool is_deflated(std::string_view start) {
  if (is_tfrecord(start)) return false;
  if (start.starts_with("\x1F\x8B")) return true;
  try {
    Inflater inflater;
    char header[kTfRecordHeaderBytes];
    return is_tfrecord({header, inflater.inflate(start, header, sizeof(header))}) ||
           inflater.is_whole();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Input Input::open(const std::string& path) {
  const int descriptor =
      path == kStandardStream ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) refuse_reading(errno);
  const std::shared_ptr<void> closer(nullptr, [descriptor](void*) { close(descriptor); });
  Input input(descriptor, [descriptor, closer](char* room, std::size_t size) -> std::size_t {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, room, size));
    if (count < 0) refuse_reading(errno);
    return count;
  });
  if (!is_deflated(input.peek(kBytesJudged))) return input;
  return filtered(std::move(input), [inflater = std::make_shared<Inflater>()](
                                        Input& source, char* room, std::size_t size) {
    std::size_t written = 0;
    while (written == 0 && !(source.peek(1).empty() && inflater->is_whole())) {
      std::string_view rest = source.peek(0);
      written = inflater->inflate(rest, room, size);
      source.skip(source.peek(0).size() - rest.size());
    }
    return written;
  });
}

Input Input::filtered(Input source,
                      std::function<std::size_t(Input&, char*, std::size_t)> produce) {
  const auto shared = std::make_shared<Input>(std::move(source));
  return {shared->descriptor_,
          [shared, produce = std::move(produce)](char* room, std::size_t size) {
            return produce(*shared, room, size);
          }};
}

std::string_view Input::peek(std::size_t least) {
  while (end_ - start_ < least && !has_ended_) {
    if (start_ > 0 && !mark_) {
      std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
      end_ -= std::exchange(start_, 0);
    }
    // A small file can inflate without end, and what is made of these bytes needs room too.
    const std::int64_t most =
        std::min(MemoryBudget::limit() / 2, mark_ ? kMostMarkedBytes : INT64_MAX);
    if (std::cmp_greater(end_, most))
      fail(ErrorCode::kResourceExhausted, "it must be read whole, but is over {} bytes", most);
    if (buffer_.size() < end_ + kBlockBytes) buffer_.resize(end_ + kBlockBytes);
    const std::size_t count = produce_(buffer_.data() + end_, kBlockBytes);
    end_ += count;
    has_ended_ = count == 0;
  }
  return {buffer_.data() + start_, end_ - start_};
}

std::optional<double> Input::share_read() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || status.st_size == 0) return std::nullopt;
  const auto position = static_cast<double>(lseek(descriptor_, 0, SEEK_CUR));
  return std::clamp(position / static_cast<double>(status.st_size), 0.0, 1.0);
}

}  // namespace fuseline::records
