#include "ops/parsing/record_parser.h"

#include <algorithm>

#include "ops/axis_map.h"
#include "ops/deadline_checker.h"
#include "ops/features/hashing.h"
#include "ops/inference.h"
#include "ops/parsing/feature_outputs.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

using Batching = RecordSchema::Batching;
using Layout = FeatureRequest::Layout;

Type counts(DType dtype, std::optional<Dims> shape) {
  return non_negative(Type(dtype, std::move(shape)));
}

// `batch` is the shape of the records: one size or none, or absent if that is not known.
void infer_feature(const FeatureRequest& feature, const std::optional<Dims>& batch, Types& out) {
  Type& values = out[feature.values_output] = Type::vector(feature.dtype);
  if (feature.hash_buckets != nullptr) {
    values.dtype = DType::kInt64;
    values.range = feature.hash_buckets->range();
  }
  switch (feature.layout) {
    case Layout::kDense:
    case Layout::kPadded:
      values.shape = batch;
      if (batch) {
        if (feature.is_list || feature.layout == Layout::kPadded) values.shape->emplace_back();
        values.shape->insert(values.shape->end(), feature.shape.begin(), feature.shape.end());
      }
      if (feature.rows_output != FeatureRequest::kNone) {
        out[feature.rows_output] = counts(DType::kInt64, batch);
      }
      return;
    case Layout::kRagged: {
      const bool is_batched = batch && !batch->empty();
      std::optional<Dims> splits = Dims{Dim()};
      if (!is_batched) splits.reset();
      out[feature.rows_output] = counts(feature.splits_dtype, splits);
      if (feature.is_list) out[feature.extra_output] = counts(feature.splits_dtype, Dims{Dim()});
      return;
    }
    case Layout::kSparse: {
      std::optional<Dims> extent = batch;
      if (extent) extent->resize(extent->size() + (feature.is_list ? 2 : 1));
      const Dim rank = extent ? Dim(extent->size()) : Dim();
      out[feature.rows_output] = counts(DType::kInt64, Dims{Dim(), rank});
      if (feature.limits_output != FeatureRequest::kNone)
        out[feature.limits_output] = counts(DType::kInt64, batch);
      out[feature.extra_output] = counts(DType::kInt64, Dims{rank});
      out[feature.extra_output].elements = extent;
      return;
    }
  }
}

void map_feature(const FeatureRequest& feature, AxisMap::Label rows, AxisMap& map) {
  const Out values(feature.values_output);
  if (feature.layout == Layout::kDense || feature.layout == Layout::kPadded) {
    map.mark(values, {rows});
    if (feature.is_list || feature.layout == Layout::kPadded) {
      map.pad(values, {.axis = 1, .value_operand = feature.default_operand});
    }
    if (feature.rows_output != FeatureRequest::kNone) map.mark(Out(feature.rows_output), {rows});
  } else if (feature.layout == Layout::kSparse) {
    const AxisMap::List list = map.new_list(rows);
    map.sparse(list, Out(feature.rows_output), values, Out(feature.extra_output));
    if (feature.limits_output == FeatureRequest::kNone) return;
    map.partition(list, Out(feature.limits_output), AxisMap::Form::kLimits);
  } else if (!feature.is_list) {
    map.ragged(map.new_list(rows), values, Out(feature.rows_output), AxisMap::Form::kSplits);
  }
}

void mark_lists_that_may_be_absent(const Tensor& absence, RecordSchema& schema) {
  std::int64_t position = 0;
  for (FeatureRequest& feature : schema.features) {
    if (!feature.is_list || feature.layout != Layout::kDense) continue;
    if (absence.dtype() == DType::kBool) {
      FL_CHECK(position < absence.size(), "expected a flag for each dense feature list, found {}",
               absence.size());
      feature.may_be_absent = absence.data<bool>()[position++];
    } else {
      const auto names = strings_of(absence, "feature_list_dense_missing_assumed_empty");
      feature.may_be_absent = std::find(names.begin(), names.end(), feature.name) != names.end();
    }
  }
}

}  // namespace

