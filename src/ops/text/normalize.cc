// Unicode's normalisation forms.

#include <absl/strings/ascii.h>
#include <utf8proc.h>

#include <array>

#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/registry.h"
#include "ops/strings/text.h"
#include "ops/text/characters.h"

namespace fuseline::ops {
namespace {

struct NormalForm {
  bool composes;
  bool is_compatible;  // The K in its name.
  bool folds_case = false;
};

// Nothing composes with it, but utf8proc takes it for an empty end of a Hangul syllable.
constexpr std::int32_t kJungseongOYae = 0x11A7;

// Codes that Unicode keeps for invisible characters, and case folding drops even while unassigned.
bool is_reserved_ignorable(std::int32_t code) {
  return code == 0x2065 || (code >= 0xFFF0 && code <= 0xFFF8) ||
         (code >= 0xE0000 && code <= 0xE0FFF);
}

int combining_class(std::int32_t code) { return utf8proc_get_property(code)->combining_class; }

// utf8proc's own loop refuses malformed text, and takes quadratic time to order a run of marks.
class Normalizer {
 public:
  Normalizer(NormalForm form, Context& context)
      : form_(form),
        options_(static_cast<utf8proc_option_t>(
            UTF8PROC_STABLE | (form.composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
            (form.is_compatible ? UTF8PROC_COMPAT : 0) |
            (form.folds_case ? UTF8PROC_CASEFOLD | UTF8PROC_IGNORE : 0))),
        context_(context),
        deadline_(context) {}

  std::string_view normalized(std::string_view text) {
    if (!form_.folds_case && ascii_prefix(text) == text.size()) return text;
    result_.clear();
    while (!text.empty()) {
      // The last of a run of ASCII may yet take an accent.
      const std::size_t ascii = ascii_prefix(text);
      const std::size_t settled = ascii == text.size() || ascii == 0 ? ascii : ascii - 1;
      if (ascii > 0) flush();
      for (const char c : text.substr(0, settled))
        result_ += form_.folds_case ? absl::ascii_tolower(c) : c;
      text.remove_prefix(settled);
      if (!text.empty()) take_one(text);
    }
    flush();
    return context_.store_text(result_);
  }

 private:
  static std::size_t ascii_prefix(std::string_view text) {
    return std::ranges::find_if(text, [](char c) { return (c & 0x80) != 0; }) - text.begin();
  }

  void take_one(std::string_view& text) {
    deadline_.step();
    const std::string_view before = text;
    const std::int32_t code = take_utf8_character(text);
    if (form_.folds_case && is_reserved_ignorable(code)) return;
    if (!is_assigned(code) || code == kJungseongOYae) {
      flush();
      // TensorFlow passes over malformed bytes when it composes, and replaces them otherwise.
      const bool is_replaced = code == kMalformed && !form_.composes;
      result_ += is_replaced ? "\xEF\xBF\xBD" : before.substr(0, before.size() - text.size());
      return;
    }
    std::array<std::int32_t, 32> parts;  // The longest decomposition has 18.
    const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), options_, nullptr);
    pending_.insert(pending_.end(), parts.begin(), parts.begin() + count);
  }

  void flush() {
    if (pending_.empty()) return;
    const auto is_mark = [](std::int32_t code) { return combining_class(code) != 0; };
    for (auto first = pending_.begin(); first != pending_.end();) {
      first = std::find_if(first, pending_.end(), is_mark);
      const auto last = std::find_if_not(first, pending_.end(), is_mark);
      if (last - first > 1) std::ranges::stable_sort(first, last, {}, combining_class);
      first = last;
    }
    const auto count = utf8proc_normalize_utf32(pending_.data(), std::ssize(pending_), options_);
    for (const std::int32_t code : std::span(pending_).first(count)) {
      std::array<utf8proc_uint8_t, 4> bytes{};
      result_.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
    }
    pending_.clear();
  }

  NormalForm form_;
  utf8proc_option_t options_;
  Context& context_;
  DeadlineChecker deadline_;
  BudgetedVector<std::int32_t> pending_;  // Decomposed, and not yet in order.
  BudgetedString result_;
};

NormalForm form_named(const std::string& given) {
  const std::string name = absl::AsciiStrToUpper(given);
  FL_CHECK(name == "NFC" || name == "NFD" || name == "NFKC" || name == "NFKD",
           "expected a normalization_form of NFC, NFD, NFKC or NFKD, found {}", ops::quoted(given));
  return {.composes = name.ends_with('C'), .is_compatible = name.starts_with("NFK")};
}

class NormalizeUtf8 final : public Op {
 public:
  NormalizeUtf8(AttrReader& attrs, bool folds_case)
      : form_(folds_case ? NormalForm{.composes = true, .is_compatible = true, .folds_case = true}
                         : form_named(attrs.get<std::string>("normalization_form"))) {}

  Types infer(const OperandTypes& in) const override { return {in[0].with_dtype(DType::kString)}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
    map.convert(0);
  }

  void run(Call& call) const override {
    Normalizer normalizer(form_, call.context());
    map_strings(call, [&](std::string_view text) { return normalizer.normalized(text); });
  }

 private:
  NormalForm form_;
};

const OpFamily kNormalizeFamily{
    "text",
    {define<NormalizeUtf8, false>("NormalizeUTF8"_op, {.operands = {"input"}}),
     define<NormalizeUtf8, true>("CaseFoldUTF8"_op, {.operands = {"input"}})}};

}  // namespace
}  // namespace fuseline::ops
