#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/tensor.h"

namespace fuseline::keras {

// A group or a dataset.
struct Hdf5Object {
  // Null if there is none. One that holds no text is empty.
  const std::vector<std::string>* attribute(std::string_view name) const;

  std::map<std::string, std::vector<std::string>, std::less<>> attributes;
  Tensor elements;  // Undefined for a group.
};

// By path, with slashes where Windows wrote backslashes. The root's is "".
using Hdf5Objects = std::map<std::string, Hdf5Object, std::less<>>;

inline constexpr std::string_view kHdf5Magic = "\x89HDF\r\n\x1A\n";

// All of a file but the state of optimizers and metrics. Its bytes are given up as they are read.
Hdf5Objects read_hdf5(std::string file);

}  // namespace fuseline::keras
