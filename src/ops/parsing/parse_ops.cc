// How each of TensorFlow's parsing ops spells its schema.
#include <algorithm>
#include <set>

#include "ops/parsing/record_parser.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

using Batching = RecordSchema::Batching;
using Layout = FeatureRequest::Layout;

// Features that an op lists together. Their outputs come role by role, in the order of the calls
// that make the groups.
class Group {
 public:
  Group(RecordSchema& schema, const DTypes& dtypes, Layout layout,
        std::initializer_list<int FeatureRequest::*> outputs)
      : schema_(schema), first_(schema.features.size()), size_(dtypes.size()) {
    for (const DType dtype : dtypes) {
      FL_CHECK(dtype == DType::kString || dtype == DType::kFloat32 || dtype == DType::kInt64,
               "expected features of type string, float32 or int64, found {}", dtype);
      schema.features.push_back({.layout = layout, .dtype = dtype});
    }
    for (const auto output : outputs) add_output(output);
  }

  Group& add_output(int FeatureRequest::* output) {
    for (FeatureRequest& feature : features()) feature.*output = schema_.output_count++;
    return *this;
  }
  Group& as_lists() {
    for (FeatureRequest& feature : features()) {
      FL_CHECK(feature.layout != Layout::kPadded, "the steps of a feature list need a known shape");
      feature.is_list = true;
    }
    return *this;
  }

  Group& named(const Strings& names) {
    expect_one_each(names.size(), "key");
    for (int i = 0; i < size_; ++i) features()[i].name = names[i];
    return *this;
  }
  Group& named_by_vector(int operand) {
    for (int i = 0; i < size_; ++i) {
      features()[i].name_operand = operand;
      features()[i].name_position = i;
    }
    return *this;
  }
  // These two take an operand for each feature, and advance `operand` past them.
  Group& named_by_scalars(int& operand) { return take(&FeatureRequest::name_operand, operand); }
  Group& with_defaults(int& operand) { return take(&FeatureRequest::default_operand, operand); }

  Group& with_shapes(const PartialShapes& shapes) {
    expect_one_each(shapes.size(), "shape");
    for (int i = 0; i < size_; ++i) {
      FL_CHECK(shapes[i], "the shape of a dense feature needs a known rank");
      FeatureRequest& feature = features()[i];
      feature.shape = Shape(*shapes[i]);
      if (feature.shape.rank() > 0 && feature.shape[0] < 0) {
        feature.layout = Layout::kPadded;
        feature.shape.erase(0);
      }
      FL_CHECK(std::all_of(feature.shape.begin(), feature.shape.end(),
                           [](auto size) { return size >= 0; }),
               "only the first dimension of a dense feature may be dynamic, found {}",
               fuseline::to_string(shapes[i]));
    }
    return *this;
  }
  Group& with_splits(const DTypes& dtypes) {
    expect_one_each(dtypes.size(), "type of row splits");
    for (int i = 0; i < size_; ++i) {
      FL_CHECK(dtypes[i] == DType::kInt32 || dtypes[i] == DType::kInt64,
               "expected row splits of type int32 or int64, found {}", dtypes[i]);
      features()[i].splits_dtype = dtypes[i];
    }
    return *this;
  }
  Group& may_be_absent(const Strings& names) {
    const std::set<std::string_view> named(names.begin(), names.end());
    for (FeatureRequest& feature : features()) feature.may_be_absent = named.contains(feature.name);
    return *this;
  }

 private:
  std::span<FeatureRequest> features() {
    return std::span(schema_.features).subspan(first_, size_);
  }

  void expect_one_each(std::size_t count, std::string_view what) const {
    FL_CHECK(count == size_, "expected a {} for each of {} features, found {}", what, size_, count);
  }
  Group& take(int FeatureRequest::* role, int& operand) {
    for (FeatureRequest& feature : features()) feature.*role = operand++;
    return *this;
  }

  RecordSchema& schema_;
  int first_;
  int size_;
};

// Makes groups from the attributes whose names start with a prefix.
struct Section {
  RecordSchema& schema;
  AttrReader& attrs;
  std::string prefix{};

  Strings keys(std::string_view kind) const {
    return attrs.get<Strings>(prefix + std::string(kind) + "_keys", {});
  }
  Group sparse() const {
    return {schema,
            attrs.get<DTypes>(prefix + "sparse_types", {}),
            Layout::kSparse,
            {&FeatureRequest::rows_output, &FeatureRequest::values_output,
             &FeatureRequest::extra_output}};
  }
  Group dense(std::string_view types_attribute) const {
    return Group(schema, attrs.get<DTypes>(types_attribute, {}), Layout::kDense,
                 {&FeatureRequest::values_output})
        .with_shapes(attrs.get<PartialShapes>(prefix + "dense_shapes", {}));
  }
  Group ragged() const {
    return Group(schema, attrs.get<DTypes>(prefix + "ragged_value_types", {}), Layout::kRagged,
                 {&FeatureRequest::values_output, &FeatureRequest::rows_output})
        .with_splits(attrs.get<DTypes>(prefix + "ragged_split_types", {}));
  }
};

