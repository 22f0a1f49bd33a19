#include "serving/program/options.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <limits>

#include "base/decimal.h"
#include "compiler/internal.h"
#include "core/machine_limits.h"

namespace fuseline::serving {
namespace {

constexpr int kBadUsage = 2;
constexpr std::int64_t kMostPort = 65535;
constexpr std::int64_t kMostInt = std::numeric_limits<int>::max();
// TensorFlow Serving takes any number for its flags, and a negative one means what 0 does.
constexpr std::int64_t kLeastInt = std::numeric_limits<int>::min();
constexpr std::int64_t kMostMemory = std::int64_t{1} << 48;
constexpr double kMostSeconds = 1U << 31U;  // A common way to say "never".
// A caller's thread waits with its batch, so there can be no more in a batch than there are
// threads.
constexpr int kLeastThreadsForBatching = 64;

constexpr const char* kIdleFlags[] = {"enable_per_model_batching_parameters",
                                      "enable_profiler",
                                      "flush_filesystem_caches",
                                      "mixed_precision",
                                      "num_load_threads",
                                      "num_tflite_interpreters_per_pool",
                                      "num_tflite_pools",
                                      "num_unload_threads",
                                      "per_process_gpu_memory_fraction",
                                      "platform_config_file",
                                      "prefer_tflite_model",
                                      "remove_unused_fields_from_bundle_metagraph",
                                      "skip_initialize_tpu",
                                      "tensorflow_inter_op_parallelism",
                                      "tensorflow_session_config_file",
                                      "thread_pool_factory_config_file",
                                      "xla_cpu_compilation_enabled",
                                      "xla_gpu_compilation_enabled"};

// Declares flags under one heading of the help.
class Section {
 public:
  Section(CLI::App& app, const char* heading) : app_(app), heading_(heading) {}

  void add_switch(const char* name, bool& target, const char* help) const {
    app_.add_flag(name, target, help)->group(heading_);
  }

  void add_text(const char* name, const char* kind, std::string& target, const char* help) const {
    app_.add_option(name, target, help)->type_name(kind)->default_str(target)->group(heading_);
  }

  void add_list(const char* name, const char* kind, std::vector<std::string>& target,
                const char* help) const {
    const auto split = [&target](const std::string& text) {
      target = CLI::detail::split(text, ',');
    };
    app_.add_option_function<std::string>(name, split, help)->type_name(kind)->group(heading_);
  }

  void add_precision(const char* name, std::optional<Precision>& target, const char* help) const {
    const auto set = [&target](const std::string& text) { target = parse_precision(text); };
    app_.add_option_function<std::string>(name, set, help)
        ->check(CLI::IsMember({"exact", "float16", "int8"}).description(""))
        ->type_name("NAME")
        ->group(heading_);
  }

  template <typename Integer>
  void add_number(const char* name, Integer& target, std::int64_t least, std::int64_t most,
                  const char* help) const {
    add_amount(name, static_cast<double>(target), static_cast<double>(least),
               static_cast<double>(most), true, help,
               [&target](double amount) { target = static_cast<Integer>(amount); });
  }

  // The flag counts in `Unit`s of a second, and may have a fraction.
  template <typename Unit, typename Duration>
  void add_time(const char* name, Duration& target, const char* help, double least = 0) const {
    using Given = std::chrono::duration<double, Unit>;
    add_amount(name, Given(target).count(), least, 0x1p63, false, help, [&target](double amount) {
      const Given longest = std::chrono::duration<double>(kMostSeconds);
      target = duration_cast<Duration>(std::clamp(Given(amount), Given(0), longest));
    });
  }

 private:
  void add_amount(const char* name, double fallback, double least, double most, bool is_whole,
                  const char* help, const std::function<void(double)>& set) const {
    const auto read = [=](const std::string& text) {
      const double amount = parse_double(text).value_or(NAN);
      const bool fits = amount >= least && amount <= most;
      if (!fits || (is_whole && amount != std::floor(amount))) {
        throw CLI::ValidationError(
            name, fmt::format("expected a {}number from {:.0f} to {:.0f}, but found {}",
                              is_whole ? "whole " : "", least, most, text));
      }
      set(amount);
    };
    app_.add_option_function<std::string>(name, read, help)
        ->type_name("N")
        ->default_str(fallback != 0 ? fmt::format("{:.0f}", fallback) : "")
        ->group(heading_);
  }

