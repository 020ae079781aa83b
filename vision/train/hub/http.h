#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "vision/train/hub/origin.h"

// One HTTP request at a time, through libcurl. In a build without it, each function is an Error.
namespace linnet::hub {

/// Why an answer did not arrive whole.
enum class HttpFailure {
  None,
  Unreachable,  ///< No connection could be made.
  Interrupted,  ///< The connection was cut, or fell silent.
  Untrusted,    ///< The server's certificate could not be verified.
  Other,
};

struct HttpResponse {
  long status = 0;
  std::map<std::string, std::string> headers = {};  ///< By lower-case name.
  std::string redirect = {};                        ///< The absolute URL that a 3xx status gives.
  HttpFailure failure = HttpFailure::None;
  std::string cause = {};  ///< Describes the failure.

  /// The value of the header with this lower-case name, or an empty string.
  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

/// Which certificate authorities to trust. The default is the system's.
struct Certificates {
  std::vector<std::string> files = {};  ///< A server is trusted if any one bundle verifies it.
  std::string folder = {};
};

struct HttpRequest {
  std::string url;
  std::string token = {};  ///< A bearer token, if any.
  Certificates certificates = {};
  long silent_seconds = 30;     ///< How long the server may send nothing.
  std::int64_t first_byte = 0;  ///< Asks for the file from this byte on. A server may ignore it.
  /// Takes each piece of the body of a 200 or 206 answer, and may throw. Without it, the request is
  /// a HEAD.
  std::function<void(const HttpResponse& so_far, std::string_view bytes)> on_body = {};
};

/// Returns the scheme, host and port of a URL. Anything but an http or https URL is an Error.
Origin origin_of(const std::string& url);

/// Sends the request, and does not follow a redirect.
HttpResponse http_send(const HttpRequest& request);

}  // namespace linnet::hub
