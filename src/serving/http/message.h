#pragma once

#include <cstddef>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "serving/request.h"

namespace fuseline::serving {

// So many bytes past the end of a request's body can be read, which lets JSON be parsed in place.
inline constexpr std::size_t kBodyPadding = 64;

// The views last until the handler returns.
struct HttpRequest {
  std::string_view method;
  std::string_view path;  // Without the query, and still percent-encoded.
  std::string_view origin;
  std::string_view body;       // Whole, and decompressed.
  Clock::time_point received;  // When its last byte came.
  CallOptions options{};
};

// Only the body can hold a request's text, so that no request can forge a header.
struct HttpResponse {
  int status = 200;
  const char* content_type = "application/json";
  std::string body{};
  std::string session{};  // The id of one that the request has taken effect in.

  // Replaces whatever was written with {"error": message}.
  void set_error(int error_status, std::string_view message);
};

// Called on many threads at once. It may block, but only for a request that has a body or a
// session.
using HttpHandler = std::function<void(const HttpRequest&, HttpResponse&)>;

// A refusal for the way in which a request was sent.
class HttpError : public std::runtime_error {
 public:
  HttpError(int status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

struct HeadOptions {
  bool keep_alive = false;
  bool allow_cors = false;
  bool allow_session_fields = false;  // Under CORS.
};

// The status line and the headers, up to where the body starts.
void append_head(std::string& out, const HttpResponse& response, const HeadOptions& options);

// Empties a body, and keeps its memory for the next one unless that is much.
void clear_for_reuse(std::string& body);

}  // namespace fuseline::serving
