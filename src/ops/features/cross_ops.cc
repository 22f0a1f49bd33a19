// TensorFlow's crossing ops, which differ in how columns arrive and in what a pick becomes.
#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/features/crossing.h"
#include "ops/features/rows.h"
#include "ops/index_operands.h"
#include "ops/ragged/row_splits.h"
#include "ops/registry.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

constexpr std::string_view kSeparator = "_X_";

using Columns = std::vector<CrossedColumn>;

int count_of(AttrReader& attrs, std::string_view types) {
  return static_cast<int>(attrs.get<DTypes>(types, {}).size());
}

// As in TensorFlow, entries are read while their rows are in order, and the rest are ignored.
CrossedColumn sparse_column(const Tensor& indices, const Tensor& values, const Tensor& extent,
                            Context& context) {
  expect_rank(values, 1, "a sparse column's values");
  expect_shape(indices, {values.size(), 2}, "a sparse column's indices");
  expect_shape(extent, {2}, "a sparse column's dense shape");
  Tensor limits = context.allocate(DType::kInt64, {spelled_shape(extent, "a dense shape")[0]});
  const auto coordinates = indices.data<std::int64_t>();
  std::int64_t row = 0;
  std::int64_t entry = 0;
  for (std::int64_t& limit : limits.mutable_data<std::int64_t>()) {
    while (entry < values.size() && coordinates[2 * entry] == row) ++entry;
    limit = entry;
    ++row;
  }
  return {values, limits};
}

CrossedColumn ragged_column(const Tensor& values, const Tensor& splits) {
  expect_rank(values, 1, "a ragged column's values");
  expect_rank(splits, 1, "a ragged column's row splits");
  const Tensor wide = as_int64(splits);
  expect_splits(wide.data<std::int64_t>(), values.size());
  return {values, wide.view(1, {wide.size() - 1})};
}

// What the first-version ops make of a pick: text, or an id.
class KeyedOutput {
 public:
  explicit KeyedOutput(AttrReader& attrs)
      : is_hashed_(attrs.get<bool>("hashed_output")),
        buckets_(cross_buckets(attrs.get<std::int64_t>("num_buckets"))),
        key_(attrs.get<std::int64_t>("hash_key")) {}

  Type type() const {
    Type values = Type::vector(is_hashed_ ? DType::kInt64 : DType::kString);
    if (is_hashed_) values.range = buckets_.range();
    return values;
  }

  Tensor cross(Columns& columns, const Tensor& limits, Context& context) const {
    if (!is_hashed_) return cross_strings(columns, limits, kSeparator, context);
    for (CrossedColumn& column : columns) column.values = fingerprints(column.values, context);
    return cross_ids(columns, limits, key_, buckets_, context);
  }

 private:
  bool is_hashed_;
  Buckets buckets_;
  std::uint64_t key_;
};

// (indices..., values..., dense shapes..., dense columns..., options...) -> a sparse matrix
class SparseCrossBase : public Op {
 public:
  explicit SparseCrossBase(AttrReader& attrs)
      : sparse_count_(count_of(attrs, "sparse_types")),
        dense_count_(count_of(attrs, "dense_types")) {}

  Types infer(const OperandTypes& in) const override {
    Dim rows;
    for (int i = 0; i < sparse_count_; ++i) {
      const auto& extent = in[2 * sparse_count_ + i].elements;
      if (extent && extent->size() == 2) rows = merge(rows, extent->front());
    }
    for (int i = 0; i < dense_count_; ++i) rows = merge(rows, in[3 * sparse_count_ + i].dim(0));
    Type indices(DType::kInt64, Dims{Dim(), 2});
    Type extent = Type::vector(DType::kInt64, 2);
    extent.elements = Dims{rows, Dim()};
    indices.range.min = extent.range.min = 0;
    return {indices, values_type(in), extent};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::Label rows = map.new_label();
    for (int i = 0; i < sparse_count_; ++i) {
      map.sparse(map.given_list(rows), In(i), In(sparse_count_ + i), In(2 * sparse_count_ + i));
    }
    for (int i = 0; i < dense_count_; ++i) map.mark(In(3 * sparse_count_ + i), {rows});
    map.sparse(map.new_list(rows), Out(0), Out(1), Out(2));
  }