RecordParser::RecordParser(AttrReader& attrs, RecordSchema (*read_schema)(AttrReader&))
    : schema_(read_schema(attrs)) {
  const Ints hash_buckets = attrs.get<Ints>("column_buckets", {});
  if (!hash_buckets.empty()) schema_.batching = Batching::kVector;
  FL_CHECK(hash_buckets.size() <= schema_.sparse_count(),
           "expected column_buckets for at most {} features, found {}", schema_.sparse_count(),
           hash_buckets.size());
  for (std::size_t i = 0; i < hash_buckets.size(); ++i) {
    FeatureRequest& feature = schema_.features[i];
    feature.limits_output = schema_.output_count++;
    if (hash_buckets[i] != 0)
      feature.hash_buckets = std::make_shared<const Buckets>(hash_buckets[i]);
  }
}

std::optional<RecordSchema> RecordParser::named_schema(const OperandLookup& operand) const {
  RecordSchema schema = schema_;
  for (FeatureRequest& feature : schema.features) {
    if (feature.name_operand == FeatureRequest::kNone) continue;
    const Tensor* names = operand(feature.name_operand);
    if (names == nullptr) return std::nullopt;
    FL_CHECK(feature.name_position < names->size(), "expected a key for each feature, found {}",
             names->size());
    feature.name = strings_of(*names, "keys")[feature.name_position];
  }
  if (schema.absence_operand != FeatureRequest::kNone) {
    const Tensor* absence = operand(schema.absence_operand);
    if (absence == nullptr) return std::nullopt;
    mark_lists_that_may_be_absent(*absence, schema);
  }
  return schema;
}

Types RecordParser::infer(const OperandTypes& in) const {
  std::optional<Dims> batch;
  if (schema_.batching == Batching::kVector || in[0].rank() == 1) batch = Dims{in[0].dim(0)};
  if (schema_.batching == Batching::kScalar) batch = Dims{};
  if (schema_.batching == Batching::kEither && in[0].rank() == 0) batch = Dims{};
  Types out(schema_.output_count);
  for (const FeatureRequest& feature : schema_.features) infer_feature(feature, batch, out);
  return out;
}

void RecordParser::map_axes(const OperandTypes& in, AxisMap& map) const {
  if (schema_.batching == Batching::kScalar || in[0].rank() == 0) return;
  const AxisMap::Label rows = map.label(In(0), 0);
  for (const FeatureRequest& feature : schema_.features) map_feature(feature, rows, map);
}

void RecordParser::lower(const OperandTypes& in, WeightPacker& /*packer*/) {
  auto schema =
      named_schema([&](int i) { return in[i].constant.defined() ? &in[i].constant : nullptr; });
  if (schema) reader_ = std::make_unique<const RecordReader>(*std::move(schema));
}

void RecordParser::run(Call& call) const {
  const auto records = strings_of(call[0], "the records");
  if (schema_.batching == Batching::kEither) {
    FL_CHECK(call[0].rank() <= 1, "expected one record or a vector of them, found shape {}",
             call[0].shape());
  } else {
    expect_rank(call[0], schema_.batching == Batching::kVector ? 1 : 0, "the records");
  }
  std::optional<RecordReader> unprepared;
  if (!reader_) unprepared.emplace(*named_schema([&](int i) { return &call[i]; }));
  const RecordReader& reader = reader_ ? *reader_ : *unprepared;

  const std::vector<FeatureRequest>& features = reader.schema().features;
  const std::int64_t rows = records.size();
  const std::int64_t stride = features.size();
  Tensor scratch = call.context().allocate(DType::kUInt8, {rows, stride, sizeof(FeatureBytes)});
  auto* found = reinterpret_cast<FeatureBytes*>(scratch.mutable_bytes());
  constexpr double kNanosecondsPerFeature = 25;
  call.threads().parallel_for(rows, kNanosecondsPerFeature * stride,
                              [&](std::int64_t begin, std::int64_t end) {
                                reader.locate(call.context(), call[0], begin, end, found);
                              });
  call.context().check_deadline();
  DeadlineChecker deadline(call.context());

  OutputArena arena(call);
  for (std::int64_t i = 0; i < stride; ++i) {
    write_feature(features[i], {found + i, rows, stride}, call, arena);
    deadline.step(call.output(features[i].values_output).size());
  }
}

}  // namespace fuseline::ops
