#include "records/files/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <memory>

#include "core/check.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

std::shared_ptr<void> converter_from(const std::string& encoding) {
  iconv_t handle = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(handle) == -1) return nullptr;
  return {handle, iconv_close};
}

Input decoded(Input input, const std::string& encoding) {
  constexpr std::size_t kLongestCharacter = 16;
  const std::shared_ptr<void> converter = converter_from(encoding);
  FL_CHECK(converter, "this system's iconv has no encoding {}", excerpt(encoding));
  return Input::filtered(
      std::move(input), [converter](Input& source, char* room, std::size_t size) {
        char* out = room;
        for (bool has_ended = false; out == room && !has_ended;) {
          const std::string_view ahead = source.peek(kLongestCharacter);
          has_ended = ahead.empty();
          char* in = has_ended ? nullptr : const_cast<char*>(ahead.data());  // Null flushes.
          std::size_t left = ahead.size();
          iconv(converter.get(), &in, &left, &out, &size);
          if (!has_ended && left == ahead.size()) {
            *out++ = '\xFF';
            --left;
          }
          source.skip(ahead.size() - left);
        }
        return static_cast<std::size_t>(out - room);
      });
}

// The first line shows whether lines end in CR alone.
Input with_line_feeds(Input input) {
  const std::string_view start = input.peek(kBytesJudged);
  const std::size_t past_returns = start.find_first_not_of('\r', start.find_first_of("\r\n"));
  if (past_returns == start.find('\n')) return input;
  return Input::filtered(std::move(input), [](Input& source, char* room, std::size_t size) {
    const std::string_view part = source.peek(1).substr(0, size);
    std::ranges::replace_copy(part, room, '\r', '\n');
    source.skip(part.size());
    return part.size();
  });
}

}  // namespace

Input as_text(Input input, std::string& encoding) {
  using namespace std::string_view_literals;
  constexpr std::pair<std::string_view, std::string_view> kMarks[] = {
      {"\xEF\xBB\xBF", "UTF-8"},
      {"\xFF\xFE\0\0"sv, "UTF-32LE"},
      {"\0\0\xFE\xFF"sv, "UTF-32BE"},
      {"\xFF\xFE", "UTF-16LE"},
      {"\xFE\xFF", "UTF-16BE"}};
  for (const auto& [mark, marked] : kMarks) {
    if (!input.peek(mark.size()).starts_with(mark)) continue;
    input.skip(mark.size());
    encoding = marked;
    break;
  }
  return with_line_feeds(encoding == "UTF-8" ? std::move(input)
                                             : decoded(std::move(input), encoding));
}

bool is_known_encoding(const std::string& encoding) { return converter_from(encoding) != nullptr; }

}  // namespace fuseline::records
