#include "serving/grpc/server.h"

#include <grpc/grpc.h>
#include <grpcpp/server.h>

#include <condition_variable>
#include <future>
#include <list>
#include <mutex>
#include <thread>

#include "core/process_memory.h"
#include "serving/grpc/acceptor.h"
#include "serving/grpc/arrivals.h"
#include "serving/grpc/call.h"
#include "serving/grpc/setup.h"
#include "serving/sockets.h"

namespace fuseline::serving {
namespace {

// In this time, a fast network brings some ten megabytes that nothing else can refuse.
constexpr std::chrono::milliseconds kCallSweepInterval{10};
constexpr std::chrono::milliseconds kClosingGrace{500};
// Health checks are cancelled for memory only in the last such part of the limit.
constexpr int kQuickReserve = 16;

}  // namespace

class GrpcServer::Listener {
 public:
  Listener(const GrpcOptions& options, GrpcMethods methods)
      : options_(options),
        methods_(std::move(methods)),
        requests_(options.queue),
        arrivals_(service_, options.queue.lines),
        acceptor_(options.connections) {
    grpc::ServerBuilder builder;
    configure(builder, options);
    builder.RegisterAsyncGenericService(&service_);
    if (options.port != 0) acceptor_.add_listener(listen_on("gRPC", options.host, options.port));
    if (!options.socket_path.empty()) acceptor_.add_listener(listen_on_path(options.socket_path));
    intake_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        credentials_for(options.tls));
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (!server_) {
      abandon(*queue_);
      refuse(Code::kFailedPrecondition, "gRPC does not start with these options");
    }
  }

