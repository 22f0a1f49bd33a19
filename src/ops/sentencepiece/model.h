#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/object.h"
#include "ops/sentencepiece/normalizer.h"
#include "ops/sentencepiece/segmenters.h"
#include "ops/text/token_rows.h"

namespace fuseline::ops::sentencepiece {

// What is done to each row's pieces, in this order.
struct Framing {
  bool adds_bos;
  bool adds_eos;
  bool reverses;
};

// A SentencePiece model, held by a kResource tensor. Any number of threads may use it.
//
// SentencePiece's own library does not serve:
// - Debian ships it only as a shared library that exports its own protobuf 3.14, and a process that
//   also has the system's protobuf dies. Hiding ours would not save a program that embeds Fuseline
//   and uses protobuf itself, and renaming the symbols takes a patched copy of the binary.
// - It trusts the model. Version 0.1.97 crashes on damaged normalisation rules, on a very long
//   piece, and on many user-defined symbols that start with one another.
// - It takes a whole text in one step, which neither a timeout nor a limit on memory could end.
class Model final : public Object {
 public:
  static constexpr std::string_view kName = "a SentencePiece model";

  // Reads a ModelProto message.
  explicit Model(std::string message);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const Vocabulary& vocabulary() const { return vocabulary_; }

  // Makes a row of each text.
  void encode(std::span<const std::string_view> texts, Framing framing, Context& context,
              TokenRows& tokens) const;
  // Of the tokens, this reads the text and the id.
  std::string_view decode(BudgetedVector<Token>& tokens, Framing framing, Context& context,
                          DeadlineChecker& deadline) const;

 private:
  void place(const NormalText& normal, const Cuts& cuts, Context& context,
             BudgetedVector<Token>& row) const;
  void frame(Framing framing, Context& context, BudgetedVector<Token>& row) const;
  void append_surface(const Token& token, BudgetedString& text) const;

  std::string message_;
  std::string_view trainer_;
  Vocabulary vocabulary_;
  Normalizer normalizer_;
  Normalizer denormalizer_;
  decltype(&cut_by_unigrams) cut_;
  std::string_view bos_;
  std::string_view eos_;
  std::string_view unknown_surface_;
  // The piece of each byte, if unknown text falls back on those.
  BudgetedVector<std::int32_t> byte_ids_;
};

}  // namespace fuseline::ops::sentencepiece
