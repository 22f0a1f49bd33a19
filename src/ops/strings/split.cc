// Ops that cut strings into tokens.

#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/registry.h"
#include "ops/strings/find.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

// One string may hold millions, so it is their number that counts as work.
class Tokens {
 public:
  explicit Tokens(const Context& context) : deadline_(context) {}

  void add(std::string_view token) {
    deadline_.step(token.size());
    all_.push_back(token);
  }
  void skip(std::size_t bytes) { deadline_.step(bytes); }

  std::span<const std::string_view> all() const { return all_; }

 private:
  DeadlineChecker deadline_;
  BudgetedVector<std::string_view> all_;
};

// (strings, delimiter) -> a sparse matrix with a row of tokens for each string.
class Splitter : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Type indices(DType::kInt64, Dims{Dim(), 2});
    Type shape = Type::vector(DType::kInt64, 2);
    shape.elements = Dims{in[0].dim(0), Dim()};
    indices.range.min = shape.range.min = 0;
    return {indices, Type::vector(DType::kString), shape};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.convert(0, 1);
    map.sparse(map.new_list(map.label(In(0), 0)), Out(0), Out(1), Out(2));
  }

  void run(Call& call) const override {
    expect_rank(call[0], 1, "input");
    const std::string delimiter = effective(scalar_string(call[1], "the delimiter"));
    Tokens tokens(call.context());
    std::vector<std::int64_t> lengths;
    for (const std::string_view text : strings_of(call[0], "input")) {
      tokens.skip(text.size());
      const std::size_t before = tokens.all().size();
      split(text, delimiter, tokens);
      lengths.push_back(tokens.all().size() - before);
    }

    const std::int64_t count = tokens.all().size();
    std::int64_t* index =
        call.allocate(0, DType::kInt64, {count, 2}).mutable_data<std::int64_t>().data();
    std::int64_t longest = 0;
    DeadlineChecker deadline(call.context());
    for (std::size_t row = 0; row < lengths.size(); ++row) {
      longest = std::max(longest, lengths[row]);
      for (std::int64_t column = 0; column < lengths[row]; ++column) {
        deadline.step();
        *index++ = row;
        *index++ = column;
      }
    }
    std::copy(tokens.all().begin(), tokens.all().end(),
              call.allocate(1, DType::kString, {count}).mutable_data<std::string_view>().begin());
    call.output(2) = Tensor::vector({call[0].size(), longest});
  }

 private:
  virtual std::string effective(std::string_view delimiter) const { return std::string(delimiter); }
  virtual void split(std::string_view text, std::string_view delimiter, Tokens& tokens) const = 0;
};

// Cuts at any of the delimiter's bytes, or between all bytes if it has none.
class StringSplit final : public Splitter {
 public:
  explicit StringSplit(AttrReader& attrs) : skip_empty_(attrs.get<bool>("skip_empty", true)) {}

 private:
  // Each byte once, since every byte of the text is looked for among them.
  std::string effective(std::string_view delimiter) const override {
    std::string distinct;
    for (const char byte : delimiter) {
      if (distinct.find(byte) == std::string::npos) distinct += byte;
    }
    return distinct;
  }

  void split(std::string_view text, std::string_view delimiter, Tokens& tokens) const override {
    if (delimiter.empty() || text.empty()) {
      for (const char& byte : text) tokens.add({&byte, 1});
      return;
    }
    while (true) {
      const std::size_t cut =
          delimiter.size() == 1 ? text.find(delimiter[0]) : text.find_first_of(delimiter);
      const std::string_view token = text.substr(0, cut);
      if (token.empty() && skip_empty_) {
        tokens.skip(1);
      } else {
        tokens.add(token);
      }
      if (cut == std::string_view::npos) return;
      text.remove_prefix(cut + 1);
    }
  }

  bool skip_empty_;
};

// Cuts at the whole delimiter, or at runs of space if it is empty.
class StringSplitV2 final : public Splitter {
 public:
  explicit StringSplitV2(AttrReader& attrs) : most_cuts_(attrs.get<std::int64_t>("maxsplit", -1)) {}

 private:
  void split(std::string_view text, std::string_view delimiter, Tokens& tokens) const override {
    for (std::int64_t cuts = 0; cuts != most_cuts_; ++cuts) {
      if (delimiter.empty()) {
        text = without_leading_space(text);
        if (text.empty()) return;
        tokens.add({text.begin(), std::find_if(text.begin(), text.end(), is_ascii_space)});
        text = without_leading_space(text.substr(tokens.all().back().size()));
      } else {
        const std::size_t cut = find_in(text, delimiter);
        if (cut == std::string_view::npos) break;
        tokens.add(text.substr(0, cut));
        text.remove_prefix(cut + delimiter.size());
      }
    }
    tokens.add(text);
  }

  std::int64_t most_cuts_;
};

const OpFamily kSplitFamily{
    "strings",
    {define<StringSplit>("StringSplit"_op, {.operands = {"input", "delimiter"}}),
     define<StringSplitV2>("StringSplitV2"_op, {.operands = {"input", "sep"}})}};

}  // namespace
}  // namespace fuseline::ops
