#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/inference.h"
#include "ops/registry.h"
#include "ops/strings/text.h"
#include "ops/text/characters.h"
#include "ops/text/double_array.h"
#include "ops/text/flatbuffer_table.h"

namespace fuseline::ops {
namespace {

// What the model replaces each character with.
class Replacements {
 public:
  explicit Replacements(const Tensor& model)
      : model_(model, "the normalizer's model"),
        trie_(model_.vector<std::uint32_t>(kTrie)),
        entry_of_nul_(model_.scalar<std::uint32_t>(kEntryOfNul)),
        pool_(model_.string(kPool)) {}

  // Absent if the character stays.
  std::optional<std::string_view> of(std::string_view character) const {
    std::uint32_t entry = entry_of_nul_;
    if (character.front() != '\0') {
      DoubleArray::Node node = DoubleArray::kRoot;
      entry = trie_.follow(node, character) ? trie_.value(node).value_or(0) : 0;
    }
    if ((entry & kChangesBit) == 0) return std::nullopt;
    const std::size_t size = entry % kSizes;
    const std::size_t start = size == 0 ? 0 : entry % kChangesBit / kSizes;
    model_.expect(start + size <= pool_.size());
    return pool_.substr(start, size);
  }

 private:
  enum Field : std::uint8_t { kLowersCase, kTrie, kEntryOfNul, kPool };
  // An entry is a flag, a place in the pool and a size.
  static constexpr std::uint32_t kChangesBit = 1U << 30;
  static constexpr std::uint32_t kSizes = 64;

  FlatbufferTable model_;
  DoubleArray trie_;
  std::uint32_t entry_of_nul_;
  std::string_view pool_;
};

// (strings, model) -> (strings, offsets, their row splits). There is an offset into the original
// for each byte of a result, and one for its end.
class FastBertNormalize final : public Op {
 public:
  explicit FastBertNormalize(AttrReader& attrs)
      : gives_offsets_(attrs.get<bool>("get_offsets", false)) {}

  Types infer(const OperandTypes& in) const override {
    return {Type::vector(DType::kString, in[0].dim(0)), non_negative(Type::vector(DType::kInt64)),
            non_negative(Type::vector(DType::kInt64, in[0].dim(0) + 1))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep(In(0), 0, Out(0), 0);
    map.convert(0);
    map.ragged(map.new_list(map.label(In(0), 0)), Out(1), Out(2), AxisMap::Form::kSplits);
  }

  void run(Call& call) const override {
    expect_rank(call[0], 1, "input_values");
    const Replacements replacements(call[1]);
    BudgetedString result;
    BudgetedVector<std::int64_t> offsets;
    BudgetedVector<std::int64_t> splits{0};
    map_strings(call, [&](std::string_view text) {
      result.clear();
      for (std::string_view rest = text; !rest.empty();) {
        const std::size_t at = text.size() - rest.size();
        take_utf8_character(rest);
        const std::string_view character = text.substr(at, text.size() - rest.size() - at);
        const std::optional<std::string_view> replacement = replacements.of(character);
        const std::string_view spelled = replacement.value_or(character);
        for (std::size_t i = 0; i < spelled.size(); ++i) {
          result += spelled[i];
          if (gives_offsets_) offsets.push_back(replacement ? at : at + i);
        }
      }
      if (gives_offsets_) offsets.push_back(std::ssize(text));
      splits.push_back(std::ssize(offsets));
      return call.context().store_text(result);
    });
    call.output(1) = Tensor::vector<std::int64_t>(offsets);
    call.output(2) = Tensor::vector<std::int64_t>(splits);
  }

 private:
  bool gives_offsets_;
};

const OpFamily kFastNormalizeFamily{
    "text",
    {define<FastBertNormalize>("FastBertNormalize"_op,
                               {.operands = {"input_values", "fast_bert_normalizer_model"}})}};

}  // namespace
}  // namespace fuseline::ops
