#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/generic/async_generic_service.h>

#include <atomic>
#include <list>
#include <memory>

#include "serving/grpc/server.h"
#include "serving/request_memory.h"
#include "serving/request_queue.h"

namespace fuseline::serving {

// One call, from before it arrives until gRPC is done with it. It has one operation under way at a
// time, and each function that starts one must be the caller's last use of it.
class GrpcCall final : public QueuedRequest {
 public:
  // What the completion queue gives back.
  struct Event {
    enum class Kind : std::uint8_t {
      kArrived,
      kRead,
      kResumed,
      kHasTurn,
      kWritten,
      kFinished,
      kEnded
    };

    GrpcCall* call;
    Kind kind;
  };

  GrpcCall(const GrpcOptions& options, grpc::ServerCompletionQueue& queue)
      : options_(options), queue_(queue) {}

  void await_arrival(grpc::AsyncGenericService& service);
  const grpc::GenericServerContext& context() const { return context_; }
  void read_session_fields();

  void read();
  // After a read. False if it had to be dropped.
  bool hold_request();
  // For a call that left the queue on a thread that cannot run it.
  void await_thread() { signal(Event::Kind::kHasTurn); }
  void resume() override { signal(Event::Kind::kResumed); }
  // Returns whether the answer was in time.
  bool answer();
  void drop(const Status& why) override;
  void finish(const Status& status);

  bool has_left() override { return has_ended_; }
  // For kFinished and kEnded, which come in either order. True at the second.
  bool count_last_event(Event::Kind kind);

  // Any thread may call these.
  bool has_been_reading_since(Clock::time_point time) const { return reading_since_.load() < time; }
  void cancel_if_slow(Clock::time_point now);
  void cancel_if_idle_stream();
  void cancel_for_memory();

  const GrpcMethod* method = nullptr;
  std::list<std::shared_ptr<GrpcCall>>::iterator position;

 private:
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  std::string reply_to_request(std::string& session_id);
  void leave_line();
  void signal(Event::Kind kind);
  Event* wait_for_client(Event::Kind kind);

  const GrpcOptions& options_;
  grpc::ServerCompletionQueue& queue_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer request_;
  ParkedBytes parked_;
  std::optional<grpc::Alarm> alarm_;
  std::optional<Clock::time_point> client_deadline_;

  Event operation_{this, Event::Kind::kArrived};
  Event end_{this, Event::Kind::kEnded};
  std::atomic<bool> has_ended_ = false;
  std::atomic<int> last_events_ = 0;
  std::atomic<Clock::time_point> patience_ends_ = kNever;  // While it waits for its client.
  std::atomic<Clock::time_point> reading_since_ = kNever;
};

}  // namespace fuseline::serving
