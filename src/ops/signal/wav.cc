// WAV files of 16-bit PCM, the only kind that TensorFlow reads or writes.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/registry.h"
#include "ops/strings/text.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

constexpr float kFullScale = 32768;
constexpr std::uint16_t kPcm = 1;

// As it lies in the file, on a little-endian machine.
struct WavFormat {
  std::uint16_t encoding;
  std::uint16_t channels;
  std::uint32_t sample_rate;
  std::uint32_t bytes_per_second;
  std::uint16_t bytes_per_frame;
  std::uint16_t bits_per_sample;
};
static_assert(sizeof(WavFormat) == 16);

struct WavContents {
  WavFormat format;
  std::string_view frames;
};

// Takes the files that TensorFlow takes, and finds the same samples in them.
class WavReader {
 public:
  explicit WavReader(std::string_view file) : rest_(file) {}

  WavContents read() {
    FL_CHECK(rest_.size() >= 12 && rest_.starts_with("RIFF") && rest_.substr(8, 4) == "WAVE",
             "expected a WAV file, which starts with RIFF and WAVE, found {}",
             quoted(rest_.substr(0, 12)));
    skip(12);
    const WavFormat format = read_format();
    std::optional<std::string_view> frames;
    while (!rest_.empty()) {
      const std::string_view id = take(4, "a chunk's name");
      const auto size = take<std::uint32_t>("a chunk's size");
      FL_CHECK(size <= std::numeric_limits<std::int32_t>::max(),
               "the WAV file's {} chunk claims {} bytes, as in a stream of unknown length",
               quoted(id), size);
      if (id != "data") {
        skip(size);
        continue;
      }
      FL_CHECK(!frames, "expected one data chunk in the WAV file, found another");
      frames = take(size - size % format.bytes_per_frame, "the samples");
    }
    FL_CHECK(frames, "expected a data chunk in the WAV file, found none");
    return {format, *frames};
  }

 private:
  WavFormat read_format() {
    // Padding, and the metadata of broadcast files.
    constexpr std::array<std::string_view, 8> kMayLead{"JUNK", "bext", "iXML", "qlty",
                                                       "mext", "levl", "link", "axml"};
    for (std::string_view id; (id = take(4, "a chunk's name")) != "fmt ";) {
      FL_CHECK(std::ranges::count(kMayLead, id) > 0,
               "expected the WAV file's fmt chunk, found {} before it", quoted(id));
      take(take<std::uint32_t>("a chunk's size"), "a chunk");
    }
    const auto size = take<std::uint32_t>("a chunk's size");
    const auto format = take<WavFormat>("the fmt chunk");
    FL_CHECK(format.encoding == kPcm && format.bits_per_sample == 16,
             "expected a WAV file of plain 16-bit PCM (format 1), found format {} with {} bits: "
             "convert the file",
             format.encoding, format.bits_per_sample);
    FL_CHECK(size == 16 || size == 18,
             "expected 16 or 18 bytes in the WAV file's fmt chunk, found {}", size);
    FL_CHECK(
        format.channels > 0 && format.bytes_per_frame == 2 * format.channels &&
            format.bytes_per_second == std::int64_t{format.sample_rate} * format.bytes_per_frame,
        "the WAV file's header disagrees with itself: {} channels at {} Hz, in {} bytes a "
        "frame and {} a second",
        format.channels, format.sample_rate, format.bytes_per_frame, format.bytes_per_second);
    skip(size - sizeof(WavFormat));
    return format;
  }

  std::string_view take(std::size_t bytes, std::string_view what) {
    FL_CHECK(bytes <= rest_.size(), "the WAV file is cut short: expected {} bytes for {}, found {}",
             bytes, what, rest_.size());
    const std::string_view taken = rest_.substr(0, bytes);
    skip(bytes);
    return taken;
  }

  template <typename T>
  T take(std::string_view what) {
    T value;
    take(sizeof(T), what).copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
  }

  void skip(std::size_t bytes) { rest_.remove_prefix(std::min(bytes, rest_.size())); }

  std::string_view rest_;
};

