#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "keras/files/hdf5.h"
#include "keras/release.h"

namespace fuseline::keras {

// All that a model's file holds.
struct Container {
  enum class Layout : std::uint8_t {
    kH5,     // A group for each top-level layer, which lists its weights.
    kKeras,  // A tree of groups by class and attribute.
  };

  Layout layout = Layout::kH5;
  Release release;
  std::string config;  // JSON.
  Hdf5Objects weights;
  std::map<std::string, std::string, std::less<>> assets;  // By their paths under assets/.
};

// `file` is one for which is_model_file() holds.
Container read_container(const std::string& file, const std::vector<std::string>& asset_dirs);

}  // namespace fuseline::keras
