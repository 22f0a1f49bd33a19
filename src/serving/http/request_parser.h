#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "serving/sessions/fields.h"

namespace fuseline::serving {

// The most for the request line and the headers together.
inline constexpr std::size_t kMaxHeadBytes = 32 << 10;

struct ParsedRequest {
  std::string method;
  std::string path;
  std::string origin;
  std::string body;
  SessionFields session;
  bool asks_to_send_session = false;  // In a CORS preflight.
  bool is_gzip = false;
  bool expects_continue = false;
  bool keep_alive = false;
};

// Reads a connection's requests, one after another and into the same memory.
class RequestParser {
 public:
  explicit RequestParser(std::int64_t max_body_bytes);
  ~RequestParser();

  // Returns how many bytes it used, and wants the rest again in front of those that come next.
  // It stops at the end of a request. Throws HttpError for one that is malformed or too large.
  std::size_t take(std::string_view bytes);

  bool has_begun() const;
  bool has_head() const;
  bool is_done() const;
  ParsedRequest& request() { return request_; }

  void start_next();

 private:
  struct State;

  std::int64_t max_body_bytes_;
  ParsedRequest request_;
  std::unique_ptr<State> state_;
};

}  // namespace fuseline::serving
