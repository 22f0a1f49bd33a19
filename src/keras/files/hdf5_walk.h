#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The only code that calls the HDF5 library. A damaged file can make that crash or loop, so this
// runs in a process of its own, and describes the file in a message of protobuf's wire format.
namespace fuseline::keras {

// The fields of that message, which has no nesting: each kPath starts an object, and each
// kAttribute a list of texts.
enum class WalkField : std::uint32_t {
  kPath = 1,
  kAttribute,
  kAttributeText,
  kDType,  // Only a dataset has this, and those below.
  kSize,   // One for each axis.
  kText,   // One for each element.
  // The last field of a dataset. Its elements lie in the file at kOffset, or are the kElements, or
  // were the kTexts.
  kOffset,
  kElements,
  kEndOfTexts,
  // The last fields of a walk that failed.
  kErrorCode,
  kError,
};

// Leaves out the state of optimizers and metrics.
std::string walk_hdf5(std::string_view file);

}  // namespace fuseline::keras
