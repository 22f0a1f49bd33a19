#include "records/rows/streams.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "core/check.h"
#include "core/process_memory.h"

namespace fuseline::records {
namespace {

constexpr std::int64_t kMostResidentBytes = 128 << 20;
constexpr int kResidentShareOfMemory = 8;
constexpr std::int64_t kBytesOfEmptySession = 512;

// A state lies in the file as numbers and runs of bytes, each run after its length.
void append_state_number(std::string& out, std::int64_t number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

void append_state_text(std::string& out, std::string_view text) {
  append_state_number(out, std::ssize(text));
  out += text;
}

std::string state_as_bytes(const TensorMap& state) {
  std::string out;
  append_state_number(out, std::ssize(state));
  for (const auto& [name, tensor] : state) {
    append_state_text(out, name);
    append_state_number(out, static_cast<std::int64_t>(tensor.dtype()));
    append_state_number(out, tensor.rank());
    for (const std::int64_t size : tensor.shape()) append_state_number(out, size);
    if (tensor.dtype() == DType::kString) {
      for (const std::string_view text : tensor.data<std::string_view>())
        append_state_text(out, text);
    } else {
      out.append(reinterpret_cast<const char*>(tensor.bytes()), tensor.byte_size());
    }
  }
  return out;
}

class StateReader {
 public:
  explicit StateReader(Spool& file) : file_(file) {}

  TensorMap state() {
    TensorMap state;
    for (std::int64_t left = number(); left > 0; --left) {
      std::string name = text();
      state.emplace(std::move(name), tensor());
    }
    return state;
  }

 private:
  Tensor tensor() {
    const auto dtype = static_cast<DType>(number());
    Shape shape;
    for (std::int64_t left = number(); left > 0; --left) shape.push_back(number());
    if (dtype != DType::kString) {
      Tensor values = Tensor::uninitialized(dtype, shape);
      read(values.mutable_bytes(), values.byte_size());
      return values;
    }
    std::vector<std::string> texts(shape.element_count());
    for (std::string& each : texts) each = text();
    const std::vector<std::string_view> views(texts.begin(), texts.end());
    return Tensor::from<std::string_view>(views, shape);
  }

  std::string text() {
    std::string text(number(), '\0');
    read(text.data(), text.size());
    return text;
  }

  std::int64_t number() {
    std::int64_t number = 0;
    read(&number, sizeof(number));
    return number;
  }

  void read(void* room, std::size_t size) {
    if (file_.read(room, size) != size)
      fail(ErrorCode::kDataLoss, "a temporary file was cut short");
  }

  Spool& file_;
};

}  // namespace

Streams::Streams(Model model, std::int64_t most_bytes)
    : model_(std::move(model)), most_bytes_(most_bytes) {}

std::int64_t Streams::default_bytes() {
  return std::min(kMostResidentBytes, ProcessMemory::limit() / kResidentShareOfMemory);
}

Session Streams::take(const std::string& key) {
  std::unique_lock lock(mutex_);
  Stream& stream = streams_[key];
  if (const auto resident = std::exchange(stream.resident, std::nullopt)) {
    Session session = std::move((*resident)->session);
    bytes_ -= (*resident)->bytes;
    residents_.erase(*resident);
    return session;
  }
  Session session(model_);
  if (stream.room == 0) return session;
  const TensorMap state = read_back(stream);
  lock.unlock();
  session.set_state(state);
  return session;
}

void Streams::put_back(const std::string& key, Session session) {
  const std::int64_t bytes = kBytesOfEmptySession + session.state_bytes();
  const std::lock_guard lock(mutex_);
  Stream& stream = streams_.at(key);
  stream.resident = residents_.insert(residents_.end(), {std::move(session), bytes, &stream});
  bytes_ += bytes;
  // The latest stays however large it is, as it has been in memory anyway.
  for (; bytes_ > most_bytes_ && residents_.size() > 1; residents_.pop_front()) {
    const Resident& oldest = residents_.front();
    write_out(oldest);
    oldest.stream->resident.reset();
    bytes_ -= oldest.bytes;
  }
}

void Streams::write_out(const Resident& resident) {
  const std::string bytes = state_as_bytes(resident.session.state());
  Stream& stream = *resident.stream;
  if (std::ssize(bytes) > stream.room) {
    // Doubling keeps the parts that a growing table leaves behind smaller than the one it has.
    stream.room = std::max<std::int64_t>(std::ssize(bytes), 2 * stream.room);
    stream.offset = std::exchange(file_bytes_, file_bytes_ + stream.room);
  }
  if (!file_) file_.emplace();
  file_->seek(stream.offset);
  file_->write(bytes);
}

TensorMap Streams::read_back(const Stream& stream) {
  file_->seek(stream.offset);
  return StateReader(*file_).state();
}

}  // namespace fuseline::records
