#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/wire.h"
#include "fuseline/signature.h"

// What signatures and saved functions share in describing their tensors.
namespace fuseline::importer {

struct StructuredValue {
  enum Field : std::uint32_t {
    kNone = 1,
    kFloat = 11,
    kInt = 12,
    kText = 13,
    kBool = 14,
    kShape = 31,
    kDType = 32,
    kTensorSpec = 33,
    kTypeSpec = 34,
    kBoundedTensorSpec = 35,
    kList = 51,
    kTuple = 52,
    kDict = 53,
    kNamedTuple = 54,
  };
};

struct TypeSpec {
  enum Field : std::uint32_t { kClass = 1, kState = 2, kPartCount = 4 };
  enum Class : std::uint8_t { kSparse = 1, kRagged = 3, kExtension = 13 };
};

// By key, as the order of a map in a file means nothing.
std::vector<MapEntry> read_map(std::string_view message, std::uint32_t number);

// One side of a signature.
struct Ports {
  std::vector<TensorSpec>& tensors;
  std::vector<CompositeSpec>& composites;

  // Each names the parts after `key`.
  void add_sparse(const std::string& key, std::vector<TensorSpec> parts) const;
  void add_composite(const std::string& key, std::string_view type_spec,
                     std::vector<TensorSpec> parts) const;
};

}  // namespace fuseline::importer
