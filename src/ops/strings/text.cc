#include "ops/strings/text.h"

#include <absl/strings/escaping.h>

namespace fuseline::ops {
namespace {

std::string escaped_start(std::string_view text) {
  constexpr std::size_t kMostBytes = 80;
  const std::string_view shown = text.substr(0, kMostBytes);
  return absl::CHexEscape({shown.data(), shown.size()}) + (shown.size() < text.size() ? "..." : "");
}

}  // namespace

std::string_view join_text(std::span<const std::string_view> parts, std::string_view separator,
                           Context& context, DeadlineChecker& deadline) {
  deadline.step();
  if (parts.empty()) return {};
  if (parts.size() == 1) return parts[0];
  std::size_t size = separator.size() * (parts.size() - 1);
  for (const std::string_view part : parts) size += part.size();
  char* const text = context.allocate_text(size);
  deadline.step(parts[0].size());
  char* end = std::copy(parts[0].begin(), parts[0].end(), text);
  for (const std::string_view part : parts.subspan(1)) {
    deadline.step(separator.size() + part.size());
    end = std::copy(separator.begin(), separator.end(), end);
    end = std::copy(part.begin(), part.end(), end);
  }
  return {text, size};
}

Tensor stored_strings(Context& context, const Tensor& strings) {
  Tensor stored = context.allocate(DType::kString, strings.shape());
  std::ranges::transform(strings.data<std::string_view>(),
                         stored.mutable_data<std::string_view>().begin(),
                         [&](std::string_view text) { return context.store_text(text); });
  return stored;
}

std::string quoted(std::string_view text) { return fmt::format("'{}'", escaped_start(text)); }

std::string excerpt(const Tensor& tensor, std::int64_t most) {
  if (tensor.dtype() != DType::kString) return to_string(tensor, most);
  std::string text = fmt::format("string{}{{", tensor.shape());
  for (std::int64_t i = 0; i < std::min(tensor.size(), most); ++i) {
    text += fmt::format("{}\"{}\"", i == 0 ? "" : ", ",
                        escaped_start(tensor.data<std::string_view>()[i]));
  }
  if (tensor.size() > most) text += most > 0 ? ", ..." : "...";
  return text + '}';
}

}  // namespace fuseline::ops
