#pragma once

// All of Fuseline's C++ API. What compiles against it will compile against later releases, which
// may add functions, enumerators and, at the end of a struct, fields. That promise leaves out
// anything in a namespace `detail`, the classes that these headers name but do not define, the
// numeric values of enumerators, and the binary layout.

#include "fuseline/array.h"
#include "fuseline/bitwise.h"
#include "fuseline/composite_tensor.h"
#include "fuseline/dispatch.h"
#include "fuseline/dtype.h"
#include "fuseline/eager_threads.h"
#include "fuseline/error.h"
#include "fuseline/extension.h"
#include "fuseline/fusion.h"
#include "fuseline/half.h"
#include "fuseline/limits.h"
#include "fuseline/linalg.h"
#include "fuseline/math.h"
#include "fuseline/model.h"
#include "fuseline/model_values.h"
#include "fuseline/name_scope.h"
#include "fuseline/nn.h"
#include "fuseline/operators.h"
#include "fuseline/ragged.h"
#include "fuseline/ragged_tensor.h"
#include "fuseline/raw_ops.h"
#include "fuseline/session.h"
#include "fuseline/shape.h"
#include "fuseline/signature.h"
#include "fuseline/sparse.h"
#include "fuseline/sparse_tensor.h"
#include "fuseline/strings.h"
#include "fuseline/tensor.h"
#include "fuseline/tensor_array.h"
#include "fuseline/value.h"