  void run(Call& call) const override {
    Columns columns;
    for (int i = 0; i < sparse_count_; ++i) {
      columns.push_back(sparse_column(call[i], call[sparse_count_ + i], call[2 * sparse_count_ + i],
                                      call.context()));
    }
    for (int i = 0; i < dense_count_; ++i) {
      columns.push_back(dense_column(call[3 * sparse_count_ + i], call.context()));
    }
    const Tensor limits = cross_limits(columns, call.context());
    call.output(1) = cross(columns, limits, call);
    if (call.wants(0)) call.output(0) = row_coordinates(limits, call.context());
    call.output(2) = row_extent(limits);
  }

 protected:
  int sparse_count() const { return sparse_count_; }
  int option(int index) const { return 3 * sparse_count_ + dense_count_ + index; }

 private:
  virtual Type values_type(const OperandTypes& in) const = 0;
  virtual Tensor cross(Columns& columns, const Tensor& limits, Call& call) const = 0;

  int sparse_count_;
  int dense_count_;
};

class SparseCross final : public SparseCrossBase {
 public:
  explicit SparseCross(AttrReader& attrs) : SparseCrossBase(attrs), output_(attrs) {}

 private:
  Type values_type(const OperandTypes& /*in*/) const override { return output_.type(); }
  Tensor cross(Columns& columns, const Tensor& limits, Call& call) const override {
    return output_.cross(columns, limits, call.context());
  }

  KeyedOutput output_;
};

// Its option is the separator.
class SparseCrossV2 final : public SparseCrossBase {
 public:
  using SparseCrossBase::SparseCrossBase;

 private:
  Type values_type(const OperandTypes& /*in*/) const override {
    return Type::vector(DType::kString);
  }
  Tensor cross(Columns& columns, const Tensor& limits, Call& call) const override {
    return cross_strings(columns, limits, scalar_string(call[option(0)], "sep"), call.context());
  }
};

// Its options are the number of buckets, whether to salt the hash, and the salt.
class SparseCrossHashed final : public SparseCrossBase {
 public:
  using SparseCrossBase::SparseCrossBase;

 private:
  Type values_type(const OperandTypes& in) const override {
    Type ids = Type::vector(DType::kInt64);
    ids.range = cross_buckets(in[option(0)].single_int().value_or(0)).range();
    return ids;
  }

  Tensor cross(Columns& columns, const Tensor& limits, Call& call) const override {
    const bool is_salted = to_int(call[option(1)]) != 0;
    expect_shape(call[option(2)], {2}, "salt");
    const auto words = call[option(2)].data<std::int64_t>();
    const Salt salt{static_cast<std::uint64_t>(words[0]), static_cast<std::uint64_t>(words[1])};

    DeadlineChecker deadline(call.context());
    for (int i = 0; i < columns.size(); ++i) {
      const Tensor& values = columns[i].values;
      const bool is_text = values.dtype() == DType::kString;
      if (!is_text && !is_salted && i >= sparse_count()) continue;
      Tensor hashes = call.context().allocate(DType::kInt64, values.shape());
      for (std::int64_t at = 0; at < values.size(); ++at) {
        // TensorFlow hashes only the low four bytes of an integer.
        const std::string_view bytes =
            is_text ? values.data<std::string_view>()[at]
                    : std::string_view(
                          reinterpret_cast<const char*>(&values.data<std::int64_t>()[at]), 4);
        deadline.step(bytes.size());
        hashes.mutable_data<std::int64_t>()[at] =
            is_salted ? salted_hash(salt, bytes) : fingerprint(bytes);
      }
      columns[i].values = std::move(hashes);
    }
    return cross_ids(columns, limits, std::nullopt, cross_buckets(to_int(call[option(0)])),
                     call.context());
  }
};

