#include <array>

#include "ops/registry.h"
#include "ops/strings/regex.h"
#include "ops/strings/text.h"
#include "ops/text/token_rows.h"

namespace fuseline::ops {
namespace {

// The delimiter is the first group of its pattern. Each search starts on the rest of the text, so
// anchors match after every delimiter.
class Delimiters {
 public:
  Delimiters(const Tensor& pattern, const Tensor& kept)
      : pattern_(compile_regex(scalar_string(pattern, "delim_regex_pattern"))),
        kept_(compile_regex(scalar_string(kept, "keep_delim_regex_pattern"))),
        group_(is_one_group(pattern_->pattern()) ? 0 : 1) {}

  void split(std::string_view text, TokenRows& tokens) const {
    text = text.substr(0, text.find('\0'));  // TensorFlow reads a C string here.
    if (text.empty()) return;
    std::array<re2::StringPiece, 2> groups;
    std::size_t done = 0;
    while (pattern_->NumberOfCapturingGroups() > 0) {
      const std::string_view rest = text.substr(done);
      tokens.deadline().step(rest.size());
      if (!pattern_->Match(as_piece(rest), 0, rest.size(), RE2::UNANCHORED, groups.data(),
                           group_ + 1)) {
        break;
      }
      const std::size_t end = groups[0].end() - text.data();
      const re2::StringPiece delimiter = groups[group_];
      FL_CHECK(end > done && delimiter.data() != nullptr,
               "the pattern {} matches no text at byte {} of {}, so the split would never end",
               ops::quoted(pattern_->pattern()), done, quoted(text));
      const std::size_t start = delimiter.data() - text.data();
      if (start > done) tokens.add_part(text, done, start);
      if (!kept_->pattern().empty() && RE2::FullMatch(delimiter, *kept_))
        tokens.add_part(text, start, start + delimiter.size());
      done = end;
    }
    if (done < text.size()) tokens.add_part(text, done, text.size());
  }

 private:
  // As the library writes them. The whole match then serves, which RE2 finds several times faster.
  static bool is_one_group(std::string_view pattern) {
    return pattern.starts_with('(') && !pattern.starts_with("(?") && pattern.ends_with(')') &&
           RE2(as_piece(pattern.substr(1, pattern.size() - 2)), RE2::Quiet).ok();
  }

  std::shared_ptr<const RE2> pattern_;
  std::shared_ptr<const RE2> kept_;
  int group_;
};

class RegexSplit final : public Op {
 public:
  Types infer(const OperandTypes& in) const override { return kOutputs.infer(in[0]); }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    kOutputs.map_axes(0, map);
  }

  void lower(const OperandTypes& in, WeightPacker& /*packer*/) override {
    if (!in[1].constant.defined() || !in[2].constant.defined()) return;
    try {
      delimiters_ = std::make_shared<Delimiters>(in[1].constant, in[2].constant);
    } catch (const Error&) {
      delimiters_ = nullptr;  // The node may never run. If it does, it refuses then.
    }
  }

  void run(Call& call) const override {
    const auto delimiters =
        delimiters_ ? delimiters_ : std::make_shared<Delimiters>(call[1], call[2]);
    TokenRows tokens(call.context());
    for (const std::string_view text : strings_of(call[0], "input")) {
      tokens.deadline().step(text.size());
      delimiters->split(text, tokens);
      tokens.end_row();
    }
    tokens.write(kOutputs, call);
  }

 private:
  static constexpr TokenOutputs kOutputs{.texts = 0, .starts = 1, .ends = 2, .rows = 3};

  std::shared_ptr<Delimiters> delimiters_;
};

const OpFamily kRegexSplitFamily{
    "text",
    {define<RegexSplit>("RegexSplitWithOffsets"_op, {.operands = {"input", "delim_regex_pattern",
                                                                  "keep_delim_regex_pattern"}})}};

}  // namespace
}  // namespace fuseline::ops
