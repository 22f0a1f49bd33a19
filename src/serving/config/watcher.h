#pragma once

#include <string>

#include "serving/config/config.h"

namespace fuseline::serving {

class ModelManager;

// Hands the model config file to the manager whenever it has changed.
class ConfigWatcher {
 public:
  // Throws if the file cannot be read, or the manager refuses it.
  ConfigWatcher(std::string path, ModelManager& models);

  // Such a file is logged once, changes nothing, and is tried again: a label's version may load.
  void poll();

 private:
  std::string path_;
  ModelManager& models_;
  std::optional<ModelConfigs> applied_;  // Absent until the file first has a list.
  std::string last_error_;
};

}  // namespace fuseline::serving
