#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "fuseline/value.h"

// Making tensors and rearranging their elements.
namespace fuseline {

// With a shape, a scalar fills it and anything else is reshaped to it.
Tensor constant(const Value& value, std::optional<DType> dtype = std::nullopt,
                const Value& shape = {}, std::string_view name = {});
// Never casts a Tensor. `dtype_hint` is used only where the value can take it.
Value convert_to_tensor(const Value& value, std::optional<DType> dtype = std::nullopt,
                        std::optional<DType> dtype_hint = std::nullopt, std::string_view name = {});
Value zeros(const Value& shape, DType dtype = DType::kFloat32, std::string_view name = {});
Value ones(const Value& shape, DType dtype = DType::kFloat32, std::string_view name = {});
Value zeros_like(const Value& input, std::optional<DType> dtype = std::nullopt,
                 std::string_view name = {});
Value ones_like(const Value& input, std::optional<DType> dtype = std::nullopt,
                std::string_view name = {});
Value fill(const Value& dims, const Value& value, std::string_view name = {});
Value range(const Value& start, const Value& limit = {}, const Value& delta = 1,
            std::optional<DType> dtype = std::nullopt, std::string_view name = {});

// Whether each position is below each length: [lengths..., maxlen]. The default is the longest.
Value sequence_mask(const Value& lengths, const Value& maxlen = {}, DType dtype = DType::kBool,
                    std::string_view name = {});

struct OneHotOptions {
  Value on_value{};
  Value off_value{};
  int axis = -1;
  std::optional<DType> dtype{};
  std::string_view name{};
};
Value one_hot(const Value& indices, const Value& depth, const OneHotOptions& options = {});

Value shape(const Value& input, DType out_type = DType::kInt32, std::string_view name = {});
Value size(const Value& input, DType out_type = DType::kInt32, std::string_view name = {});
Value rank(const Value& input, std::string_view name = {});

Value identity(const Value& input, std::string_view name = {});
Value reshape(const Value& tensor, const Value& shape, std::string_view name = {});
Value expand_dims(const Value& input, int axis, std::string_view name = {});
Value squeeze(const Value& input, const Value& axis = {}, std::string_view name = {});
Value transpose(const Value& a, const Value& perm = {}, std::string_view name = {});
Value tile(const Value& input, const Value& multiples, std::string_view name = {});
Value broadcast_to(const Value& input, const Value& shape, std::string_view name = {});
Value reverse(const Value& tensor, const Value& axis, std::string_view name = {});
// `x`, after a check of its shape. A size that is none or -1 fits any.
Value ensure_shape(const Value& x, const Value& shape, std::string_view name = {});

struct PadOptions {
  std::string mode = "CONSTANT";  // Or "REFLECT" or "SYMMETRIC".
  Value constant_values = 0;
  std::string_view name{};
};
// `paddings` is [rank, 2]: how many to add before and after each axis.
Value pad(const Value& tensor, const Value& paddings, const PadOptions& options = {});

// Any of `values` may be ragged.
Value concat(const Value& values, int axis, std::string_view name = {});
Value stack(const Value& values, int axis = 0, std::string_view name = {});
Value::List unstack(const Value& value, std::optional<std::int64_t> num = std::nullopt,
                    int axis = 0, std::string_view name = {});
Value::List split(const Value& value, const Value& num_or_size_splits, int axis = 0,
                  std::string_view name = {});

struct GatherOptions {
  std::optional<int> axis{};  // The default is the first axis after the batch dimensions.
  int batch_dims = 0;
  std::string_view name{};
};
// Either argument may be ragged.
Value gather(const Value& params, const Value& indices, const GatherOptions& options = {});
Value gather_nd(const Value& params, const Value& indices, int batch_dims = 0,
                std::string_view name = {});
// A size of -1 takes the rest of its axis.
Value slice(const Value& input, const Value& begin, const Value& size, std::string_view name = {});
// Where each value would go in its row of `sorted_sequence`: "left" or "right" of its equals.
Value searchsorted(const Value& sorted_sequence, const Value& values,
                   std::string_view side = "left", DType out_type = DType::kInt32,
                   std::string_view name = {});
Value boolean_mask(const Value& tensor, const Value& mask, int axis = 0,
                   std::string_view name = {});
// Picks from `x` or `y`. With neither, gives the coordinates at which `condition` holds.
Value where(const Value& condition, const Value& x = {}, const Value& y = {},
            std::string_view name = {});

// The slices of `data` for which `partitions` is 0, those for which it is 1, and so on.
Value::List dynamic_partition(const Value& data, const Value& partitions, int num_partitions,
                              std::string_view name = {});
// From two lists of tensors: result[indices[m][i, ...]] = data[m][i, ...]. The last of several
// wins, and a row that no index names is zeros.
Value dynamic_stitch(const Value& indices, const Value& data, std::string_view name = {});

// The parts of a Python subscript: 2, start:stop:step, None and "...".
struct Slice {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};
// A slice whose bounds are scalar tensors, which may be traced. One that is undefined is left out.
struct TensorSlice {
  Tensor from{};
  Tensor to{};
  Tensor by{};
};
// A Tensor is a scalar index.
using Subscript = std::variant<std::int64_t, Slice, NewAxis, Ellipsis, Tensor, TensorSlice>;

// Python's tensor[key], for a dense or ragged tensor: subscript(x, {Slice{.stop = 2}, 0}).
Value subscript(const Value& tensor, const std::vector<Subscript>& key);

}  // namespace fuseline
