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
#include "serving/models/attempt.h"
#include "serving/models/load_thread.h"
#include "serving/models/options.h"
#include "serving/models/version_folders.h"
#include "serving/request.h"

namespace fuseline::serving {

// Keeps loaded the versions that the config and the folders call for. One thread watches the
// folders and unloads, and each load has a thread of its own. So a request waits for neither, and a
// slow load holds up no other model. A model loads one version at a time.
class ModelManager {
 public:
  ModelManager(ManagerOptions options, Metrics& metrics);
  // Cancels the loads that are under way.
  ~ModelManager();

  // Replaces the whole list of models, or throws and changes nothing. It does not wait for loads.
  void configure(const ModelConfigs& configs);

  struct Progress {
    Status status{};        // Why some model has no version available.
    bool is_final = false;  // Whether its retries are used up.
  };
  // Absent if the loads that the config calls for have not each been tried within `patience`.
  std::optional<Progress> progress(Clock::duration patience) const;

  bool is_loading() const { return loads_running_ > 0; }

  // These two throw for an unknown model, version or label.
  std::shared_ptr<const Servable> find(const ModelSpec& spec) const;
  std::vector<VersionStatus> status(const ModelSpec& spec) const;
  // Whether any config has had this name.
  bool knows(std::string_view name) const;
  // Whether the latest one has it.
  bool is_configured(std::string_view name) const;

 private:
  struct Version {
    VersionState state = VersionState::kStart;
    Status status{};
    bool is_wanted = true;
    std::shared_ptr<const Servable> servable{};  // Set while it is available.
    std::optional<Attempt> attempt{};            // Only the manager's thread touches it.
  };
  struct Entry {
    std::optional<ModelConfig> config{};  // Absent once it is left out.
    std::map<std::int64_t, Version, std::greater<>> versions{};
    bool is_settled = false;  // Whether the loads that its config calls for have been tried.

    // Only the manager's thread touches the rest.
    std::optional<ModelConfig> followed{};  // Its copy of the config.
    bool is_config_new = false;
    bool has_folders = true;
    std::string last_error{};
    std::unique_ptr<LoadThread> load{};
    bool waits_for_turn = false;
    Clock::time_point next_pass{};
  };

  void check_labels(const ModelConfig& config) const;
  Progress progress_of(const Entry& entry) const;

  void work();
  void follow_configs();
  Clock::time_point next_turn() const;
  void reconcile(Entry& entry);
  bool advance_versions(Entry& entry);
  VersionFolders candidates(Entry& entry);
  void advance(Entry& entry, std::int64_t number, const std::string& folder, bool may_load);
  bool is_ready(const ModelConfig& config, std::int64_t number, Version& version);
  void start_load(Entry& entry, std::int64_t number);
  void finish_load(Entry& entry);
  void set_unless_served(Version& version, VersionState state, const Status& status);
  void give_up_on(Entry& entry, const std::vector<std::int64_t>& numbers);
  void free_retired();

  const ManagerOptions options_;
  Metrics& metrics_;

  // Entries are never erased, and only the manager's thread changes their versions. So it alone may
  // read those without the lock.
  mutable std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> models_;
  bool has_new_config_ = false;
  bool has_news_ = false;  // For the manager's thread: a config, the end of a load, or stopping_.
  bool stopping_ = false;
  std::atomic<int> loads_running_ = 0;
  std::condition_variable wake_;
  mutable std::condition_variable settled_;

  // The manager's thread's own.
  std::vector<Entry*> entries_;  // Those that are left out come first, to make room for the others.
  std::vector<Entry*> loading_;  // In the order that their loads began.
  std::vector<std::shared_ptr<const Servable>> retired_;  // Requests may still be using these.

  std::thread thread_;
};

}  // namespace fuseline::serving