  CLI::App& app_;
  const char* heading_;
};

// What the flags say that is not yet in the form that ServerOptions wants.
struct Extras {
  std::vector<std::string> tags = {"serve"};
  std::vector<std::string> limits;
  std::vector<std::string> extensions;
  int intra_op_threads = 0;
  int session_threads = 0;
  bool use_alts = false;
  bool check_health = false;
};

void add_model_flags(const Section& flags, ServerOptions& options, Extras& extras) {
  using Seconds = std::ratio<1>;
  ManagerOptions& manager = options.manager;
  flags.add_text("--model_name", "NAME", options.model_name, "The model's name in requests");
  flags.add_text("--model_base_path", "DIR", options.model_base_path,
                 "Holds a SavedModel for each version, in 1/, 2/ and so on");
  flags.add_text("--model_config_file", "FILE", options.model_config_file,
                 "A list of models, in place of the two flags above");
  flags.add_time<Seconds>("--model_config_file_poll_wait_seconds", options.config_poll_interval,
                          "How often that file is read again; by default never", kLeastInt);
  flags.add_time<Seconds>("--file_system_poll_wait_seconds", manager.poll_interval,
                          "How often to look for new versions; 0 for never", kLeastInt);
  flags.add_time<Seconds>("--file_system_quiet_seconds", manager.quiet_time,
                          "How long files must be unchanged before a load, on NFS and the like");
  flags.add_number("--max_num_load_retries", manager.most_retries, kLeastInt, kMostInt,
                   "How many times a failed load is retried");
  flags.add_time<std::micro>("--load_retry_interval_micros", manager.retry_interval,
                             "The wait before each retry", kLeastInt);
  flags.add_switch("--allow_version_labels_for_unavailable_models",
                   manager.allow_labels_for_unavailable,
                   "Let a new label point to a version that has yet to load");
  flags.add_list("--saved_model_tags", "TAG,", extras.tags,
                 "Tags of the graph to serve; by default serve");
  flags.add_list("--asset_dirs", "DIR,", manager.loader.model.asset_dirs,
                 "Other folders that a model's assets and links may lead to");
  flags.add_precision("--precision", manager.loader.model.precision,
                      "float16 or int8 narrows the weights of products and tables");
  flags.add_precision("--table_precision", manager.loader.model.table_precision,
                      "The same for tables alone, or exact; by default as --precision");
  flags.add_list("--extensions", "FILE,", extras.extensions,
                 "Shared libraries of kernels, for all the models");
  flags.add_list("--limits", "NAME=N,", extras.limits,
                 "call_memory, load_memory, nesting_depth, nodes or setup_timeout");
  flags.add_switch("--mmap", manager.loader.model.mmap,
                   "Use a compiled file's tables in place, unread and unchecked");
  flags.add_switch("--enable_model_warmup", manager.loader.warm_up,
                   "Warm up a version before it is served; on unless =false");
  flags.add_number("--num_request_iterations_for_warmup", manager.loader.warm_up_iterations,
                   kLeastInt, kMostInt, "How many times each warm-up record is replayed");
  flags.add_switch("--enable_signature_method_name_check", options.check_method_names,
                   "Refuse a signature whose method name is another API's");
  flags.add_number("--tensorflow_intra_op_parallelism", extras.intra_op_threads, kLeastInt,
                   kMostInt, "Threads for one large request; by default one for each core");
  flags.add_number("--tensorflow_session_parallelism", extras.session_threads, kLeastInt, kMostInt,
                   "The same as the flag above");
}

void add_grpc_flags(const Section& flags, ServerOptions& options, Extras& extras) {
  GrpcOptions& grpc = options.grpc;
  flags.add_number("--port", grpc.port, 0, kMostPort, "Port for gRPC; 0 for none");
  flags.add_text("--grpc_socket_path", "FILE", grpc.socket_path, "A Unix socket to listen on too");
  flags.add_text("--ssl_config_file", "FILE", options.ssl_config_file, "Turns TLS on");
  flags.add_switch("--allow_grpc_config_reload", options.grpc_api.allow_reload,
                   "Let any client replace the list of models");
  flags.add_switch("--enable_serialization_as_tensor_content",
                   options.grpc_api.reply_with_tensor_content,
                   "Reply with tensor_content, and not float_val and its like");
  flags.add_switch("--enable_grpc_healthcheck_service", extras.check_health,
                   "No effect: the health service is always on");
  flags.add_list("--grpc_channel_arguments", "NAME=VALUE,", grpc.channel_arguments,
                 "Channel arguments to pass to gRPC");
  flags.add_number("--grpc_max_threads", grpc.queue.threads, -1, kMostInt,
                   "Requests answered at once; by default 4 for each core");
  flags.add_number("--grpc_max_message_bytes", grpc.max_message_bytes, 1, kMostInt,
                   "Largest request, also after decompression and with its tensors expanded");
  flags.add_number("--grpc_max_connections", grpc.connections.most_open, 1, kMostInt,
                   "Most connections open at once");
  flags.add_number("--grpc_max_queued_requests", grpc.queue.max_queued_requests, 0, kMostInt,
                   "Most requests waiting for a thread");
  flags.add_time<std::milli>("--grpc_timeout_in_ms", grpc.queue.timeout,
                             "Time to answer a received request; 0 for only the client's deadline");
  flags.add_time<std::milli>(
      "--grpc_client_timeout_in_ms", grpc.client_timeout,
      "A client's time for its handshake, to send a request, or to read a reply", 1);
}

void add_rest_flags(const Section& flags, ServerOptions& options) {
  HttpOptions& http = options.http;
  flags.add_number("--rest_api_port", http.port, 0, kMostPort, "Port for REST; by default none");
  flags.add_time<std::milli>("--rest_api_timeout_in_ms", http.queue.timeout,
                             "Time to answer a received request; 0 for no limit", kLeastInt);
  flags.add_switch("--rest_api_enable_cors_support", http.allow_cors,
                   "Allow CORS requests from any origin");
  flags.add_number("--rest_api_num_threads", http.queue.threads, -1, kMostInt,
                   "Requests answered at once; by default 4 for each core");
  flags.add_number("--rest_api_max_body_bytes", http.max_body_bytes, 1, kMostInt,
                   "Largest request body, also after decompression");
  flags.add_number("--rest_api_max_buffered_bytes", http.max_buffered_bytes, 1, kMostMemory,
                   "Total size of all unanswered request bodies");
  flags.add_number("--rest_api_max_connections", http.connections.most_open, 1, kMostInt,
                   "Most connections open at once");
  flags.add_number("--rest_api_max_queued_requests", http.queue.max_queued_requests, 0, kMostInt,
                   "Most requests waiting for a thread");
  flags.add_time<std::milli>("--rest_api_client_timeout_in_ms", http.client_timeout,
                             "A client's time for the headers, and for each 64 KiB sent or read",
                             1);
  flags.add_time<std::milli>("--rest_api_idle_timeout_in_ms", http.idle_timeout,
                             "How long an idle connection stays open", 1);
}

void add_operation_flags(const Section& flags, ServerOptions& options) {
  flags.add_text("--host", "ADDRESS", options.grpc.host,
                 "Where both ports listen; 0.0.0.0 or :: for all interfaces");
  flags.add_number("--memory_limit_bytes", options.memory_limit_bytes, 0, kMostMemory,
                   "Memory for models and requests; by default 90% of the machine or container");
  flags.add_switch("--enable_batching", options.enable_batching,
                   "Run concurrent requests as one batch");
  flags.add_text("--batching_parameters_file", "FILE", options.batching_parameters_file,
                 "How large batches are, and how long they wait");
  flags.add_number("--max_sessions", options.sessions.most_open, 0, kMostInt,
                   "Most sessions open at once, for models that keep state");
  flags.add_time<std::ratio<1>>("--session_idle_timeout_seconds", options.sessions.idle_timeout,
                                "How long a session lasts without a request", 1);
  flags.add_text("--monitoring_config_file", "FILE", options.monitoring_config_file,
                 "Turns on Prometheus metrics, on the REST port");
  flags.add_time<std::ratio<1>>("--drain_timeout_seconds", options.drain_timeout,
                                "How long requests may take to finish after SIGTERM");
}

void expect(bool condition, const char* complaint) {
  if (!condition) throw CLI::ValidationError(complaint);
}

void complete(ServerOptions& options, const Extras& extras) {
  expect(!options.model_base_path.empty() || !options.model_config_file.empty(),
         "--model_base_path or --model_config_file is required");
  expect(options.grpc.is_on() || options.http.port != 0,
         "--port, --grpc_socket_path or --rest_api_port is required");
  expect(options.http.port == 0 || options.http.port != options.grpc.port,
         "--port and --rest_api_port must differ");
  expect(options.enable_batching || options.batching_parameters_file.empty(),
         "--batching_parameters_file needs --enable_batching");
  // Ignoring it would serve without encryption.
  expect(!extras.use_alts, "--use_alts_credentials is not supported; use --ssl_config_file");

  options.http.host = options.grpc.host;
  options.grpc_api.most_tensor_bytes = options.grpc.max_message_bytes;
  const int threads =
      std::max(4 * usable_cores(), options.enable_batching ? kLeastThreadsForBatching : 0);
  for (QueueOptions* queue : {&options.grpc.queue, &options.http.queue}) {
    queue->threads = std::min(queue->threads > 0 ? queue->threads : threads, kMostThreads);
    queue->cores = usable_cores();
    queue->runs_wait = options.enable_batching;
  }
  // gRPC keeps it in an int.
  options.grpc.client_timeout =
      std::min(options.grpc.client_timeout, std::chrono::milliseconds(kMostInt));

  ManagerOptions& manager = options.manager;
  manager.most_retries = std::max(manager.most_retries, 0);
  manager.loader.is_batched = options.enable_batching;
  manager.loader.model.tags = extras.tags;
  try {
    for (const std::string& each : extras.limits)
      internal::set_limit(manager.loader.model.limits, each);
  } catch (const Error& error) {
    throw CLI::ValidationError("--limits", error.what());
  }
  try {
    for (const std::string& path : extras.extensions)
      manager.loader.model.extensions.push_back(Extension::open(path));
  } catch (const Error& error) {
    throw CLI::ValidationError("--extensions", error.what());
  }
  for (const int given : {extras.session_threads, extras.intra_op_threads}) {
    if (given > 0) manager.loader.model.threads = std::min(given, kMostThreads);
  }
}

// Last first, as CLI11 wants them. It would take the argument after "--flag=" for its value.
std::vector<std::string> arguments_with_values(int argc, const char* const* argv) {
  std::vector<std::string> arguments;
  for (int i = argc - 1; i > 0; --i) {
    const std::string_view argument = argv[i];
    if (argument.starts_with("--") && argument.find('=') == argument.size() - 1) continue;
    arguments.emplace_back(argument);
  }
  return arguments;
}

}  // namespace

CommandLine read_command_line(int argc, const char* const* argv) {
  ServerOptions options;
  options.grpc.queue.threads = options.http.queue.threads = 0;
  Extras extras;
  CLI::App app("Serves SavedModels over gRPC and REST, as TensorFlow Serving does.",
               "fuseline-server");
  app.set_version_flag("--version", "fuseline-server " FUSELINE_VERSION);
  app.option_defaults()->take_last();
  app.allow_extras();
  app.get_formatter()->column_width(50);
  add_model_flags({app, "Models"}, options, extras);
  add_operation_flags({app, "Operation"}, options);
  add_grpc_flags({app, "gRPC"}, options, extras);
  add_rest_flags({app, "REST"}, options);
  Section(app, "").add_switch("--use_alts_credentials", extras.use_alts, "");

  try {
    app.parse(arguments_with_values(argc, argv));
    complete(options, extras);
  } catch (const CLI::ParseError& error) {
    return {.exit_status = app.exit(error) == 0 ? 0 : kBadUsage};
  }
  for (const std::string& argument : app.remaining()) {
    const std::string flag = argument.substr(0, argument.find('='));
    const bool is_idle = std::ranges::any_of(
        kIdleFlags, [&](const char* name) { return flag == std::string("--") + name; });
    (is_idle ? options.idle_flags : options.unknown_arguments).push_back(flag);
  }
  return {.options = std::move(options)};
}

}  // namespace fuseline::serving
