#include "serving/http/server.h"

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "serving/http/connection.h"
#include "serving/sockets.h"

namespace fuseline::serving {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::milliseconds kSweepInterval{50};
// In a drain, a client that was active so recently may have its next request on the way.
constexpr std::chrono::milliseconds kDrainGrace{500};

}  // namespace

// The acceptor and the timer are used on one strand.
class HttpServer::Listener {
 public:
  Listener(const HttpOptions& options, HttpHandler handler)
      : shared_(options, std::move(handler)),
        strand_(shared_.io.get_executor()),
        acceptor_(strand_),
        timer_(strand_) {
    // The family matters only to the addresses that Asio reports, and none is asked for.
    acceptor_.assign(tcp::v6(), listen_on("REST", options.host, options.port));
    acceptor_.non_blocking(true);
    asio::post(strand_, [this] { sweep(); });
  }

  ~Listener() {
    shared_.io.stop();
    for (std::thread& thread : threads_) thread.join();
  }

  // One thread more than may be in handlers, so that one is always free to read and to refuse.
  void start_threads() {
    for (int i = 0; i <= shared_.options.queue.threads; ++i)
      threads_.emplace_back([this] { run(); });
  }

  bool drain(Clock::time_point deadline) {
    shared_.is_draining = true;
    std::promise<void> closed;
    asio::post(strand_, [&] {
      // The kernel has accepted these, so their clients count on an answer.
      accept_waiting();
      error_code ignored;
      std::ignore = acceptor_.close(ignored);
      closed.set_value();
    });
    closed.get_future().wait();
    return shared_.watchdog.wait_until_empty(deadline);
  }

 private:
  using Strand = asio::strand<asio::io_context::executor_type>;

  void run() {
    while (!shared_.io.stopped()) {
      try {
        shared_.io.run();
      } catch (const std::bad_alloc&) {
        continue;  // That cost one connection, whose memory is free again.
      }
    }
  }

  // True if it stopped because nobody else is waiting.
  bool accept_waiting() {
    while (true) {
      error_code failure;
      Socket socket = acceptor_.accept(shared_.io.get_executor(), failure);
      if (failure) return failure == asio::error::would_block;
      try {
        std::make_shared<Connection>(shared_, std::move(socket))->start();
      } catch (const std::exception&) {
        return false;
      }
    }
  }

  // After a failure, such as running out of files, the next sweep tries again.
  void accept() {
    is_accepting_ = accept_waiting();
    if (!is_accepting_) return;
    acceptor_.async_wait(tcp::acceptor::wait_read, [this](const error_code&) { accept(); });
  }

  void sweep() {
    timer_.expires_after(kSweepInterval);
    timer_.async_wait([this](const error_code&) { sweep(); });
    shared_.watchdog.sweep(shared_.is_draining ? kDrainGrace : Clock::duration::max());
    shared_.start_turn(shared_.requests.sweep());
    if (!is_accepting_) accept();
  }

  Connection::Shared shared_;
  Strand strand_;
  asio::basic_socket_acceptor<tcp, Strand> acceptor_;
  asio::steady_timer::rebind_executor<Strand>::other timer_;
  bool is_accepting_ = false;
  std::vector<std::thread> threads_;
};

HttpServer::HttpServer(const HttpOptions& options, HttpHandler handler)
    : listener_(std::make_unique<Listener>(options, std::move(handler))) {
  listener_->start_threads();
}

HttpServer::~HttpServer() = default;

bool HttpServer::drain(Clock::time_point deadline) { return listener_->drain(deadline); }

}  // namespace fuseline::serving
