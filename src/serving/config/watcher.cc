#include "serving/config/watcher.h"

#include "serving/log.h"
#include "serving/models/manager.h"

namespace fuseline::serving {

ConfigWatcher::ConfigWatcher(std::string path, ModelManager& models)
    : path_(std::move(path)), models_(models), applied_(read_model_configs(path_)) {
  if (!applied_) log(Severity::kWarning, "{} has no model_config_list yet", path_);
  models_.configure(applied_.value_or(ModelConfigs()));
}

void ConfigWatcher::poll() {
  const Status status = status_of([&] {
    std::optional<ModelConfigs> configs = read_model_configs(path_);
    if (configs == applied_) return;
    // So a file that is caught empty, as it is being rewritten, unloads nothing.
    if (!configs) {
      refuse(Code::kInvalidArgument, "{}: expected a model_config_list, but found none", path_);
    }
    models_.configure(*configs);
    applied_ = std::move(configs);
    log(Severity::kInfo, "applied the changed config in {}", path_);
  });
  if (!status.ok() && status.message != last_error_) {
    log(Severity::kError, "the config stays as it was: {}", status.message);
  }
  last_error_ = status.message;
}

}  // namespace fuseline::serving