// Further samples are zeros, and further channels repeat the last.
class DecodeWav final : public Op {
 public:
  explicit DecodeWav(AttrReader& attrs)
      : channels_(attrs.get<std::int64_t>("desired_channels", -1)),
        samples_(attrs.get<std::int64_t>("desired_samples", -1)) {
    FL_CHECK(channels_ >= -1 && samples_ >= -1,
             "expected desired_channels and desired_samples of -1 or more, found {} and {}",
             channels_, samples_);
  }

  Types infer(const OperandTypes& in) const override {
    expect_supported(TypeList<std::string_view>{}, in[0].dtype);
    return {Type(DType::kFloat32, Dims{as_size(samples_), as_size(channels_)}),
            Type::scalar(DType::kInt32)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const auto [format, frames] = WavReader(scalar_string(call[0], "contents")).read();
    const std::int64_t stored = std::ssize(frames) / format.bytes_per_frame;
    const std::int64_t samples = samples_ < 0 ? stored : samples_;
    const std::int64_t channels = channels_ < 0 ? format.channels : channels_;
    call.output(0) = call.context().zeros(DType::kFloat32, {samples, channels});
    call.output(1) = Tensor::scalar(static_cast<std::int32_t>(format.sample_rate));
    float* const out = call.output(0).mutable_data<float>().data();
    for (std::int64_t i = 0; i < std::min(samples, stored); ++i) {
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        const std::int64_t source = std::min<std::int64_t>(channel, format.channels - 1);
        std::int16_t level = 0;
        std::memcpy(&level, frames.data() + i * format.bytes_per_frame + 2 * source, sizeof(level));
        out[i * channels + channel] = static_cast<float>(level) / kFullScale;
      }
    }
  }

 private:
  std::int64_t channels_;
  std::int64_t samples_;
};

class EncodeWav final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    expect_supported(TypeList<float>{}, in[0].dtype);
    return only(Type::scalar(DType::kString));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    constexpr std::int64_t kHeaderBytes = 44;
    const Tensor& audio = call[0];
    expect_rank(audio, 2, "audio");
    expect_dtype(audio, DType::kFloat32, "audio");
    const std::int64_t rate = scalar_int(call[1], "sample_rate");
    const std::int64_t channels = audio.dim(1);
    const std::int64_t bytes = kHeaderBytes + 2 * audio.size();
    FL_CHECK(rate > 0 && std::in_range<std::int32_t>(rate),
             "expected a positive sample_rate, found {}", rate);
    FL_CHECK(channels > 0 && std::in_range<std::uint16_t>(channels) &&
                 std::in_range<std::uint32_t>(bytes),
             "a WAV file holds 1 to 65535 channels in at most 4 GiB, but the audio has shape {}",
             audio.shape());

    char* const file = call.context().allocate_text(bytes);
    char* next = file;
    const auto put = [&](auto value) {
      std::memcpy(next, &value, sizeof(value));
      next += sizeof(value);
    };
    const auto put_chunk = [&](std::string_view names, std::int64_t size) {
      next += names.copy(next, names.size());
      put(static_cast<std::uint32_t>(size));
    };
    put_chunk("RIFF", bytes - 8);
    put_chunk("WAVEfmt ", sizeof(WavFormat));
    put(WavFormat{.encoding = kPcm,
                  .channels = static_cast<std::uint16_t>(channels),
                  .sample_rate = static_cast<std::uint32_t>(rate),
                  .bytes_per_second = static_cast<std::uint32_t>(2 * channels * rate),
                  .bytes_per_frame = static_cast<std::uint16_t>(2 * channels),
                  .bits_per_sample = 16});
    put_chunk("data", bytes - kHeaderBytes);
    for (const float sample : audio.data<float>()) {
      const float level = std::clamp(std::round(sample * kFullScale), -kFullScale, kFullScale - 1);
      put(static_cast<std::int16_t>(std::isnan(level) ? 0 : level));
    }
    call.allocate(0, DType::kString, {}).mutable_data<std::string_view>()[0] = {file, next};
  }
};

const OpFamily kWavFamily{
    "signal",
    {define<DecodeWav>("DecodeWav"_op, {.operands = {"contents"}}),
     define<EncodeWav>("EncodeWav"_op, {.operands = {"audio", "sample_rate"}})}};

}  // namespace
}  // namespace fuseline::ops
