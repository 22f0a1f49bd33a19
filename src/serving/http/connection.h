#pragma once

#include <array>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <memory>
#include <string>

#include "serving/http/message.h"
#include "serving/http/options.h"
#include "serving/http/request_parser.h"
#include "serving/http/watchdog.h"
#include "serving/quota.h"
#include "serving/request_memory.h"
#include "serving/request_queue.h"

namespace fuseline::serving {

// Naming the executor spares each operation the type-erased one.
using Socket =
    boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

// One client's requests, answered in order. At most one operation is pending at a time, so it needs
// no lock, and that operation is what keeps it alive.
class Connection final : public QueuedRequest, public std::enable_shared_from_this<Connection> {
 public:
  // What the connections of a server have in common. Each member outlives those that come later.
  struct Shared {
    Shared(const HttpOptions& options, HttpHandler handler);

    // On a free thread, unless it is null.
    void start_turn(RequestQueue::Request request);

    const HttpOptions options;
    const HttpHandler handler;
    std::atomic<bool> is_draining = false;
    Quota open;
    Quota probes;
    Quota body_bytes;
    Watchdog watchdog;
    boost::asio::io_context io;
    RequestQueue requests;
  };

  Connection(Shared& shared, Socket socket);

  void start();

  bool has_left() override;
  void drop(const Status& why) override;
  void resume() override;

 private:
  using Step = void (Connection::*)();

  void read();
  void on_read(const boost::system::error_code& failure, std::size_t size);
  void parse();
  void await_rest();
  void turn_away();
  void admit();
  void enter_queue();
  void take_turn();
  void answer();
  void refuse(int status, std::string_view message);
  void respond(bool keep_alive);
  void send(std::string_view head, std::string_view body, Step then);
  void write();
  void finish_request();
  void linger();
  void discard();

  Shared& shared_;
  Socket socket_;
  Watchdog::Watch watch_;
  Quota::Share place_;
  Quota::Share probe_place_;
  Quota::Share body_share_;
  ParkedBytes parked_;
  bool is_probe_ = false;

  std::unique_ptr<std::array<char, kMaxHeadBytes>> input_;
  std::size_t input_size_ = 0;
  RequestParser parser_;
  std::size_t timed_until_ = 0;  // The body's size at which the client's time starts again.
  bool has_left_ = false;

  HttpResponse response_;
  std::string head_;
  std::size_t head_bytes_sent_ = 0;
  std::array<boost::asio::const_buffer, 2> unsent_;
  Step after_send_ = nullptr;
};

}  // namespace fuseline::serving
