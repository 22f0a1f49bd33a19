#include "serving/models/manager.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/file.h"
#include "core/block_cache.h"
#include "core/blocks.h"
#include "core/machine_limits.h"
#include "serving/log.h"

namespace fuseline::serving {
namespace {

// As many loads begin at once as there are cores. One that takes this long no longer counts.
constexpr Clock::duration kTurnLength = std::chrono::seconds(1);
constexpr Clock::duration kWaitAfterError = std::chrono::milliseconds(250);
constexpr Clock::duration kRetiredCheckInterval = std::chrono::milliseconds(20);
constexpr Clock::duration kNever = std::chrono::hours(24 * 365 * 100);
constexpr std::size_t kMostEndedVersions = 100;  // That a model's status still lists.

// A model's blocks would lie in the cache, where no request is likely to want them.
void return_free_memory() {
  BlockCache::clear();
  trim_heap();
}

std::string describe(const ModelSpec& spec) {
  if (spec.version) return fmt::format("Specific({}, {})", spec.name, *spec.version);
  return fmt::format("Latest({})", spec.name);
}

// Clients would be refused by the new version, and not by the one that it displaces.
void check_replacement(const Servable& current, const Servable& next) {
  for (const auto& [name, why] : next.unrunnable()) {
    if (!current.runnable().contains(name)) continue;
    refuse(why.code, "signature '{}' runs in version {}, but not here: {}", name, current.version(),
           why.message);
  }
}

}  // namespace

ModelManager::ModelManager(ManagerOptions options, Metrics& metrics)
    : options_(std::move(options)), metrics_(metrics), thread_([this] { work(); }) {}

ModelManager::~ModelManager() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = has_news_ = true;
  }
  wake_.notify_one();
  thread_.join();
  for (Entry* entry : loading_) entry->load->cancel();
  for (Entry* entry : loading_) entry->load.reset();
}

void ModelManager::configure(const ModelConfigs& configs) {
  {
    const std::lock_guard lock(mutex_);
    for (const ModelConfig& config : configs) check_labels(config);
    for (auto& [name, entry] : models_) entry.config.reset();
    for (const ModelConfig& config : configs) models_[config.name].config = config;
    has_new_config_ = has_news_ = true;
  }
  wake_.notify_one();
  for (const ModelConfig& config : configs) {
    if (!config.asks_for_request_log) continue;
    log(Severity::kInfo, "model '{}': logging_config has no effect", config.name);
  }
}

void ModelManager::check_labels(const ModelConfig& config) const {
  static const Entry unknown;
  const auto found = models_.find(config.name);
  const Entry& entry = found != models_.end() ? found->second : unknown;
  for (const auto& [label, number] : config.labels) {
    const auto version = entry.versions.find(number);
    if (version != entry.versions.end() && version->second.servable) continue;
    const bool is_new = !entry.config || !entry.config->labels.contains(label);
    if (is_new ? options_.allow_labels_for_unavailable : entry.config->labels.at(label) == number) {
      continue;
    }
    refuse(Code::kFailedPrecondition,
           "model '{}': label '{}' cannot point to version {}, which is not available{}",
           config.name, label, number,
           is_new ? "; --allow_version_labels_for_unavailable_models allows it" : "");
  }
}

std::optional<ModelManager::Progress> ModelManager::progress(Clock::duration patience) const {
  std::unique_lock lock(mutex_);
  const auto is_settled = [&] {
    return !has_new_config_ &&
           std::ranges::all_of(models_, [](const auto& model) { return model.second.is_settled; });
  };
  if (!settled_.wait_for(lock, patience, is_settled)) return std::nullopt;
  Progress worst;
  for (const auto& [name, entry] : models_) {
    if (!entry.config) continue;
    Progress own = progress_of(entry);
    if (worst.status.ok() || own.is_final) worst = std::move(own);
  }
  return worst;
}

ModelManager::Progress ModelManager::progress_of(const Entry& entry) const {
  const ModelConfig& config = *entry.config;
  const Status* failure = nullptr;
  bool has_hope = false;
  for (const auto& [number, version] : entry.versions) {
    if (version.servable) return {};
    if (!version.is_wanted) continue;
    if (failure == nullptr && !version.status.ok()) failure = &version.status;
    has_hope = has_hope || version.state <= VersionState::kLoading;
  }
  if (failure == nullptr) {
    return {{Code::kNotFound,
             fmt::format("model '{}' has no version in {}", config.name, config.base_path)}};
  }
  return {{failure->code, fmt::format("model '{}' cannot load: {}", config.name, failure->message)},
          !has_hope};
}