// (ragged values..., row splits..., indices..., sparse values..., dense shapes..., dense
// columns...)
// -> values and row splits. `input_order` has an R, S or D for each column.
class RaggedCross final : public Op {
 public:
  explicit RaggedCross(AttrReader& attrs)
      : order_(attrs.get<std::string>("input_order")),
        splits_dtype_(index_dtype(attrs, "out_row_splits_type", DType::kInt64)),
        output_(attrs) {
    FL_CHECK(order_.find_first_not_of("RSD") == std::string::npos,
             "expected an input_order of R, S and D, found {}", quoted(order_));
  }

  Types infer(const OperandTypes& /*in*/) const override {
    Type splits = Type::vector(splits_dtype_);
    splits.range.min = 0;
    return {output_.type(), splits};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const int ragged = std::count(order_.begin(), order_.end(), 'R');
    const int sparse = std::count(order_.begin(), order_.end(), 'S');
    const AxisMap::Label rows = map.new_label();
    for (int i = 0; i < ragged; ++i) {
      map.ragged(map.given_list(rows), In(i), In(ragged + i), AxisMap::Form::kSplits);
    }
    for (int i = 2 * ragged; i < 2 * ragged + sparse; ++i) {
      map.sparse(map.given_list(rows), In(i), In(sparse + i), In(2 * sparse + i));
    }
    for (int i = 2 * ragged + 3 * sparse; i < in.size(); ++i) map.mark(In(i), {rows});
    map.ragged(map.new_list(rows), Out(0), Out(1), AxisMap::Form::kSplits);
  }

  void run(Call& call) const override {
    const int ragged_count = std::count(order_.begin(), order_.end(), 'R');
    const int sparse_count = std::count(order_.begin(), order_.end(), 'S');
    int ragged = 0;
    int sparse = 2 * ragged_count;
    int dense = sparse + 3 * sparse_count;
    Columns columns;
    for (const char kind : order_) {
      if (kind == 'R') {
        columns.push_back(ragged_column(call[ragged], call[ragged + ragged_count]));
        ++ragged;
      } else if (kind == 'S') {
        columns.push_back(sparse_column(call[sparse], call[sparse + sparse_count],
                                        call[sparse + 2 * sparse_count], call.context()));
        ++sparse;
      } else {
        columns.push_back(dense_column(call[dense++], call.context()));
      }
    }
    const Tensor limits = cross_limits(columns, call.context());
    call.output(0) = output_.cross(columns, limits, call.context());
    std::vector<std::int64_t> splits = to_ints(limits);
    splits.insert(splits.begin(), 0);
    call.output(1) = index_vector(call.context(), splits_dtype_, splits);
  }

 private:
  std::string order_;
  DType splits_dtype_;
  KeyedOutput output_;
};

const OpFamily kCrossFamily{
    "features",
    {define<SparseCross>("SparseCross"_op,
                         {.operands = {variadic("indices"), variadic("values"), variadic("shapes"),
                                       variadic("dense_inputs")}}),
     define<SparseCrossV2>("SparseCrossV2"_op,
                           {.operands = {variadic("indices"), variadic("values"),
                                         variadic("shapes"), variadic("dense_inputs"), "sep"}}),
     define<SparseCrossHashed>(
         "SparseCrossHashed"_op,
         {.operands = {variadic("indices"), variadic("values"), variadic("shapes"),
                       variadic("dense_inputs"), "num_buckets", "strong_hash", "salt"}}),
     define<RaggedCross>("RaggedCross"_op,
                         {.operands = {variadic("ragged_values"), variadic("ragged_row_splits"),
                                       variadic("sparse_indices"), variadic("sparse_values"),
                                       variadic("sparse_shape"), variadic("dense_inputs")}})}};

}  // namespace
}  // namespace fuseline::ops
