#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "ops/op.h"
#include "ops/parsing/record_reader.h"
#include "ops/parsing/schema.h"

namespace fuseline::ops {

// Every op that parses Examples or SequenceExamples. The records are its first operand.
//
// FeatureColumnPass adds the attribute `column_buckets`, with an entry for each sparse feature.
// Each of these then has a further output, its row limits, and is hashed unless its entry is 0.
class RecordParser final : public Op {
 public:
  // An operand's value, or null if it is not known.
  using OperandLookup = std::function<const Tensor*(int index)>;

  RecordParser(AttrReader& attrs, RecordSchema (*read_schema)(AttrReader&));

  // Names that are operands are still empty here.
  const RecordSchema& schema() const { return schema_; }
  // Absent unless all those operands are known.
  std::optional<RecordSchema> named_schema(const OperandLookup& operand) const;

  Types infer(const OperandTypes& in) const override;
  void map_axes(const OperandTypes& in, AxisMap& map) const override;
  void lower(const OperandTypes& in, WeightPacker& packer) override;
  void run(Call& call) const override;

 private:
  RecordSchema schema_;
  std::unique_ptr<const RecordReader> reader_;
};

}  // namespace fuseline::ops