// (records, names, sparse keys..., dense keys..., defaults...)
RecordSchema example(AttrReader& attrs) {
  RecordSchema schema{.batching = Batching::kVector};
  const Section features{schema, attrs};
  int operand = 2;
  features.sparse().named_by_scalars(operand);
  features.dense("Tdense").named_by_scalars(operand).with_defaults(operand);
  return schema;
}

// (records, names, sparse keys, dense keys, ragged keys, defaults...)
RecordSchema example_v2(AttrReader& attrs) {
  RecordSchema schema;
  const Section features{schema, attrs};
  int operand = 5;
  features.sparse().named_by_vector(2);
  features.dense("Tdense").named_by_vector(3).with_defaults(operand);
  features.ragged().named_by_vector(4);
  return schema;
}

// (record, defaults...)
RecordSchema single_example(AttrReader& attrs) {
  RecordSchema schema{.batching = Batching::kScalar};
  const Section features{schema, attrs};
  int operand = 1;
  features.sparse().named(features.keys("sparse"));
  features.dense("Tdense").named(features.keys("dense")).with_defaults(operand);
  return schema;
}

// (records, names, defaults...)
RecordSchema sequence_example(AttrReader& attrs) {
  RecordSchema schema{.is_sequence = true, .batching = Batching::kVector};
  const Section context{schema, attrs, "context_"};
  const Section lists{schema, attrs, "feature_list_"};
  int operand = 2;
  context.sparse().named(context.keys("sparse"));
  context.dense("Tcontext_dense").named(context.keys("dense")).with_defaults(operand);
  lists.sparse().as_lists().named(lists.keys("sparse"));
  lists.dense("feature_list_dense_types")
      .as_lists()
      .add_output(&FeatureRequest::rows_output)
      .named(lists.keys("dense"))
      .may_be_absent(attrs.get<Strings>("feature_list_dense_missing_assumed_empty", {}));
  return schema;
}

// (records, names, the context's sparse, dense and ragged keys, the same for the lists, absence,
// defaults...)
RecordSchema sequence_example_v2(AttrReader& attrs) {
  RecordSchema schema{.is_sequence = true, .absence_operand = 8};
  const Section context{schema, attrs, "context_"};
  const Section lists{schema, attrs, "feature_list_"};
  int operand = 9;
  context.sparse().named_by_vector(2);
  context.dense("Tcontext_dense").named_by_vector(3).with_defaults(operand);
  context.ragged().named_by_vector(4);
  lists.sparse().as_lists().named_by_vector(5);
  lists.dense("feature_list_dense_types")
      .as_lists()
      .add_output(&FeatureRequest::rows_output)
      .named_by_vector(6);
  lists.ragged().as_lists().add_output(&FeatureRequest::extra_output).named_by_vector(7);
  return schema;
}

// (record, absence, the context's sparse and dense keys..., the same for the lists..., defaults...,
// name)
RecordSchema single_sequence_example(AttrReader& attrs) {
  RecordSchema schema{.is_sequence = true, .batching = Batching::kScalar, .absence_operand = 1};
  const Section context{schema, attrs, "context_"};
  const Section lists{schema, attrs, "feature_list_"};
  int operand = 2;
  context.sparse().named_by_scalars(operand);
  Group dense_context = context.dense("Tcontext_dense").named_by_scalars(operand);
  lists.sparse().as_lists().named_by_scalars(operand);
  lists.dense("feature_list_dense_types").as_lists().named_by_scalars(operand);
  dense_context.with_defaults(operand);
  return schema;
}

const OpFamily kParseFamily{
    "parsing",
    {define<RecordParser, example>(
         "ParseExample"_op, {.operands = {"serialized", "names", variadic("sparse_keys"),
                                          variadic("dense_keys"), variadic("dense_defaults")}}),
     define<RecordParser, example_v2>(
         "ParseExampleV2"_op, {.operands = {"serialized", "names", "sparse_keys", "dense_keys",
                                            "ragged_keys", variadic("dense_defaults")}}),
     define<RecordParser, single_example>("ParseSingleExample"_op,
                                          {.operands = {"serialized", variadic("dense_defaults")}}),
     define<RecordParser, sequence_example>(
         "ParseSequenceExample"_op,
         {.operands = {"serialized", "debug_name", variadic("context_dense_defaults")}}),
     define<RecordParser, sequence_example_v2>(
         "ParseSequenceExampleV2"_op,
         {.operands = {"serialized", "debug_name", "context_sparse_keys", "context_dense_keys",
                       "context_ragged_keys", "feature_list_sparse_keys", "feature_list_dense_keys",
                       "feature_list_ragged_keys", "feature_list_dense_missing_assumed_empty",
                       variadic("context_dense_defaults")}}),
     define<RecordParser, single_sequence_example>(
         "ParseSingleSequenceExample"_op,
         {.operands = {"serialized", "feature_list_dense_missing_assumed_empty",
                       variadic("context_sparse_keys"), variadic("context_dense_keys"),
                       variadic("feature_list_sparse_keys"), variadic("feature_list_dense_keys"),
                       variadic("context_dense_defaults"), "debug_name"}})}};

}  // namespace
}  // namespace fuseline::ops
