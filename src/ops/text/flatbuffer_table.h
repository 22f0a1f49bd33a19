#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "core/check.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {

// The root table of a flatbuffer in a uint8 tensor. Fields go by their order in the schema, and
// each is verified as it is read, so a call pays nothing for the size of the buffer.
class FlatbufferTable {
 public:
  FlatbufferTable(const Tensor& bytes, std::string_view role)
      : role_(role), bytes_(aligned(bytes, role)), verifier_(start(), bytes_.byte_size()) {
    const flatbuffers::uoffset_t root = verifier_.VerifyOffset(0);
    expect(root != 0 && verifier_.VerifyTableStart(start() + root));
    table_ = reinterpret_cast<const flatbuffers::Table*>(start() + root);
  }

  // Refuses a buffer that is damaged.
  void expect(bool is_sound) const { FL_CHECK(is_sound, "{} is damaged", role_); }

  template <typename T>
  T scalar(int field) const {
    expect(table_->VerifyField<T>(verifier_, slot(field), sizeof(T)));
    return table_->GetField<T>(slot(field), 0);
  }

  // T is made of `Word`s.
  template <typename T, typename Word = T>
  std::span<const T> vector(int field) const {
    static_assert(alignof(T) == sizeof(Word) && sizeof(Word) <= sizeof(flatbuffers::uoffset_t));
    expect(table_->VerifyOffset(verifier_, slot(field)));
    const auto* vector = table_->GetPointer<const flatbuffers::Vector<Word>*>(slot(field));
    if (vector == nullptr) return {};
    expect(
        verifier_.VerifyVectorOrString(reinterpret_cast<const std::uint8_t*>(vector), sizeof(T)));
    return {reinterpret_cast<const T*>(vector->data()), vector->size()};
  }

  std::string_view string(int field) const {
    const std::span<const char> text = vector<char>(field);
    return {text.data(), text.size()};
  }

  // What an element of a vector of strings points to.
  std::string_view string_at(const flatbuffers::uoffset_t& element) const {
    const auto* place = reinterpret_cast<const std::uint8_t*>(&element);
    expect(verifier_.VerifyOffset(place - start()) != 0);
    const auto* text = reinterpret_cast<const flatbuffers::String*>(place + element);
    expect(verifier_.VerifyString(text));
    return {text->c_str(), text->size()};
  }

 private:
  static flatbuffers::voffset_t slot(int field) {
    return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
  }

  static Tensor aligned(const Tensor& bytes, std::string_view role) {
    expect_dtype(bytes, DType::kUInt8, role);
    FL_CHECK(bytes.byte_size() < FLATBUFFERS_MAX_BUFFER_SIZE, "{} is larger than 2 GB", role);
    const auto address = reinterpret_cast<std::uintptr_t>(bytes.bytes());
    return address % sizeof(flatbuffers::uoffset_t) == 0 ? bytes : bytes.clone();
  }

  const std::uint8_t* start() const { return bytes_.data<std::uint8_t>().data(); }

  std::string_view role_;
  Tensor bytes_;
  flatbuffers::Verifier verifier_;
  const flatbuffers::Table* table_;
};

}  // namespace fuseline::ops
