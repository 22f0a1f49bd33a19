#include <absl/strings/ascii.h>
#include <utf8proc.h>

#include <array>

#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/registry.h"
#include "ops/strings/encodings.h"
#include "ops/strings/text.h"

// utf8proc maps one character to one. The rest of Unicode's default case conversion is here.
namespace fuseline::ops {
namespace {

enum class Case : std::uint8_t { kLower, kUpper };

constexpr std::int32_t kCapitalDottedI = 0x130;
constexpr std::int32_t kDotAbove = 0x307;
constexpr std::int32_t kCapitalSigma = 0x3A3;
constexpr std::int32_t kFinalSigma = 0x3C2;

void append(std::int32_t code, std::string& text) { append_character(code, Encoding::kUtf8, text); }

bool is_cased(std::int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

bool is_case_ignorable(std::int32_t code) {
  switch (utf8proc_category(code)) {
    case UTF8PROC_CATEGORY_MN:
    case UTF8PROC_CATEGORY_ME:
    case UTF8PROC_CATEGORY_CF:
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_SK: return true;
    default:
      return std::u32string_view(U"'.:\u00B7\u0387\u2018\u2019").find(code) !=
             std::u32string_view::npos;
  }
}

template <typename Iterator>
bool reaches_letter(const Iterator& first, const Iterator& last) {
  const Iterator next = std::find_if_not(first, last, is_case_ignorable);
  return next != last && is_cased(*next);
}

void append_lower(std::span<const std::int32_t> codes, DeadlineChecker& deadline,
                  std::string& text) {
  for (auto at = codes.begin(); at != codes.end(); ++at) {
    deadline.step();
    const bool ends_word = *at == kCapitalSigma &&
                           reaches_letter(std::make_reverse_iterator(at), codes.rend()) &&
                           !reaches_letter(at + 1, codes.end());
    append(ends_word ? kFinalSigma : utf8proc_tolower(*at), text);
    if (*at == kCapitalDottedI) append(kDotAbove, text);
  }
}

// The letters that become several capitals, such as a sharp s, are those that fold to several.
void append_upper(std::span<const std::int32_t> codes, DeadlineChecker& deadline,
                  std::string& text) {
  for (const std::int32_t code : codes) {
    deadline.step();
    std::array<std::int32_t, 4> folded{};
    const auto count =
        utf8proc_decompose_char(code, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
    if (count > 1 && utf8proc_category(code) != UTF8PROC_CATEGORY_LU) {
      for (const std::int32_t part : std::span(folded).first(count))
        append(utf8proc_toupper(part), text);
    } else {
      append(utf8proc_toupper(code), text);
    }
  }
}

class ChangeCase final : public Op {
 public:
  ChangeCase(AttrReader& attrs, Case target) : target_(target) {
    const auto encoding = attrs.get<std::string>("encoding", "");
    is_unicode_ = encoding == "utf-8";
    FL_CHECK(is_unicode_ || encoding.empty(), "expected the encoding 'utf-8' or none, found {}",
             quoted(encoding));
  }

  Types infer(const OperandTypes& in) const override { return {in[0].layout()}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
    map.convert(0);
  }

  void run(Call& call) const override {
    map_strings(call, [&](std::string_view text) {
      return is_unicode_ ? convert_unicode(text, call.context())
                         : convert_ascii(text, call.context());
    });
  }

 private:
  std::string_view convert_ascii(std::string_view text, Context& context) const {
    char* converted = context.allocate_text(text.size());
    std::transform(text.begin(), text.end(), converted, [&](char c) {
      return target_ == Case::kLower ? absl::ascii_tolower(c) : absl::ascii_toupper(c);
    });
    return {converted, text.size()};
  }

  std::string_view convert_unicode(std::string_view text, Context& context) const {
    text = text.substr(0, text.find('\0'));  // TensorFlow reads a C string here.
    BudgetedVector<std::int32_t> codes;
    DeadlineChecker deadline(context);
    while (!text.empty()) {
      deadline.step();
      const std::int32_t code = take_character(text, Encoding::kUtf8);
      codes.push_back(code == kMalformed ? kReplacementCharacter : code);
    }
    std::string converted;
    (target_ == Case::kLower ? append_lower : append_upper)(codes, deadline, converted);
    return context.store_text(converted);
  }

  Case target_;
  bool is_unicode_;
};

const OpFamily kLetterCaseFamily{
    "strings",
    {define<ChangeCase, Case::kLower>("StringLower"_op, {.operands = {"input"}}),
     define<ChangeCase, Case::kUpper>("StringUpper"_op, {.operands = {"input"}})}};

}  // namespace
}  // namespace fuseline::ops