std::shared_ptr<const Servable> ModelManager::find(const ModelSpec& spec) const {
  if (spec.name.empty()) refuse(Code::kInvalidArgument, "Missing ModelSpec name");
  ModelSpec resolved = spec;
  const std::lock_guard lock(mutex_);
  if (const auto found = models_.find(spec.name); found != models_.end() && found->second.config) {
    const Entry& entry = found->second;
    if (spec.label) {
      const auto label = entry.config->labels.find(*spec.label);
      if (label == entry.config->labels.end()) {
        refuse(Code::kInvalidArgument, "Unrecognized servable version label: {}", *spec.label);
      }
      resolved.version = label->second;
    }
    for (const auto& [number, version] : entry.versions) {
      if (version.servable && resolved.version.value_or(number) == number) return version.servable;
    }
  }
  // Clients match on TensorFlow Serving's words here.
  refuse(Code::kNotFound, "Servable not found for request: {}", describe(resolved));
}

std::vector<VersionStatus> ModelManager::status(const ModelSpec& spec) const {
  if (spec.name.empty()) refuse(Code::kInvalidArgument, "Missing ModelSpec name");
  std::vector<VersionStatus> statuses;
  const std::lock_guard lock(mutex_);
  if (const auto found = models_.find(spec.name); found != models_.end()) {
    for (const auto& [number, version] : found->second.versions) {
      if (spec.version.value_or(number) != number) continue;
      statuses.push_back({number, version.state, version.status});
    }
  }
  if (!statuses.empty()) return statuses;
  if (!spec.version) refuse(Code::kNotFound, "Could not find any versions of model {}", spec.name);
  refuse(Code::kNotFound, "Could not find version {} of model {}", *spec.version, spec.name);
}

bool ModelManager::knows(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  return models_.contains(name);
}

bool ModelManager::is_configured(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto found = models_.find(name);
  return found != models_.end() && found->second.config;
}

void ModelManager::work() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    has_news_ = false;
    if (std::exchange(has_new_config_, false)) follow_configs();
    lock.unlock();

    for (Entry* entry : entries_) {
      const bool has_load_ended = entry->load && entry->load->is_done();
      const bool has_turn = entry->waits_for_turn && next_turn() <= Clock::now();
      if (!has_load_ended && !has_turn && Clock::now() < entry->next_pass) continue;
      reconcile(*entry);
      free_retired();
    }
    free_retired();

    Clock::time_point next = Clock::now() + (retired_.empty() ? kNever : kRetiredCheckInterval);
    for (const Entry* entry : entries_) {
      next = std::min(next, entry->next_pass);
      if (entry->waits_for_turn) next = std::min(next, next_turn());
    }
    lock.lock();
    settled_.notify_all();
    wake_.wait_until(lock, next, [&] { return has_news_; });
  }
}

void ModelManager::follow_configs() {
  entries_.clear();
  for (auto& [name, entry] : models_) {
    if (entry.followed != entry.config) {
      entry.followed = entry.config;
      entry.is_config_new = true;
    }
    // A load that was under way anyway is none of this config's business.
    if (entry.is_config_new || !entry.load) entry.is_settled = false;
    entry.next_pass = {};
    entries_.insert(entry.followed ? entries_.end() : entries_.begin(), &entry);
  }
}

Clock::time_point ModelManager::next_turn() const {
  static const auto turns = static_cast<std::size_t>(usable_cores());
  if (loading_.size() < turns) return {};
  return loading_[loading_.size() - turns]->load->start() + kTurnLength;
}

void ModelManager::reconcile(Entry& entry) {
  const bool polls = entry.followed && options_.poll_interval > Clock::duration::zero();
  entry.next_pass = Clock::now() + (polls ? options_.poll_interval : kNever);
  entry.waits_for_turn = false;
  bool is_busy = false;
  const Status status = status_of([&] {
    if (entry.load && entry.load->is_done()) finish_load(entry);
    is_busy = advance_versions(entry);
    entry.is_config_new = false;
  });

  // Folders that cannot be listed for want of descriptors have not gone, so nothing is unloaded.
  if (!status.ok()) {
    entry.next_pass = Clock::now() + kWaitAfterError;
    if (status.message != entry.last_error) {
      log(Severity::kWarning, "cannot look for versions for now: {}", status.message);
    }
  }
  entry.last_error = status.message;
  const std::lock_guard lock(mutex_);
  if (status.ok() && !is_busy) entry.is_settled = true;
}

