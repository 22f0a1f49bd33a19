#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "serving/config/config.h"
#include "serving/models/loader.h"
#include "serving/models/version_folders.h"
#include "serving/request.h"

namespace fuseline::serving {

struct ManagerOptions {
  LoaderOptions loader{};
  Clock::duration poll_interval = std::chrono::seconds(1);  // 0: only when the config changes.
  // How long files must have been left alone, where it cannot be told whether they are open.
  Clock::duration quiet_time = std::chrono::seconds(20);
  int most_retries = 5;
  Clock::duration retry_interval = std::chrono::minutes(1);
  bool allow_labels_for_unavailable = false;
};

// Keeps loaded the versions that the config and the folders call for. A thread of its own does all
// loading and unloading, so a request waits for neither.
class ModelManager {
 public:
  ModelManager(ManagerOptions options, Metrics& metrics);
  // Waits for a load that is under way.
  ~ModelManager();

  // Replaces the whole list of models, or throws and changes nothing. It does not wait for loads.
  void configure(const ModelConfigs& configs);

  struct Progress {
    Status status{};        // Why some model has no version available.
    bool is_final = false;  // Whether its retries are used up.
  };
  // Absent if the config has not been acted on within `patience`.
  std::optional<Progress> progress(Clock::duration patience) const;

  bool is_loading() const { return is_loading_; }

  // These two throw for an unknown model, version or label.
  std::shared_ptr<const Servable> find(const ModelSpec& spec) const;
  std::vector<VersionStatus> status(const ModelSpec& spec) const;
  // Whether any config has had this name.
  bool knows(std::string_view name) const;

 private:
  // How far the loading of one folder has come.
  struct Attempt {
    std::string folder{};
    std::uint64_t fingerprint = 0;
    Clock::time_point due{};
    int failures = 0;
    bool has_loaded = false;
  };
  struct Version {
    VersionState state = VersionState::kStart;
    Status status{};
    bool is_wanted = true;
    std::shared_ptr<const Servable> servable{};  // Set while it is available.
    Attempt attempt{};                           // Only the manager's thread touches it.
  };
  struct Entry {
    std::optional<ModelConfig> config{};  // Absent once it is left out.
    std::map<std::int64_t, Version, std::greater<>> versions{};
    // As of the last pass. Only the manager's thread touches these.
    std::optional<ModelConfig> applied{};
    bool has_folders = true;
  };

  void check_labels(const ModelConfig& config) const;
  Progress progress_of(const Entry& entry) const;

  void work();
  void reconcile(Entry& entry, const std::optional<ModelConfig>& config);
  VersionFolders candidates(Entry& entry, const ModelConfig& config);
  void advance(Entry& entry, const ModelConfig& config, std::int64_t number,
               const std::string& folder);
  void load(Entry& entry, const ModelConfig& config, std::int64_t number);
  void give_up_on(Entry& entry, const std::vector<std::int64_t>& numbers);
  void free_retired();

  const ManagerOptions options_;
  Metrics& metrics_;

  // Entries are never erased, and only the manager's thread changes their versions. So it alone may
  // read those without the lock.
  mutable std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> models_;
  std::int64_t configs_given_ = 0;
  std::int64_t configs_applied_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> is_loading_ = false;
  std::condition_variable wake_;
  mutable std::condition_variable applied_;

  // The manager's thread's own.
  std::vector<std::shared_ptr<const Servable>> retired_;  // Requests may still be using these.
  Clock::time_point next_pass_;

  std::thread thread_;
};

}  // namespace fuseline::serving