  ~Listener() {
    if (!shutdown_.valid()) start_shutdown(Clock::now());
    shutdown_.wait();
    {
      // No operation may start on a queue that has been shut down.
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return calls_.empty(); });
      is_stopped_ = true;
    }
    changed_.notify_all();
    queue_->Shutdown();
    for (std::thread& thread : threads_) thread.join();
  }

  // One thread more than may be in methods, so that one is always free to read and to refuse.
  void start_threads() {
    for (int i = 0; i <= options_.queue.threads; ++i) threads_.emplace_back([this] { serve(); });
    for (int i = 0; i < options_.queue.threads + Arrivals::kSpareCalls; ++i) await_call();
    threads_.emplace_back([this] { sweep_until_stopped(); });
    acceptor_.start([this](int listener, int socket) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
      connection.listener_fd = listener;
      connection.fd = socket;
      intake_->HandleNewConnection(&connection);
    });
  }

  bool drain(Clock::time_point deadline) {
    start_shutdown(deadline);
    std::unique_lock lock(mutex_);
    if (!changed_.wait_until(lock, deadline, [&] { return calls_.empty(); })) return false;
    lock.unlock();
    // An idle client may not look at its connection, and so not close it, for many seconds.
    if (shutdown_.wait_for(kClosingGrace) != std::future_status::ready) {
      grpc_server_cancel_all_calls(server_->c_server());
    }
    return true;
  }

 private:
  // gRPC's shutdown waits for the methods that are running, even past its deadline.
  void start_shutdown(Clock::time_point deadline) {
    is_draining_ = true;
    acceptor_.stop();
    const auto by = std::chrono::system_clock::now() + (deadline - Clock::now());
    shutdown_ = std::async(std::launch::async, [this, by] { server_->Shutdown(by); });
  }

  void await_call() {
    const auto call = std::make_shared<GrpcCall>(options_, *queue_);
    {
      const std::lock_guard lock(mutex_);
      call->position = calls_.insert(calls_.end(), call);
    }
    arrivals_.await(*call);
  }

  void serve() {
    using Kind = GrpcCall::Event::Kind;
    void* tag = nullptr;
    for (bool succeeded = false; queue_->Next(&tag, &succeeded);) {
      const auto [call, kind] = *static_cast<GrpcCall::Event*>(tag);
      if (kind == Kind::kFinished || kind == Kind::kEnded) {
        if (call->count_last_event(kind)) forget(*call);
      } else if (kind == Kind::kArrived) {
        arrive(*call, succeeded);
      } else if (kind == Kind::kResumed) {
        enter_queue(*call->position);
      } else if (kind == Kind::kHasTurn) {
        take_turns(*call->position);
      } else if (succeeded) {
        kind == Kind::kRead ? admit(*call) : call->read();
      } else if (call->method->is_stream) {
        call->finish({});
      } else {
        call->finish({Code::kInvalidArgument, "expected a request, but the call had none"});
      }
    }
  }

  void arrive(GrpcCall& call, bool succeeded) {
    if (succeeded) {
      await_call();
      const auto method = methods_.find(call.context().method());
      if (method != methods_.end()) call.method = &method->second;
      if (call.method != nullptr && call.method->takes_session) call.read_session_fields();
    }
    const bool begins_now = succeeded && !call.session.continues();
    for (GrpcCall* in_line : arrivals_.note(call)) begin(*in_line);
    if (begins_now) begin(call);
    if (!succeeded) forget(call);  // One that never arrived has no other event.
  }

  void begin(GrpcCall& call) {
    if (call.method == nullptr) {
      return call.finish({Code::kUnimplemented, "there is no method " + call.context().method()});
    }
    if (!call.method->is_quick && acceptor_.has_probes() &&
        acceptor_.is_probe(call.context().peer())) {
      return call.finish(
          {Code::kUnavailable, fmt::format("the server is at its limit of {} connections",
                                           options_.connections.most_open)});
    }
    call.read();
  }

  void admit(GrpcCall& call) {
    const RequestQueue::Request request = *call.position;
    if (!call.hold_request()) return;
    if (call.method->is_quick && !call.session.is_given()) {
      call.answer();
    } else {
      enter_queue(request);
    }
  }

  void enter_queue(const RequestQueue::Request& request) {
    if (requests_.enter(request)) take_turns(request);
  }

  void take_turns(RequestQueue::Request next) {
    while (next != nullptr) next = requests_.pass_on(*next, static_cast<GrpcCall&>(*next).answer());
  }

  void forget(GrpcCall& call) {
    const std::shared_ptr<GrpcCall> last = *call.position;  // Freed outside the lock.
    const std::lock_guard lock(mutex_);
    calls_.erase(call.position);
    if (calls_.empty()) changed_.notify_all();
  }

  // One sweep over all calls is cheaper than a timer for each.
  void sweep_until_stopped() {
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, kCallSweepInterval, [&] { return is_stopped_; })) {
      const Clock::time_point now = Clock::now();
      for (const std::shared_ptr<GrpcCall>& call : calls_) {
        call->cancel_if_slow(now);
        if (is_draining_) call->cancel_if_idle_stream();
      }
      limit_arriving_messages(now);
      lock.unlock();
      if (const RequestQueue::Request next = requests_.sweep()) {
        static_cast<GrpcCall&>(*next).await_thread();
      }
      lock.lock();
    }
  }

  // gRPC shows nothing of a message until it is whole. So while slow ones arrive, they are charged
  // with all that the process has grown by, and must leave room as a running request must.
  void limit_arriving_messages(Clock::time_point now) {
    const bool is_nearly_full = !ProcessMemory::has_room(ProcessMemory::limit() / kQuickReserve);
    std::vector<GrpcCall*> arriving;
    bool has_any = false;
    for (const std::shared_ptr<GrpcCall>& call : calls_) {
      if (!call->has_been_reading_since(now - kCallSweepInterval)) continue;
      has_any = true;
      if (is_nearly_full || !call->method->is_quick) arriving.push_back(call.get());
    }
    const std::int64_t used = ProcessMemory::used();
    used_before_arrivals_ = has_any ? std::min(used_before_arrivals_, used) : used;
    if (arriving.empty() || has_room_for_request(used - used_before_arrivals_)) return;
    // The older half has come the furthest.
    for (std::size_t i = arriving.size() / 2; i < arriving.size(); ++i) {
      arriving[i]->cancel_for_memory();
    }
  }

  const GrpcOptions options_;
  const GrpcMethods methods_;
  RequestQueue requests_;

  grpc::AsyncGenericService service_;
  Arrivals arrivals_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> intake_;
  Acceptor acceptor_;
  std::future<void> shutdown_;
  std::atomic<bool> is_draining_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::shared_ptr<GrpcCall>> calls_;  // Oldest first.
  std::int64_t used_before_arrivals_ = 0;
  bool is_stopped_ = false;
  std::vector<std::thread> threads_;
};

GrpcServer::GrpcServer(const GrpcOptions& options, GrpcMethods methods)
    : listener_(std::make_unique<Listener>(options, std::move(methods))) {
  listener_->start_threads();
}

GrpcServer::~GrpcServer() = default;

bool GrpcServer::drain(Clock::time_point deadline) { return listener_->drain(deadline); }

}  // namespace fuseline::serving
