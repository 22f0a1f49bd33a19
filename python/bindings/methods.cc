#include "bindings/methods.h"

#include <algorithm>
#include <deque>

#include "eager/ragged/parts.h"
#include "fuseline/array.h"
#include "fuseline/linalg.h"
#include "fuseline/ragged.h"
#include "fuseline/sparse_tensor.h"
#include "fuseline/type_spec.h"

namespace fuseline::python {
namespace {

using eager::Api;
using Ints = std::vector<std::int64_t>;
using MaybeInt = std::optional<std::int64_t>;

class Methods {
 public:
  // Each function takes `const Arguments&`, so that they share one template instance.
  using Body = Value (*)(const Arguments& call);

  void add(std::string_view name, std::string_view parameters, Body body,
           Api::Cost cost = Api::Cost::kArguments) {
    apis_.emplace_back(name, parameters, detail::Target{body}, Api::Traits{.cost = cost});
  }
  void add_property(std::string_view name, Body body) { add(name, "self", body, Api::Cost::kNone); }

  const Api* find(std::string_view name) const {
    for (const Api& api : apis_) {
      if (api.info().name == name) return &api;
    }
    return nullptr;
  }

 private:
  std::deque<Api> apis_;
};

SparseTensor sparse(const Arguments& call) { return call[0]; }
RaggedTensor ragged(const Arguments& call) { return call[0]; }

Value as_list(const Shape& shape) { return Ints(shape.begin(), shape.end()); }

bool is_traced(const Value& value) {
  const auto* tensor = value.get_if<Tensor>();
  return tensor != nullptr && tensor->is_traced();
}

// Python has None for an unknown rank, and for a size that is open.
PartialShape read_shape(const Value& shape) {
  if (shape.is_none()) return std::nullopt;
  Ints sizes;
  for (const MaybeInt size : shape.as<std::vector<MaybeInt>>()) sizes.push_back(size.value_or(-1));
  return sizes;
}

Tensor in_index_dtype(const Arguments& call, const Tensor& sizes) {
  const auto wanted = call["out_type"].as<std::optional<DType>>();
  return eager::as_index_dtype(sizes, wanted.value_or(ragged(call).parts().splits_dtype));
}

// Python spells a slice as [start, stop, step], a new axis as None and an ellipsis as [].
Subscript read_subscript(const Value& part) {
  if (part.is_none()) return NewAxis{};
  if (const auto* index = part.get_if<std::int64_t>()) return *index;
  const auto* literal = part.get_if<detail::Literal>();
  if (literal != nullptr && literal->elements.rank() == 0) return part.as<std::int64_t>();
  if (is_traced(part)) return part.as<Tensor>();
  const Value::List bounds = part.items();
  if (bounds.empty()) return Ellipsis{};
  if (std::ranges::any_of(bounds, is_traced)) {
    const auto bound = [&](int i) {
      return bounds.at(i).as<std::optional<Tensor>>().value_or(Tensor());
    };
    return TensorSlice{bound(0), bound(1), bound(2)};
  }
  return Slice{bounds.at(0).as<MaybeInt>(), bounds.at(1).as<MaybeInt>(),
               bounds.at(2).as<MaybeInt>().value_or(1)};
}

Value read_key(const Arguments& call) {
  std::vector<Subscript> key;
  for (const Value& part : call["key"].items()) key.push_back(read_subscript(part));
  return subscript(call[0], key);
}

// Python makes the call itself, and needs only the check of the arguments' rows.
Value first_of_same_rows(const Arguments& call) {
  return ragged::map_flat_values([](const Value::List& flat) { return flat.at(0); },
                                 call[0].items());
}

void add_tensor_methods(Methods& methods) {
  methods.add_property("Tensor.dtype",
                       [](const Arguments& call) -> Value { return call[0].as<Tensor>().dtype(); });
  methods.add_property("Tensor.shape",
                       [](const Arguments& call) { return as_list(call[0].as<Tensor>().shape()); });
  methods.add("subscript", "tensor key", read_key);
  methods.add(
      "einsum", "equation inputs",
      [](const Arguments& call) { return einsum(call[0].as<std::string>(), call[1].items()); },
      Api::Cost::kResult);

  methods.add("SparseTensor", "indices values dense_shape", [](const Arguments& call) -> Value {
    return SparseTensor(call[0], call[1], call[2]);
  });
  methods.add("SparseTensor.from_components", "components shape", [](const Arguments& call) {
    return TypeSpec::sparse(read_shape(call[1])).from_components(call[0].as<std::vector<Tensor>>());
  });
  methods.add_property("SparseTensor.shape",
                       [](const Arguments& call) -> Value { return sparse(call).known_shape(); });
  methods.add_property("SparseTensor.indices",
                       [](const Arguments& call) -> Value { return sparse(call).indices(); });
  methods.add_property("SparseTensor.values",
                       [](const Arguments& call) -> Value { return sparse(call).values(); });
  methods.add_property("SparseTensor.dense_shape",
                       [](const Arguments& call) -> Value { return sparse(call).dense_shape(); });
}

void add_ragged_factories(Methods& methods) {
  methods.add("ragged.map_flat_values", "tensors", first_of_same_rows);
  methods.add("RaggedTensor.from_components", "components shape", [](const Arguments& call) {
    const auto components = call[0].as<std::vector<Tensor>>();
    const int levels = static_cast<int>(components.size()) - 1;
    return TypeSpec::ragged(read_shape(call[1]), components.at(0).dtype(), levels)
        .from_components(components);
  });
  methods.add("RaggedTensor.from_row_splits", "values row_splits name validate",
              [](const Arguments& call) -> Value {
                return RaggedTensor::from_row_splits(call[0], call[1]);
              });
  methods.add("RaggedTensor.from_row_lengths", "values row_lengths name validate",
              [](const Arguments& call) -> Value {
                return RaggedTensor::from_row_lengths(call[0], call[1]);
              });
  methods.add("RaggedTensor.from_value_rowids", "values value_rowids nrows name validate",
              [](const Arguments& call) -> Value {
                return RaggedTensor::from_value_rowids(call[0], call[1], call[2]);
              });
  methods.add("RaggedTensor.from_uniform_row_length",
              "values uniform_row_length nrows validate name", [](const Arguments& call) -> Value {
                const RaggedTensor rows =
                    RaggedTensor::from_uniform_row_length(call[0], call[1], call[2]);
                const auto* length = call[1].get_if<Tensor>();
                return length != nullptr ? rows.with_row_splits_dtype(length->dtype()) : rows;
              });
  methods.add("RaggedTensor.from_tensor",
              "tensor lengths padding ragged_rank name row_splits_dtype",
              [](const Arguments& call) -> Value {
                return RaggedTensor::from_tensor(call[0], {call[1], call[2], call[3].as<int>()})
                    .with_row_splits_dtype(call["row_splits_dtype"].as<DType>());
              });
  methods.add(
      "RaggedTensor.from_sparse", "st_input name row_splits_dtype",
      [](const Arguments& call) -> Value {
        return RaggedTensor::from_sparse(sparse(call)).with_row_splits_dtype(call[2].as<DType>());
      });
}

void add_ragged_methods(Methods& methods) {
  methods.add_property("RaggedTensor.shape",
                       [](const Arguments& call) { return as_list(ragged(call).shape()); });
  methods.add("RaggedTensor.bounding_shape", "self name out_type",
              [](const Arguments& call) -> Value {
                return in_index_dtype(call, ragged(call).bounding_sizes());
              });
  methods.add(
      "RaggedTensor.nrows", "self out_type name",
      [](const Arguments& call) -> Value {
        return in_index_dtype(call, ragged(call).parts().rows().tensor());
      },
      Api::Cost::kNone);
  methods.add_property("RaggedTensor.uniform_row_length", [](const Arguments& call) -> Value {
    const RaggedTensor self = call[0];
    const std::optional<eager::Size>& length = self.parts().partitions[0].uniform_length;
    return length ? length->tensor(self.parts().splits_dtype) : Tensor();
  });
  methods.add_property("RaggedTensor.row_splits_dtype", [](const Arguments& call) -> Value {
    return ragged(call).parts().splits_dtype;
  });
  methods.add_property("RaggedTensor.is_traced", [](const Arguments& call) -> Value {
    return ragged(call).parts().is_traced() ? 1 : 0;
  });
  methods.add_property("RaggedTensor.ragged_rank",
                       [](const Arguments& call) -> Value { return ragged(call).ragged_rank(); });
  methods.add_property("RaggedTensor.values",
                       [](const Arguments& call) { return ragged(call).values(); });
  methods.add_property("RaggedTensor.flat_values",
                       [](const Arguments& call) -> Value { return ragged(call).flat_values(); });
  methods.add_property("RaggedTensor.row_splits",
                       [](const Arguments& call) -> Value { return ragged(call).row_splits(); });
  methods.add_property("RaggedTensor.nested_row_splits", [](const Arguments& call) -> Value {
    return ragged(call).nested_row_splits();
  });
  methods.add("RaggedTensor.row_lengths", "self axis name",
              [](const Arguments& call) { return ragged(call).row_lengths(call[1].as<int>()); });
  methods.add("RaggedTensor.value_rowids", "self name",
              [](const Arguments& call) -> Value { return ragged(call).value_rowids(); });
  methods.add("RaggedTensor.with_values", "self new_values",
              [](const Arguments& call) -> Value { return ragged(call).with_values(call[1]); });
  methods.add(
      "RaggedTensor.with_flat_values", "self new_values",
      [](const Arguments& call) -> Value { return ragged(call).with_flat_values(call[1]); });
  methods.add("RaggedTensor.with_row_splits_dtype", "self dtype",
              [](const Arguments& call) -> Value {
                return ragged(call).with_row_splits_dtype(call[1].as<DType>());
              });
  methods.add("RaggedTensor.to_sparse", "self name",
              [](const Arguments& call) -> Value { return ragged(call).to_sparse(); });
  methods.add(
      "RaggedTensor.to_tensor", "self default_value name shape",
      [](const Arguments& call) -> Value {
        if (call["shape"].is_none()) return ragged(call).to_tensor(call[1]);
        eager::Sizes sizes;
        for (const Value& size : call["shape"].items()) {
          sizes.push_back(size.is_none() ? -1 : eager::Size(size));
        }
        return ragged(call).parts().padded(call[1], eager::shape_tensor(sizes));
      },
      Api::Cost::kResult);
}

}  // namespace

const Api* find_method(std::string_view name) {
  static const Methods* const methods = [] {
    auto* all = new Methods;
    add_tensor_methods(*all);
    add_ragged_factories(*all);
    add_ragged_methods(*all);
    return all;
  }();
  return methods->find(name);
}

}  // namespace fuseline::python
