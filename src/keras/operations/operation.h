#pragma once

#include <initializer_list>
#include <string_view>

#include "keras/table.h"

// Functions of TensorFlow and of keras.ops that a model calls on its tensors. One function here
// serves both libraries wherever they differ only in names. None passes a mask on.
namespace fuseline::keras {

struct Operation {
  std::string_view names;  // As in LayerSpec, with spaces between them.
  Outputs (*emit)(const Call& call);
};

Family operation_family(std::string_view title, std::initializer_list<Operation> operations);

bool is_keras_operation(const Call& call);

// The argument at `position` or under any of `names`. keras.ops has in its config those that cannot
// be tensors. None if there is none.
const Datum& parameter(const Call& call, std::size_t position,
                       std::initializer_list<std::string_view> names);
// One that is never given by position.
const Datum& option(const Call& call, std::initializer_list<std::string_view> names);
std::int64_t integer_option(const Call& call, std::initializer_list<std::string_view> names,
                            std::int64_t fallback);
double number_option(const Call& call, std::initializer_list<std::string_view> names,
                     double fallback);
DType dtype_option(const Call& call, std::string_view name, DType fallback);
// For an option that cannot change the answer.
void ignore_option(const Call& call, std::string_view name);
// For an option that is supported only as None or False.
void expect_unset(const Call& call, std::string_view name);

const Datum& first_parameter(const Call& call);
// The same as a tensor.
Value* subject(const Call& call);
// The same, but keras.ops turns integers into floats.
Value* float_subject(const Call& call);
// The tensors of a list in the first parameter, in one dtype.
std::vector<Value*> listed_subjects(const Call& call);
// A vector of int32, from a tensor, a list of sizes that may be tensors, or one size.
Value* size_vector(const Call& call, const Datum& sizes);
// The `axis` option, or all the axes of `x` for None.
Ints reduced_axes(const Call& call, const Value* x);

// A tensor and its `axis` option, which for None means all its elements in one row.
struct Along {
  Value* x;
  int axis;
};
Along along_axis(const Call& call, Value* x);

}  // namespace fuseline::keras
