#include "ops/strings/regex.h"

#include <array>

#include "ops/axis_map.h"
#include "ops/registry.h"
#include "ops/strings/encodings.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

enum class Source : std::uint8_t { kAttributes, kOperands };

// An op whose pattern is an attribute, or its second operand.
class RegexOp : public Op {
 public:
  RegexOp(AttrReader& attrs, Source source) {
    if (source == Source::kAttributes) regex_ = compile_regex(attrs.get<std::string>("pattern"));
  }

  void lower(const OperandTypes& in, WeightPacker& /*packer*/) override {
    if (regex_ || !in[1].constant.defined()) return;
    try {
      regex_ = compile_regex(scalar_string(in[1].constant, "pattern"));
    } catch (const Error&) {
      regex_ = nullptr;  // The node may never run. If it does, it refuses then.
    }
  }

 protected:
  std::shared_ptr<const RE2> regex_for(const Call& call) const {
    return regex_ ? regex_ : compile_regex(scalar_string(call[1], "pattern"));
  }

 private:
  std::shared_ptr<const RE2> regex_;
};

class FullMatch final : public RegexOp {
 public:
  using RegexOp::RegexOp;

  Types infer(const OperandTypes& in) const override { return {Type(DType::kBool, in[0].shape)}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
  }

  void run(Call& call) const override {
    const auto regex = regex_for(call);
    map_strings(call,
                [&](std::string_view text) { return RE2::FullMatch(as_piece(text), *regex); });
  }
};

// As RE2 counts: a surrogate is one character, and any other malformed byte is one by itself.
std::size_t first_character_size(std::string_view text) {
  std::string_view rest = text;
  if (take_character(rest, Encoding::kUtf8) != kMalformed) return text.size() - rest.size();
  const bool is_surrogate = text.size() >= 3 && text[0] == '\xED' &&
                            is_utf8_continuation(text[1]) && is_utf8_continuation(text[2]);
  return is_surrogate ? 3 : 1;
}

// Gives what RE2's Replace and GlobalReplace do. Those can take time and memory quadratic in the
// text, with no way to stop them.
class Rewriter {
 public:
  Rewriter(const RE2& regex, std::string_view rewrite, bool replaces_all, Context& context)
      : regex_(regex),
        rewrite_(as_piece(rewrite)),
        replaces_all_(replaces_all),
        context_(context),
        deadline_(context),
        group_count_(1 + RE2::MaxSubmatch(rewrite_)),
        references_(std::count(rewrite.begin(), rewrite.end(), '\\')) {}

  std::string_view rewritten(std::string_view text) {
    if (group_count_ > 1 + regex_.NumberOfCapturingGroups()) return text;
    if (text.empty()) text = "";  // Matches are placed by address, so it must have one.
    edited_.clear();
    std::optional<std::size_t> done;  // Where the last match ended.
    for (std::size_t from = 0; from <= text.size() && finds(text, from);) {
      const std::size_t start = groups_[0].data() - text.data();
      if (groups_[0].empty() && start == done) {
        // An empty match does not count right behind another.
        from = start + (start < text.size() ? first_character_size(text.substr(start)) : 1);
        continue;
      }
      edited_ += text.substr(done.value_or(0), start - done.value_or(0));
      if (!append_rewrite() && !replaces_all_) return text;
      done = from = start + groups_[0].size();
      if (!replaces_all_) break;
    }
    return done ? context_.store_text(edited_ += text.substr(*done)) : text;
  }

 private:
  bool finds(std::string_view text, std::size_t from) {
    deadline_.step(text.size() - from + rewrite_.size());
    return regex_.Match(as_piece(text), from, text.size(), RE2::UNANCHORED, groups_.data(),
                        group_count_);
  }

  bool append_rewrite() {
    context_.expect_room(edited_.size() + rewrite_.size() + references_ * groups_[0].size(), 1);
    return regex_.Rewrite(&edited_, rewrite_, groups_.data(), group_count_);
  }

  const RE2& regex_;
  re2::StringPiece rewrite_;
  bool replaces_all_;
  Context& context_;
  DeadlineChecker deadline_;
  int group_count_;
  std::int64_t references_;
  std::array<re2::StringPiece, 10> groups_;  // A rewrite names them by one digit.
  std::string edited_;
};

class Replace final : public RegexOp {
 public:
  Replace(AttrReader& attrs, Source source)
      : RegexOp(attrs, source), replaces_all_(attrs.get<bool>("replace_global", true)) {
    if (source == Source::kAttributes) rewrite_ = attrs.get<std::string>("rewrite");
  }

  Types infer(const OperandTypes& in) const override { return {in[0].layout()}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
    map.convert(0);
  }

  void run(Call& call) const override {
    const auto regex = regex_for(call);
    Rewriter rewriter(*regex, rewrite_ ? *rewrite_ : scalar_string(call[2], "rewrite"),
                      replaces_all_, call.context());
    map_strings(call, [&](std::string_view text) { return rewriter.rewritten(text); });
  }

 private:
  bool replaces_all_;
  std::optional<std::string> rewrite_;
};

const OpFamily kRegexFamily{
    "strings",
    {define<FullMatch, Source::kAttributes>("StaticRegexFullMatch"_op, {.operands = {"input"}}),
     define<FullMatch, Source::kOperands>("RegexFullMatch"_op, {.operands = {"input", "pattern"}}),
     define<Replace, Source::kAttributes>("StaticRegexReplace"_op, {.operands = {"input"}}),
     define<Replace, Source::kOperands>("RegexReplace"_op,
                                        {.operands = {"input", "pattern", "rewrite"}})}};

}  // namespace

std::shared_ptr<const RE2> compile_regex(std::string_view pattern) {
  auto regex = std::make_shared<const RE2>(as_piece(pattern), RE2::Quiet);
  FL_CHECK(regex->ok(), "the pattern {} is invalid: {}", quoted(pattern), regex->error());
  return regex;
}

}  // namespace fuseline::ops
