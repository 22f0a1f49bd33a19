#include "serving/http/connection.h"

#include <fmt/core.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <cstring>
#include <new>
#include <utility>

#include "fuseline/error.h"
#include "records/inflater.h"
#include "serving/sessions/call.h"
#include "serving/sessions/lines.h"
#include "serving/sockets.h"

namespace fuseline::serving {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Wait = Watchdog::Wait;

constexpr std::size_t kBytesPerTimeout = 64 << 10;
constexpr std::chrono::seconds kLongestLinger{5};

std::string inflated_body(std::string_view gzip, std::size_t most_bytes) {
  try {
    return records::inflated(gzip, most_bytes);
  } catch (const Error& error) {
    throw HttpError(error.code() == ErrorCode::kResourceExhausted ? 413 : 400,
                    fmt::format("the gzip body: {}", error.what()));
  }
}

}  // namespace

Connection::Shared::Shared(const HttpOptions& options, HttpHandler handler)
    : options(options),
      handler(std::move(handler)),
      open(options.connections.most_open),
      probes(options.connections.most_probes),
      body_bytes(std::max(options.max_buffered_bytes, options.max_body_bytes)),
      requests(options.queue) {}

void Connection::Shared::start_turn(RequestQueue::Request request) {
  if (request == nullptr) return;
  asio::post(io, [next = std::move(request)] { static_cast<Connection&>(*next).take_turn(); });
}

Connection::Connection(Shared& shared, Socket socket)
    : shared_(shared),
      socket_(std::move(socket)),
      watch_(shared.watchdog, socket_.native_handle()),
      place_(shared.open),
      probe_place_(shared.probes),
      body_share_(shared.body_bytes),
      input_(std::make_unique_for_overwrite<std::array<char, kMaxHeadBytes>>()),
      parser_(shared.options.max_body_bytes) {}

void Connection::start() {
  socket_.non_blocking(true);
  socket_.set_option(asio::ip::tcp::no_delay(true));
  // With this, the socket is ready to write again each time the client has read kBytesPerTimeout.
  set_socket_option(socket_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, 2 * kBytesPerTimeout);
  if (place_.resize(1)) {
    watch_.start(Wait::kNextRequest, shared_.options.client_timeout);
    return read();
  }
  is_probe_ = probe_place_.resize(1);
  if (!is_probe_) return turn_away();
  watch_.start(Wait::kNextRequest, ConnectionLimits::kProbeTime);
  read();
}

// Only a client that has sent something needs the time that linger() gives it.
void Connection::turn_away() {
  response_.set_error(
      503, fmt::format("the server is at its limit of {} connections", shared_.open.total()));
  append_head(head_, response_, {.allow_cors = shared_.options.allow_cors});
  send(head_, response_.body, parser_.has_begun() ? &Connection::linger : nullptr);
}

