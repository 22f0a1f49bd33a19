#include "serving/sessions/table.h"

#include <unistd.h>

#include <array>
#include <map>
#include <utility>
#include <vector>

#include "serving/metrics.h"
#include "serving/models/manager.h"
#include "serving/request_memory.h"

namespace fuseline::serving {
namespace {

std::string random_session_id() {
  std::array<std::uint64_t, 2> bits{};
  if (getentropy(bits.data(), sizeof(bits)) != 0) {
    refuse(Code::kUnavailable, "the system gives no random bytes for a session's id");
  }
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

}  // namespace

void SessionTable::begin(SessionCall& call, const ModelSpec& spec) {
  call.fields.check();
  call.fork = call.fields.continues() ? fork(call.fields.id(), spec) : open(spec);
  const std::optional<std::int64_t> number = call.fields.call_number();
  if (!number) return;
  const std::int64_t due = ++call.fork->numbered_calls;
  if (*number == due) return;
  refuse(Code::kAborted, "{}: expected {}, found {}; {}", SessionFields::kCall, due, *number,
         *number < due ? "that call has taken effect already"
                       : "an earlier call has failed or is late, so send them again from there");
}

std::shared_ptr<ServedSession> SessionTable::open(const ModelSpec& spec) const {
  std::shared_ptr<const Servable> servable = models_.find(spec);
  {
    const std::lock_guard lock(mutex_);
    expect_vacancy();
  }
  Session state = servable->session();
  return std::make_shared<ServedSession>(
      ServedSession{std::move(servable), std::optional<std::string>(spec.label), std::move(state)});
}

std::shared_ptr<ServedSession> SessionTable::fork(const std::string& id, const ModelSpec& spec) {
  std::shared_ptr<const ServedSession> session;
  {
    const std::lock_guard lock(mutex_);
    const auto entry = entries_.find(id);
    if (entry == entries_.end()) refuse_unknown();
    session = entry->second.session;
    if (!models_.is_configured(session->servable->name())) {
      end(entry, "model_removed");
      refuse_unknown();
    }
    entry->second.last_used = Clock::now();
  }
  check_spec(*session, spec);
  return std::make_shared<ServedSession>(ServedSession{
      session->servable, session->label, session->state.fork(), session->numbered_calls});
}

void SessionTable::check_spec(const ServedSession& session, const ModelSpec& spec) const {
  const Servable& own = *session.servable;
  if (spec.name != own.name()) {
    refuse(Code::kFailedPrecondition,
           "the session is with model '{}', and not '{}'; each model needs a session of its own",
           own.name(), spec.name);
  }
  // The label that it began with may have moved since.
  const std::int64_t asked = spec.label && spec.label != session.label
                                 ? models_.find(spec)->version()
                                 : spec.version.value_or(own.version());
  if (asked == own.version()) return;
  refuse(Code::kFailedPrecondition,
         "the session keeps version {} of model '{}', but the request is for version {}; name no "
         "version, or start a new session",
         own.version(), own.name(), asked);
}

void SessionTable::refuse_unknown() const {
  refuse(Code::kNotFound,
         "no such session: it was ended, was idle for {:g} s, or began on another server or before "
         "a restart, or its model was removed. Start again with '{}: {}'",
         std::chrono::duration<double>(options_.idle_timeout).count(), SessionFields::kId,
         SessionFields::kNew);
}

void SessionTable::commit(const CallOptions& options, std::size_t reply_bytes) {
  SessionCall& call = *options.session;
  // A client that has given up on the request takes it to have failed.
  expect_client(options.client);
  if (options.deadline && Clock::now() >= *options.deadline) {
    refuse(Code::kDeadlineExceeded, "the deadline passed before the reply was ready");
  }
  // The reply and the state outlast the run, and so its share of memory does not apply.
  const MemoryShare unshared({.most_left_free = 0});
  if (!ParkedBytes().hold(reply_bytes))
    throw Refusal(Code::kResourceExhausted, out_of_memory_message());

  std::string id = call.fields.continues() ? call.fields.id() : random_session_id();
  const Entry next{call.fork, call.fork->state.state_bytes(), Clock::now()};
  std::shared_ptr<const ServedSession> previous;
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(id);
  if (call.fields.continues() && entry == entries_.end()) refuse_unknown();
  if (!call.fields.ends()) {
    previous = store(id, next);
  } else if (entry != entries_.end()) {
    previous = end(entry, "request");
  }
  call.reply_id = std::move(id);
}

void SessionTable::sweep(Clock::time_point now) {
  std::vector<std::shared_ptr<const ServedSession>> ended;
  std::map<const Servable*, bool> is_configured;
  const std::lock_guard lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    const Servable& servable = *entry->second.session->servable;
    const auto [known, is_new] = is_configured.try_emplace(&servable);
    if (is_new) known->second = models_.is_configured(servable.name());
    if (!known->second) {
      ended.push_back(end(entry, "model_removed"));
    } else if (now - entry->second.last_used >= options_.idle_timeout) {
      if (lines_.has_requests(entry->first)) {
        entry->second.last_used = now;
      } else {
        ended.push_back(end(entry, "idle"));
      }
    }
  }
}

void SessionTable::expect_vacancy() const {
  if (std::ssize(entries_) < options_.most_open) return;
  refuse(Code::kUnavailable, "the server is at its limit of {} sessions (--max_sessions)",
         options_.most_open);
}

std::shared_ptr<const ServedSession> SessionTable::store(const std::string& id, Entry entry) {
  const auto found = entries_.find(id);
  const bool is_new = found == entries_.end();
  if (is_new) expect_vacancy();
  const std::int64_t growth = entry.bytes - (is_new ? 0 : found->second.bytes);
  // As much stays free as they hold, so that calls can still run and the next version can load.
  if (growth > 0 && !ProcessMemory::has_room(bytes_ + growth)) {
    refuse(Code::kResourceExhausted,
           "out of memory: sessions hold {} bytes, and have no room for {} more within "
           "--memory_limit_bytes={}",
           bytes_, growth, ProcessMemory::limit());
  }
  count(entry.session->servable->name(), is_new ? 1 : 0, growth);
  return std::exchange(is_new ? entries_[id] : found->second, std::move(entry)).session;
}

std::shared_ptr<const ServedSession> SessionTable::end(Entries::iterator entry,
                                                       std::string_view reason) {
  std::shared_ptr<const ServedSession> session = std::move(entry->second.session);
  const std::string& model = session->servable->name();
  count(model, -1, -entry->second.bytes);
  metrics_.add(Metric::kSessionEndCount, {{"model_name", model}, {"reason", reason}});
  entries_.erase(entry);
  return session;
}

void SessionTable::count(std::string_view model, int sessions, std::int64_t bytes) {
  bytes_ += bytes;
  if (sessions != 0) metrics_.add(Metric::kSessions, {{"model_name", model}}, sessions);
  if (bytes != 0) {
    metrics_.add(Metric::kSessionBytes, {{"model_name", model}}, static_cast<double>(bytes));
  }
}

}  // namespace fuseline::serving
