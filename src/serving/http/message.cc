#include "serving/http/message.h"

#include <array>
#include <ctime>

#include "base/json_writer.h"
#include "serving/sessions/fields.h"

namespace fuseline::serving {
namespace {

std::string_view reason_for(int status) {
  // clang-format off
  switch (status) {
    case 200: return "OK";
    case 400: return "Bad Request";
    case 404: return "Not Found";
    case 408: return "Request Timeout";
    case 409: return "Conflict";
    case 413: return "Content Too Large";
    case 415: return "Unsupported Media Type";
    case 429: return "Too Many Requests";
    case 431: return "Request Header Fields Too Large";
    case 499: return "Client Closed Request";
    case 500: return "Internal Server Error";
    case 501: return "Not Implemented";
    case 503: return "Service Unavailable";
    case 504: return "Gateway Timeout";
    default: return "Error";
  }
  // clang-format on
}

// Formatted once a second on each thread. The server never leaves the "C" locale.
const char* current_date() {
  thread_local std::time_t formatted = 0;
  thread_local std::array<char, 32> text{};
  if (const std::time_t now = std::time(nullptr); now != formatted) {
    std::tm parts{};
    std::strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts));
    formatted = now;
  }
  return text.data();
}

}  // namespace

void HttpResponse::set_error(int error_status, std::string_view message) {
  // Messages quote the request, which may be huge.
  constexpr std::size_t kLongestMessage = 16 << 10;
  status = error_status;
  content_type = "application/json";
  std::string text;
  JsonWriter json(text, JsonWriter::Spacing::kSpaced);
  json.object([&] { json.key("error").string(message.substr(0, kLongestMessage)); });
  text.swap(body);  // Assigning could leave the memory of a long answer with the body.
}

void append_head(std::string& out, const HttpResponse& response, const HeadOptions& options) {
  out.append("HTTP/1.1 ").append(std::to_string(response.status));
  out.append(" ").append(reason_for(response.status));
  out.append("\r\nDate: ").append(current_date());
  out.append("\r\nContent-Type: ").append(response.content_type);
  out.append("\r\nContent-Length: ").append(std::to_string(response.body.size()));
  out.append("\r\nConnection: ").append(options.keep_alive ? "keep-alive" : "close");
  if (options.allow_cors) {
    out.append(
        "\r\nAccess-Control-Allow-Origin: *"
        "\r\nAccess-Control-Allow-Methods: POST, GET"
        "\r\nAccess-Control-Allow-Headers: Content-Type");
    if (options.allow_session_fields) {
      for (const auto name : {SessionFields::kId, SessionFields::kCall, SessionFields::kEnd})
        out.append(", ").append(name);
    }
  }
  if (!response.session.empty()) {
    out.append("\r\n").append(SessionFields::kId).append(": ").append(response.session);
    out.append("\r\nCache-Control: no-store");
    if (options.allow_cors) {
      out.append("\r\nAccess-Control-Expose-Headers: ").append(SessionFields::kId);
    }
  }
  out.append("\r\n\r\n");
}

void clear_for_reuse(std::string& body) {
  constexpr std::size_t kMostKept = 16 << 10;
  body.clear();
  if (body.capacity() > kMostKept) body.shrink_to_fit();
}

}  // namespace fuseline::serving