// A client that has hung up looks like one that has only stopped sending, until something is sent
// to it. So the answer's first byte, which is the same for every status, goes ahead.
bool Connection::has_left() {
  if (has_left_) return true;
  pollfd state{.fd = socket_.native_handle(), .events = POLLRDHUP, .revents = 0};
  if (poll(&state, 1, 0) > 0 && head_bytes_sent_ == 0 &&
      ::send(state.fd, "H", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1) {
    head_bytes_sent_ = 1;
    poll(&state, 1, 0);
  }
  return has_left_ = (state.revents & (POLLERR | POLLHUP)) != 0;
}

void Connection::drop(const Status& why) {
  response_.set_error(why.code == Code::kDeadlineExceeded ? 429 : 503, why.message);
  respond(parser_.request().keep_alive);
}

void Connection::resume() {
  asio::post(shared_.io, [self = shared_from_this()] { self->enter_queue(); });
}

void Connection::read() {
  socket_.async_read_some(asio::buffer(*input_) + input_size_,
                          [self = shared_from_this()](const error_code& failure, std::size_t size) {
                            self->on_read(failure, size);
                          });
}

void Connection::on_read(const error_code& failure, std::size_t size) {
  input_size_ += size;
  if (!failure) return parse();
  if (is_probe_) return turn_away();
  if (!parser_.has_begun()) return;
  if (watch_.has_expired()) return await_rest();
  if (failure == asio::error::eof) refuse(400, "the connection ended in the middle of a request");
}

void Connection::parse() {
  const std::string& body = parser_.request().body;
  try {
    const MemoryShare share = share_for_request(body.capacity());
    const std::size_t used = parser_.take({input_->data(), input_size_});
    input_size_ -= used;
    std::memmove(input_->data(), input_->data() + used, input_size_);
  } catch (const HttpError& error) {
    return refuse(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return refuse(429, out_of_memory_message());
  }
  if (is_probe_ && parser_.has_head() && !(parser_.is_done() && body.empty())) return turn_away();
  if (!parked_.hold(body.capacity())) return refuse(429, out_of_memory_message());
  if (!body_share_.resize(std::ssize(body))) {
    return refuse(503, fmt::format("the server is at its limit of {} bytes of unanswered requests",
                                   shared_.body_bytes.total()));
  }
  if (parser_.is_done()) return admit();
  if (parser_.has_begun() && !is_probe_) return await_rest();
  if (!watch_.has_expired()) read();
}

void Connection::await_rest() {
  const std::chrono::milliseconds timeout = shared_.options.client_timeout;
  if (watch_.has_expired()) {
    return refuse(408,
                  fmt::format("the request came too slowly: the limit is {} ms for each {} KiB",
                              timeout.count(), kBytesPerTimeout >> 10));
  }
  ParsedRequest& request = parser_.request();
  if (parser_.has_head() && std::exchange(request.expects_continue, false)) {
    timed_until_ = 0;
    return send("HTTP/1.1 100 Continue\r\n\r\n", {}, &Connection::await_rest);
  }
  if (request.body.size() >= timed_until_) {
    timed_until_ = request.body.size() + kBytesPerTimeout;
    watch_.start(Wait::kRead, timeout);
  }
  read();
}

void Connection::admit() {
  watch_.start(Wait::kNothing);
  received = Clock::now();
  deadline.reset();
  session = std::move(parser_.request().session);
  // Health checks and metrics are quick, and matter most when the server is busy.
  if (parser_.request().body.empty() && !session.is_given()) {
    answer();
    return respond(parser_.request().keep_alive);
  }
  if (session.continues()) shared_.options.queue.lines->join(*this);
  enter_queue();
}

void Connection::enter_queue() {
  if (shared_.requests.enter(shared_from_this())) take_turn();
}

void Connection::take_turn() {
  answer();
  const Clock::time_point now = Clock::now();
  const bool was_in_time = !has_left_ && now < deadline.value_or(Clock::time_point::max());
  shared_.start_turn(shared_.requests.pass_on(*this, was_in_time, now));
  respond(parser_.request().keep_alive);
}

void Connection::answer() {
  ParsedRequest& request = parser_.request();
  std::string& body = request.body;
  parked_.release();
  try {
    const MemoryShare share = share_for_request(body.capacity());
    if (request.is_gzip && !body.empty())
      body = inflated_body(body, shared_.options.max_body_bytes);
    const std::size_t size = body.size();
    body.append(kBodyPadding, ' ');
    SessionCall in_session{session};
    shared_.handler({.method = request.method,
                     .path = request.path,
                     .origin = request.origin,
                     .body = {body.data(), size},
                     .received = received,
                     .options = {.deadline = deadline,
                                 .client = this,
                                 .session = session.is_given() ? &in_session : nullptr}},
                    response_);
    response_.session = std::move(in_session.reply_id);
  } catch (const HttpError& error) {
    response_.set_error(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    response_.set_error(429, out_of_memory_message());
  } catch (const std::exception& error) {
    response_.set_error(500, error.what());
  }
}

// Where the next request would start is not known, so this is the connection's last answer.
void Connection::refuse(int status, std::string_view message) {
  response_.set_error(status, message);
  respond(/*keep_alive=*/false);
}

void Connection::respond(bool keep_alive) {
  if (session.continues()) shared_.options.queue.lines->leave(*this);
  session = {};
  keep_alive = keep_alive && !is_probe_ && !shared_.is_draining && !watch_.has_expired();
  const HeadOptions head{.keep_alive = keep_alive,
                         .allow_cors = shared_.options.allow_cors,
                         .allow_session_fields = parser_.request().asks_to_send_session};
  const bool wants_body = parser_.request().method != "HEAD";
  parser_.start_next();
  body_share_.resize(0);
  timed_until_ = 0;
  // A session has moved on by now, and room for its reply was checked before it did.
  if (!parked_.hold(response_.body.capacity()) && response_.session.empty()) {
    response_.set_error(429, out_of_memory_message());
  }
  head_.clear();
  append_head(head_, response_, head);
  send(std::string_view(head_).substr(std::exchange(head_bytes_sent_, 0)),
       wants_body ? std::string_view(response_.body) : "",
       keep_alive ? &Connection::finish_request : &Connection::linger);
}

void Connection::send(std::string_view head, std::string_view body, Step then) {
  unsent_ = {asio::const_buffer(head.data(), head.size()),
             asio::const_buffer(body.data(), body.size())};
  after_send_ = then;
  write();
}

// An answer nearly always fits the socket's buffer, and then needs no pass through Asio's queue.
void Connection::write() {
  error_code failure;
  while (!failure && asio::buffer_size(unsent_) > 0) {
    const std::size_t size = socket_.write_some(unsent_, failure);
    const std::size_t from_head = std::min(size, unsent_[0].size());
    unsent_[0] += from_head;
    unsent_[1] += size - from_head;
  }
  if (failure == asio::error::would_block) {
    watch_.start(Wait::kWrite, shared_.options.client_timeout);
    socket_.async_wait(Socket::wait_write, [self = shared_from_this()](const error_code& failure) {
      if (!failure) self->write();
    });
  } else if (!failure && after_send_ != nullptr) {
    (this->*after_send_)();
  }
}

void Connection::finish_request() {
  clear_for_reuse(response_.body);
  parked_.release();
  response_ = {.body = std::move(response_.body)};
  watch_.start(Wait::kNextRequest, shared_.options.idle_timeout);
  if (input_size_ == 0) return read();
  // The next request is here already. Other connections go first, and the stack stays flat.
  asio::post(shared_.io, [self = shared_from_this()] { self->parse(); });
}

// Closing a socket that has unread bytes resets it, and the client would lose the answer. So what
// it is still sending is read and dropped, for a while.
void Connection::linger() {
  clear_for_reuse(response_.body);
  parked_.release();
  if (::shutdown(socket_.native_handle(), SHUT_WR) != 0) return;
  watch_.start(Wait::kNextRequest, is_probe_ ? ConnectionLimits::kProbeTime : kLongestLinger);
  discard();
}

void Connection::discard() {
  socket_.async_read_some(asio::buffer(*input_),
                          [self = shared_from_this()](const error_code& failure, std::size_t) {
                            if (!failure && !self->watch_.has_expired()) self->discard();
                          });
}

}  // namespace fuseline::serving
