#include "ops/text/characters.h"

#include <absl/strings/ascii.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <iterator>

namespace fuseline::ops {
namespace {

constexpr std::int32_t kUnknownScript = 103;
constexpr std::int32_t kNextLine = 0x85;

struct ScriptRun {
  std::int32_t first;
  std::uint8_t in_tensorflow;
  std::uint8_t in_text;
};

constexpr ScriptRun kScriptRuns[] = {
#include "ops/text/script_runs.inc"
};

struct CodeRange {
  std::int32_t first;
  std::int32_t last;
};

constexpr CodeRange kIdeographs[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                     {0x20000, 0x2A6DF}, {0x2A700, 0x2CEAF}, {0x2F800, 0x2FA1F}};

bool has_category(std::int32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= first && category <= last;
}

}  // namespace

Scripts scripts_of(std::int32_t code) {
  if (code < 0 || code > kLastCodePoint) return {kNoScript, kNoScript};
  const ScriptRun& run =
      *std::prev(std::ranges::upper_bound(kScriptRuns, code, {}, &ScriptRun::first));
  return {run.in_tensorflow, run.in_text};
}

bool is_assigned(std::int32_t code) {
  const std::int32_t script = scripts_of(code).in_text;
  return script != kNoScript && script != kUnknownScript;
}

bool is_white_space(std::int32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  return code == kNextLine || has_category(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool stands_alone(std::int32_t code) {
  if (code < 0x80) return code > 0 && absl::ascii_ispunct(code);
  const auto holds = [code](CodeRange range) { return code >= range.first && code <= range.last; };
  return std::ranges::any_of(kIdeographs, holds) ||
         (has_category(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO) && is_assigned(code));
}

}  // namespace fuseline::ops