// Goes down from the highest version until the policy has enough, so that one that fails leaves its
// place to the next. Says whether a load is under way, or about to be.
bool ModelManager::advance_versions(Entry& entry) {
  std::set<std::int64_t> wanted;
  std::int64_t available = 0;
  bool is_busy = false;
  for (const auto& [number, folder] : entry.followed ? candidates(entry) : VersionFolders()) {
    if (available == entry.followed->policy.latest) break;
    // Whether lower versions are needed shows only when the higher one has been tried.
    const auto known = entry.versions.find(number);
    if (is_busy && (known == entry.versions.end() || !known->second.is_wanted)) continue;
    advance(entry, number, folder, /*may_load=*/!is_busy);
    wanted.insert(number);
    const Version& version = entry.versions.at(number);
    if (version.servable) ++available;
    is_busy = is_busy || entry.load || entry.waits_for_turn || version.attempt->is_awaited();
  }
  if (entry.load && !wanted.contains(entry.load->version())) entry.load->cancel();

  // What is served stays until something can take its place.
  const bool keeps_served = entry.followed && available == 0;
  std::vector<std::int64_t> unwanted;
  for (const auto& [number, version] : entry.versions) {
    if (!wanted.contains(number) && !(keeps_served && version.servable)) unwanted.push_back(number);
  }
  give_up_on(entry, unwanted);
  return is_busy || entry.load;
}

VersionFolders ModelManager::candidates(Entry& entry) {
  const ModelConfig& config = *entry.followed;
  VersionFolders folders = version_folders(config.base_path);
  const bool has_others = !folders.empty();
  const std::set<std::int64_t>& specific = config.policy.specific;
  std::erase_if(folders, [&](const auto& folder) {
    return !specific.empty() && !specific.contains(folder.first);
  });

  if (std::exchange(entry.has_folders, !folders.empty()) && folders.empty()) {
    std::string problem = has_others ? "has none of the versions that the policy names"
                                     : "has no folder named by a version, such as 1/";
    if (!is_folder(config.base_path)) problem = "is not a folder";
    problem = why_forbidden(config.base_path).value_or(problem);
    if (is_file(join_path(config.base_path, "saved_model.pb"))) {
      problem = "is itself a SavedModel, which belongs in a folder such as 1/ inside it";
    } else if (is_file(config.base_path)) {
      problem = "is a file, which belongs in a folder such as 1/ inside the base path";
    }
    log(Severity::kWarning, "model '{}' waits for a version: {} {}", config.name, config.base_path,
        problem);
  }
  return folders;
}

void ModelManager::advance(Entry& entry, std::int64_t number, const std::string& folder,
                           bool may_load) {
  FileSnapshot files = FileSnapshot::of_folder(folder);
  std::unique_lock lock(mutex_);
  Version& version = entry.versions[number];
  version.is_wanted = true;
  lock.unlock();

  // Files that have changed are tried afresh, whether they had loaded or used up their retries.
  std::optional<Attempt>& attempt = version.attempt;
  if (!attempt || attempt->folder() != folder || attempt->files() != files) {
    if (entry.load && entry.load->version() == number) entry.load->cancel();
    // Until a config has been acted on, versions that it needs are still coming to light.
    const bool is_named = entry.is_config_new || (!attempt && !entry.is_settled);
    attempt = Attempt(options_, folder, std::move(files), is_named, attempt);
  }

  if (!may_load || entry.load || !attempt->due()) return;
  if (*attempt->due() > Clock::now() || !is_ready(*entry.followed, number, version)) {
    entry.next_pass = std::min(entry.next_pass, *attempt->due());
  } else if (next_turn() > Clock::now()) {
    entry.waits_for_turn = true;
  } else {
    start_load(entry, number);
  }
}

bool ModelManager::is_ready(const ModelConfig& config, std::int64_t number, Version& version) {
  const bool was_waiting = version.attempt->obstacle().has_value();
  version.attempt->look_for_obstacle();
  const std::optional<UnfinishedFile>& obstacle = version.attempt->obstacle();
  if (!obstacle) return true;
  set_unless_served(version, VersionState::kStart, {Code::kUnavailable, obstacle->reason});
  if (!was_waiting) {
    log(Severity::kInfo, "model '{}' version {}: waiting, because {}", config.name, number,
        obstacle->reason);
  }
  return false;
}

