#include "serving/grpc/call.h"

#include <grpc/grpc.h>

#include "core/memory_budget.h"
#include "records/inflater.h"
#include "serving/grpc/replies.h"
#include "serving/sessions/call.h"
#include "serving/sessions/lines.h"

namespace fuseline::serving {
namespace {

// As protobuf, gzip's first byte is no valid tag, and zlib's is one that no request has.
bool is_compressed(std::string_view message) {
  return message.starts_with('\x1F') || message.starts_with('\x78');
}

std::string inflated_message(std::string_view message, int most_bytes) {
  try {
    return records::inflated(message, most_bytes);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kDataLoss) throw;
    refuse(Code::kInvalidArgument, "malformed request: {}", error.what());
  }
}

std::optional<Clock::time_point> deadline_of(const grpc::ServerContext& context,
                                             Clock::time_point now) {
  constexpr std::chrono::hours kAsGoodAsNone{24 * 365};
  const auto left = context.deadline() - std::chrono::system_clock::now();
  return left < kAsGoodAsNone ? std::optional(now + left) : std::nullopt;
}

// Without a copy.
grpc::ByteBuffer buffer_of(std::string message) {
  auto* owner = new std::string(std::move(message));
  const grpc::Slice slice(
      owner->data(), owner->size(), [](void* text) { delete static_cast<std::string*>(text); },
      owner);
  return {&slice, 1};
}

}  // namespace

void GrpcCall::await_arrival(grpc::AsyncGenericService& service) {
  context_.AsyncNotifyWhenDone(&end_);
  service.RequestCall(&context_, &stream_, &queue_, &queue_, &operation_);
}

void GrpcCall::read_session_fields() {
  for (const auto& [name, value] : context_.client_metadata()) {
    session.take({name.data(), name.size()}, {value.data(), value.size()});
  }
}

void GrpcCall::read() {
  parked_.release();
  reading_since_ = Clock::now();
  stream_.Read(&request_, wait_for_client(Event::Kind::kRead));
}

bool GrpcCall::hold_request() {
  patience_ends_ = reading_since_ = kNever;
  received = Clock::now();
  deadline = client_deadline_ = deadline_of(context_, received);
  if (parked_.hold(request_.Length())) return true;
  drop({Code::kResourceExhausted, out_of_memory_message()});
  return false;
}

void GrpcCall::signal(Event::Kind kind) {
  operation_.kind = kind;
  alarm_.emplace().Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), &operation_);
}

bool GrpcCall::answer() {
  parked_.release();
  std::string reply;
  std::string session_id;
  Status status = status_of([&] { reply = reply_to_request(session_id); });
  // A session has moved on by now, and room for its reply was checked before it did.
  if (status.ok() && !parked_.hold(reply.capacity()) && session_id.empty()) {
    status = {Code::kResourceExhausted, out_of_memory_message()};
  }
  const bool was_in_time = !has_ended_ && (!deadline || Clock::now() < *deadline);
  if (!status.ok()) {
    drop(status);
  } else if (method->is_stream) {
    stream_.Write(buffer_of(std::move(reply)), wait_for_client(Event::Kind::kWritten));
  } else {
    leave_line();
    if (!session_id.empty()) {
      // Some clients show only one of the two.
      context_.AddInitialMetadata(std::string(SessionFields::kId), session_id);
      context_.AddTrailingMetadata(std::string(SessionFields::kId), session_id);
    }
    stream_.WriteAndFinish(buffer_of(std::move(reply)), {}, grpc::Status::OK,
                           wait_for_client(Event::Kind::kFinished));
  }
  return was_in_time;
}

std::string GrpcCall::reply_to_request(std::string& session_id) {
  const std::size_t size = request_.Length();
  const MemoryShare share = share_for_request(size);
  grpc::Slice bytes;
  if (!request_.TrySingleSlice(&bytes).ok()) {
    MemoryBudget::expect_room(size);
    request_.DumpToSingleSlice(&bytes);
  }
  request_.Clear();
  std::string_view message(reinterpret_cast<const char*>(bytes.begin()), bytes.size());
  std::string plain;
  if (is_compressed(message)) {
    plain = inflated_message(message, options_.max_message_bytes);
    message = plain;
  }
  SessionCall in_session{session};
  std::string reply = method->answer({message,
                                      received,
                                      client_deadline_,
                                      {.deadline = deadline,
                                       .client = this,
                                       .session = session.is_given() ? &in_session : nullptr}});
  session_id = std::move(in_session.reply_id);
  return reply;
}

void GrpcCall::leave_line() {
  if (session.continues()) options_.queue.lines->leave(*this);
}

void GrpcCall::drop(const Status& why) {
  request_.Clear();
  parked_.release();
  finish(why);
}

void GrpcCall::finish(const Status& status) {
  leave_line();
  reading_since_ = kNever;
  stream_.Finish({static_cast<grpc::StatusCode>(status.code), error_text(status.message)},
                 wait_for_client(Event::Kind::kFinished));
}

bool GrpcCall::count_last_event(Event::Kind kind) {
  if (kind == Event::Kind::kEnded) has_ended_ = true;
  return ++last_events_ == 2;
}

void GrpcCall::cancel_if_slow(Clock::time_point now) {
  if (patience_ends_.load() < now) context_.TryCancel();
}

void GrpcCall::cancel_if_idle_stream() {
  if (reading_since_.load() != kNever && method->is_stream) context_.TryCancel();
}

void GrpcCall::cancel_for_memory() {
  reading_since_ = kNever;
  grpc_call_cancel_with_status(context_.c_call(), GRPC_STATUS_RESOURCE_EXHAUSTED,
                               out_of_memory_message().c_str(), nullptr);
}

GrpcCall::Event* GrpcCall::wait_for_client(Event::Kind kind) {
  operation_.kind = kind;
  patience_ends_ = Clock::now() + options_.client_timeout;
  return &operation_;
}

}  // namespace fuseline::serving
