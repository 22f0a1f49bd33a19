#include <csignal>
#include <cstdlib>
#include <future>

#include "serving/batching/batcher.h"
#include "serving/config/watcher.h"
#include "serving/http/server.h"
#include "serving/log.h"
#include "serving/program/capacity.h"
#include "serving/program/heap.h"
#include "serving/program/options.h"
#include "serving/service.h"

namespace fuseline::serving {
namespace {

constexpr int kFailure = 1;
constexpr int kKilledBySignal = 128;  // Plus the signal's number, as a shell reports it.
constexpr std::chrono::milliseconds kStartupCheckInterval{10};
constexpr std::chrono::seconds kUpkeepInterval{1};

// SIGTERM and SIGINT, held back from this thread and all that it starts, until they are asked for.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    for (const int number : {SIGTERM, SIGINT}) {
      sigaddset(&signals_, number);
      // A signal's default action would not end a container's first process.
      std::signal(number, [](int received) { std::_Exit(kKilledBySignal + received); });
    }
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  // After the first, another ends the process at once.
  bool arrive_within(Clock::duration wait) const {
    const auto seconds = duration_cast<std::chrono::seconds>(wait);
    const timespec timeout{seconds.count(), std::chrono::nanoseconds(wait - seconds).count()};
    if (sigtimedwait(&signals_, nullptr, &timeout) < 0) return false;
    pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
    return true;
  }

 private:
  sigset_t signals_{};
};

std::string addresses(const ServerOptions& options) {
  std::string text;
  const auto add = [&](std::string_view what, const auto& where) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", what, where);
  };
  if (options.grpc.port != 0) add("gRPC on port", options.grpc.port);
  if (!options.grpc.socket_path.empty()) add("gRPC on", options.grpc.socket_path);
  if (options.http.port != 0) add("REST on port", options.http.port);
  return text;
}

void announce(const ServerOptions& options) {
  const std::string& host = options.grpc.host;
  log(Severity::kInfo, "fuseline-server {} will listen on {}{}: {}", FUSELINE_VERSION, host,
      host == GrpcOptions().host ? " (this machine only; --host changes that)" : "",
      addresses(options));
  for (const std::string& flag : options.idle_flags) {
    log(Severity::kInfo, "{} has no effect in fuseline-server, and is ignored", flag);
  }
  for (const std::string& argument : options.unknown_arguments) {
    log(Severity::kWarning, "{} is unknown, and is ignored; --help lists the flags", argument);
  }
  if (!options.model_config_file.empty() && !options.model_base_path.empty()) {
    log(Severity::kInfo, "--model_base_path is ignored, as there is a --model_config_file");
  }
  if (!options.monitoring_config_file.empty() && options.http.port == 0) {
    log(Severity::kWarning, "metrics cannot be read without --rest_api_port");
  }
}

// For when a thread is in a load or a run, which cannot be interrupted.
[[noreturn]] void leave_at_once(int status) { std::_Exit(status); }

// The parts, in the order that they start.
class Server {
 public:
  Server(ServerOptions options, const StopSignals& signals)
      : options_(std::move(options)),
        signals_(signals),
        metrics_(!options_.rest.metrics_path.empty()),
        batcher_(options_.enable_batching
                     ? std::make_unique<Batcher>(
                           read_batching_options(options_.batching_parameters_file), metrics_)
                     : nullptr),
        models_(options_.manager, metrics_),
        service_(models_, batcher_.get(), metrics_, options_.check_method_names,
                 options_.sessions) {}

  void run() {
    if (options_.model_config_file.empty()) {
      models_.configure(single_model(options_.model_name, options_.model_base_path));
    } else {
      watcher_.emplace(options_.model_config_file, models_);
    }
    if (wait_for_models()) {
      listen();
      do {
        service_.sessions().sweep();
        heap_.settle();
      } while (!is_told_to_stop(kUpkeepInterval));
      drain();
    }
    log(Severity::kInfo, "stopped");
    if (models_.is_loading()) leave_at_once(0);
  }

 private:
  // Polls the config file while it waits.
  bool is_told_to_stop(Clock::duration wait) {
    if (watcher_ && options_.config_poll_interval > Clock::duration::zero()) {
      if (Clock::now() >= next_poll_) {
        watcher_->poll();
        next_poll_ = Clock::now() + options_.config_poll_interval;
      }
      wait = std::clamp(next_poll_ - Clock::now(), Clock::duration::zero(), wait);
    }
    return signals_.arrive_within(wait);
  }

  // The ports stay closed until then, so that an open port means a server that can answer.
  bool wait_for_models() {
    while (true) {
      const std::optional<ModelManager::Progress> progress =
          models_.progress(kStartupCheckInterval);
      if (progress && progress->status.ok()) return true;
      if (progress && progress->is_final) {
        throw Refusal(progress->status.code, progress->status.message);
      }
      if (is_told_to_stop(progress ? kStartupCheckInterval : Clock::duration::zero())) return false;
    }
  }

  void listen() {
    options_.grpc.queue.count_drop = std::bind_front(&Service::record_drop, &service_);
    options_.http.queue.count_drop = options_.grpc.queue.count_drop;
    options_.http.queue.lines = options_.grpc.queue.lines = &service_.sessions().lines();
    if (options_.grpc.is_on()) {
      grpc_.emplace(options_.grpc, grpc_api(service_, models_, options_.grpc_api));
    }
    if (options_.http.port != 0) rest_.emplace(options_.http, rest_api(service_, options_.rest));
    log(Severity::kInfo, "ready on {}: {}", options_.grpc.host, addresses(options_));
  }

  void drain() {
    log(Severity::kInfo, "draining: the ports are closing, and requests under way will finish");
    const Clock::time_point deadline = Clock::now() + options_.drain_timeout;
    std::future<bool> grpc_drained =
        std::async(std::launch::async, [&] { return !grpc_ || grpc_->drain(deadline); });
    const bool rest_drained = !rest_ || rest_->drain(deadline);
    if (grpc_drained.get() && rest_drained) return;
    log(Severity::kWarning, "stopped at --drain_timeout_seconds, with clients still connected");
    leave_at_once(0);
  }

  Heap heap_;
  ServerOptions options_;
  const StopSignals& signals_;
  Metrics metrics_;
  std::unique_ptr<Batcher> batcher_;
  ModelManager models_;
  Service service_;
  std::optional<ConfigWatcher> watcher_;
  Clock::time_point next_poll_{};
  std::optional<GrpcServer> grpc_;
  std::optional<HttpServer> rest_;
};

int serve(ServerOptions options) {
  std::signal(SIGPIPE, SIG_IGN);
  const StopSignals signals;
  announce(options);
  fit_to_process(options);
  const Status status = status_of([&] {
    if (!options.ssl_config_file.empty()) {
      options.grpc.tls = read_tls_options(options.ssl_config_file);
      check_credentials(*options.grpc.tls);
    }
    if (!options.monitoring_config_file.empty()) {
      options.rest.metrics_path = read_metrics_path(options.monitoring_config_file);
    }
    Server(std::move(options), signals).run();
  });
  if (status.ok()) return 0;
  log(Severity::kError, "cannot serve: {}", status.message);
  return kFailure;
}

}  // namespace
}  // namespace fuseline::serving

int main(int argc, char** argv) {
  using namespace fuseline::serving;
  try {
    CommandLine line = read_command_line(argc, argv);
    return line.exit_status ? *line.exit_status : serve(std::move(line.options));
  } catch (const std::exception& error) {
    log(Severity::kError, "{}", error.what());
    return kFailure;
  }
}