void ModelManager::start_load(Entry& entry, std::int64_t number) {
  Version& version = entry.versions.at(number);
  const LoadThread::Job job{.name = entry.followed->name,
                            .version = number,
                            .folder = version.attempt->folder(),
                            .files = version.attempt->files(),
                            .quiet_time = options_.quiet_time};
  const bool has_only_waited = version.state == VersionState::kStart;
  set_unless_served(version, VersionState::kLoading, has_only_waited ? Status() : version.status);
  log(Severity::kInfo, "model '{}' version {}: loading {}", job.name, number, job.folder);

  entry.load = std::make_unique<LoadThread>(job, options_.loader, metrics_, [this] {
    const std::lock_guard lock(mutex_);
    has_news_ = true;
    wake_.notify_one();
  });
  loading_.push_back(&entry);
  ++loads_running_;
}

void ModelManager::finish_load(Entry& entry) {
  const std::unique_ptr<LoadThread> load = std::move(entry.load);
  std::erase(loading_, &entry);
  --loads_running_;
  LoadThread::Outcome outcome = load->take_outcome();
  const std::string& name = load->name();
  const std::int64_t number = load->version();
  const bool is_cancelled = load->is_cancelled() || !entry.followed;
  if (is_cancelled) outcome = {};
  return_free_memory();
  if (is_cancelled) {
    return log(Severity::kInfo, "model '{}' version {}: cancelled the load, because {}", name,
               number, "its files or the config have changed");
  }

  const auto current = std::ranges::find_if(
      entry.versions, [](const auto& other) { return other.second.servable != nullptr; });
  if (outcome.status.ok() && current != entry.versions.end() && current->first <= number &&
      entry.followed->policy.specific.empty()) {
    outcome.status =
        status_of([&] { check_replacement(*current->second.servable, *outcome.servable); });
  }
  metrics_.add(Metric::kLoadCount,
               {{"model_name", name}, {"status", to_string(outcome.status.code)}});

  Version& version = entry.versions.at(number);
  if (!outcome.status.ok()) {
    const std::string next = version.attempt->note_failure(outcome, !loading_.empty());
    const bool has_hope = version.attempt->has_retries_left();
    set_unless_served(version, has_hope ? VersionState::kLoading : VersionState::kEnd,
                      outcome.status);
    return log(Severity::kError, "model '{}' version {}: failed to load, {}: {}", name, number,
               next, outcome.status.message);
  }

  version.attempt->note_success();
  for (const auto& [signature, why] : outcome.servable->unrunnable()) {
    log(Severity::kWarning, "model '{}' version {}: signature '{}' cannot run: {}", name, number,
        signature, why.message);
  }
  {
    const std::lock_guard lock(mutex_);
    if (version.servable) retired_.push_back(version.servable);
    version.servable = std::move(outcome.servable);
    version.state = VersionState::kAvailable;
    version.status = {};
  }
  log(Severity::kInfo, "model '{}' version {}: available after {:.0f} ms", name, number,
      microseconds_since(load->start()) / 1000);
}

// A version that is served goes on with the files that it had before.
void ModelManager::set_unless_served(Version& version, VersionState state, const Status& status) {
  const std::lock_guard lock(mutex_);
  if (version.servable) return;
  version.state = state;
  version.status = status;
}

void ModelManager::give_up_on(Entry& entry, const std::vector<std::int64_t>& numbers) {
  const std::lock_guard lock(mutex_);
  std::size_t ended = 0;
  for (const std::int64_t number : numbers) {
    Version& version = entry.versions.at(number);
    version.attempt.reset();
    version.is_wanted = false;
    if (version.servable) {
      retired_.push_back(std::move(version.servable));
      version.state = VersionState::kUnloading;
    } else if (version.state != VersionState::kUnloading) {
      version.state = VersionState::kEnd;
      if (++ended > kMostEndedVersions) entry.versions.erase(number);
    }
  }
}

// Nothing can find a retired version, so once its last request or session lets go, it is this
// thread's alone.
void ModelManager::free_retired() {
  for (auto servable = retired_.begin(); servable != retired_.end();) {
    if (servable->use_count() > 1) {
      ++servable;
      continue;
    }
    const std::string name = (*servable)->name();
    const std::int64_t number = (*servable)->version();
    servable = retired_.erase(servable);
    return_free_memory();
    log(Severity::kInfo, "model '{}' version {}: unloaded", name, number);

    const std::lock_guard lock(mutex_);
    auto& versions = models_.at(name).versions;
    const auto version = versions.find(number);
    if (version != versions.end() && version->second.state == VersionState::kUnloading) {
      version->second.state = VersionState::kEnd;
    }
  }
}

}  // namespace fuseline::serving
