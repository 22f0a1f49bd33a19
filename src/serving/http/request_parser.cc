#include "serving/http/request_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <optional>

#include "serving/http/message.h"

namespace fuseline::serving {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

// A proxy may send "http://host/path" in place of "/path".
std::string_view path_of(std::string_view target) {
  target = target.substr(0, target.find('?'));
  const std::size_t scheme_end = target.find("://");
  if (target.starts_with('/') || scheme_end == std::string_view::npos) return target;
  const std::size_t start = target.find('/', scheme_end + 3);
  return start == std::string_view::npos ? "/" : target.substr(start);
}

[[noreturn]] void refuse_long_head() {
  throw HttpError(431, fmt::format("the headers are over the limit of {} bytes", kMaxHeadBytes));
}

[[noreturn]] void refuse(const beast::error_code& failure, std::int64_t max_body_bytes) {
  if (failure == http::error::header_limit) refuse_long_head();
  if (failure == http::error::body_limit) {
    throw HttpError(413, fmt::format("the body is over the limit of {} bytes", max_body_bytes));
  }
  const bool is_other_protocol =
      failure == http::error::bad_method || failure == http::error::bad_version;
  throw HttpError(
      400,
      fmt::format("malformed HTTP: {}{}", failure.message(),
                  is_other_protocol ? "; this port takes HTTP/1.1, and neither TLS nor gRPC" : ""));
}

}  // namespace

// Keeps the few headers that matter, where Beast's own parser would allocate for each of them.
class RequestCollector final : public http::basic_parser<true> {
 public:
  RequestCollector(ParsedRequest& request, std::int64_t max_body_bytes) : request_(request) {
    header_limit(kMaxHeadBytes);
    body_limit(max_body_bytes);
  }

 private:
  using Text = beast::string_view;
  using Failure = beast::error_code;

  void on_request_impl(http::verb /*verb*/, Text method, Text target, int version,
                       Failure& /*failure*/) override {
    request_.method.assign(method.data(), method.size());
    request_.path = path_of({target.data(), target.size()});
    is_http_1_0_ = version == 10;
  }

  void on_field_impl(http::field field, Text name, Text value, Failure& /*failure*/) override {
    if (has_head_) return;  // A trailer.
    if (field == http::field::origin) {
      request_.origin.assign(value.data(), value.size());
    } else if (field == http::field::expect) {
      request_.expects_continue = !is_http_1_0_ && beast::iequals(value, "100-continue");
    } else if (field == http::field::content_encoding) {
      read_content_encoding(value);
    } else if (field == http::field::transfer_encoding && !beast::iequals(value, "chunked")) {
      // Beast would find no body, and take the one that was sent for the next request.
      throw HttpError(501, "the only Transfer-Encoding that is supported is chunked");
    } else if (field == http::field::access_control_request_headers) {
      request_.asks_to_send_session |= value.contains(SessionFields::kId);
    } else if (field == http::field::unknown) {
      request_.session.take(name, value);
    }
  }

  void read_content_encoding(Text value) {
    if (beast::iequals(value, "gzip") || beast::iequals(value, "x-gzip")) {
      request_.is_gzip = true;
    } else if (!value.empty() && !beast::iequals(value, "identity")) {
      throw HttpError(415, "the only Content-Encoding that is supported is gzip");
    }
  }

  void on_header_impl(Failure& /*failure*/) override {
    has_head_ = true;
    request_.keep_alive = keep_alive();
  }

  void on_body_init_impl(const boost::optional<std::uint64_t>& length,
                         Failure& /*failure*/) override {
    declared_bytes_ = length.value_or(0);
  }

  std::size_t on_body_impl(Text bytes, Failure& /*failure*/) override {
    // Doubling would overshoot, and reserving at once would let a mere header claim the memory.
    std::string& body = request_.body;
    if (declared_bytes_ <= 4 * (body.size() + bytes.size())) {
      body.reserve(declared_bytes_ + kBodyPadding);
    }
    body.append(bytes.data(), bytes.size());
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text bytes, Failure& failure) override {
    return on_body_impl(bytes, failure);
  }

  void on_response_impl(int, Text, int, Failure&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Failure&) override {}
  void on_finish_impl(Failure&) override {}

  ParsedRequest& request_;
  std::uint64_t declared_bytes_ = 0;
  bool is_http_1_0_ = false;
  bool has_head_ = false;
};

struct RequestParser::State {
  std::optional<RequestCollector> collector;  // Beast's parser is good for one request.
  std::size_t head_bytes = 0;
};

RequestParser::RequestParser(std::int64_t max_body_bytes)
    : max_body_bytes_(max_body_bytes), state_(std::make_unique<State>()) {
  start_next();
}

RequestParser::~RequestParser() = default;

std::size_t RequestParser::take(std::string_view bytes) {
  // Some clients end a body with a line break that its length leaves out.
  std::size_t used = has_begun() ? 0 : std::min(bytes.find_first_not_of("\r\n"), bytes.size());
  while (used < bytes.size() && !is_done()) {
    const bool is_in_head = !has_head();
    beast::error_code failure;
    const std::size_t step = state_->collector->put(
        boost::asio::const_buffer(bytes.data() + used, bytes.size() - used), failure);
    if (failure && failure != http::error::need_more) refuse(failure, max_body_bytes_);
    used += step;
    // Beast's own limit is for each call, so it lets through headers that come bit by bit.
    if (is_in_head) state_->head_bytes += step;
    if (state_->head_bytes > kMaxHeadBytes) refuse_long_head();
    if (failure || step == 0) break;
  }
  if (!is_done() && bytes.size() - used >= kMaxHeadBytes) refuse_long_head();
  return used;
}

bool RequestParser::has_begun() const { return state_->collector->got_some(); }
bool RequestParser::has_head() const { return state_->collector->is_header_done(); }
bool RequestParser::is_done() const { return state_->collector->is_done(); }

void RequestParser::start_next() {
  request_.method.clear();
  request_.origin.clear();
  request_.session = {};
  request_.asks_to_send_session = false;
  clear_for_reuse(request_.body);
  request_.is_gzip = request_.expects_continue = request_.keep_alive = false;
  state_->collector.emplace(request_, max_body_bytes_);
  state_->head_bytes = 0;
}

}  // namespace fuseline::serving
