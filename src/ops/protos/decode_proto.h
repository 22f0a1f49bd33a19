#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ops/op.h"

namespace fuseline::ops {

class MessageType;

// (messages) -> how many values each field has in each message, and then a tensor for each field.
// Its last axis is as long as the most values in a message, or 1, and is padded with the default.
class DecodeProto final : public Op {
 public:
  struct Field {
    int number;
    int type;  // A FieldDescriptor::Type.
    bool is_repeated;
    Tensor default_value;  // A scalar of the output's dtype.
  };

  explicit DecodeProto(AttrReader& attrs);
  ~DecodeProto() override;

  // In the order of their outputs.
  std::span<const Field> fields() const { return fields_; }
  bool reads_text() const { return reads_text_; }

  Types infer(const OperandTypes& in) const override;
  void map_axes(const OperandTypes& in, AxisMap& map) const override;
  void run(Call& call) const override;

 private:
  template <typename OnValue>
  void scan(std::string_view message, const OnValue& on_value) const;
  Tensor rewritten(const Tensor& messages, Context& context) const;

  std::string type_name_;
  bool reads_text_ = false;
  std::vector<Field> fields_;
  std::vector<std::pair<int, int>> by_number_;    // Each field's number and position, sorted.
  std::unique_ptr<const MessageType> rewriting_;  // Null unless messages are rewritten first.
};

}  // namespace fuseline::ops
