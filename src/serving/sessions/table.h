#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "serving/request.h"
#include "serving/sessions/call.h"
#include "serving/sessions/lines.h"

namespace fuseline::serving {

class Metrics;
class ModelManager;

struct SessionOptions {
  int most_open = 10'000;
  Clock::duration idle_timeout = std::chrono::minutes(5);
};

// The open sessions, by id. An id is all that a client needs to use one, so no message or log line
// may quote it. Any thread may use the table, but each session's requests must pass lines() first.
class SessionTable {
 public:
  SessionTable(const SessionOptions& options, const ModelManager& models, Metrics& metrics)
      : options_(options), models_(models), metrics_(metrics) {}

  SessionLines& lines() { return lines_; }

  // Gives the call a fork of the session that it names, or a new one. Throws if that has ended, or
  // is with another model or version than `spec` asks for, or if the call is out of turn.
  void begin(SessionCall& call, const ModelSpec& spec);
  // For a request whose reply of so many bytes is ready, and must be sent unless this throws.
  void commit(const CallOptions& options, std::size_t reply_bytes);

  // Ends those that are idle, and those whose model has left the config.
  void sweep(Clock::time_point now = Clock::now());

 private:
  struct Entry {
    std::shared_ptr<const ServedSession> session;
    std::int64_t bytes = 0;
    Clock::time_point last_used{};
  };
  using Entries = std::unordered_map<std::string, Entry>;

  std::shared_ptr<ServedSession> open(const ModelSpec& spec) const;
  std::shared_ptr<ServedSession> fork(const std::string& id, const ModelSpec& spec);
  void check_spec(const ServedSession& session, const ModelSpec& spec) const;
  [[noreturn]] void refuse_unknown() const;

  // These need the lock. A session that they return is best freed outside it.
  void expect_vacancy() const;
  std::shared_ptr<const ServedSession> store(const std::string& id, Entry entry);
  std::shared_ptr<const ServedSession> end(Entries::iterator entry, std::string_view reason);
  void count(std::string_view model, int sessions, std::int64_t bytes);

  const SessionOptions options_;
  const ModelManager& models_;
  Metrics& metrics_;
  SessionLines lines_;

  mutable std::mutex mutex_;
  Entries entries_;
  std::int64_t bytes_ = 0;
};

}  // namespace fuseline::serving
