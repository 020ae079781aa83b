#pragma once

#include <linnet/tensor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace linnet::cli {

struct HttpRequest {
  std::string url;
  std::string token = {};  ///< A bearer token, which no redirect takes to another host.
  bool headers_only = false;
  std::function<void(std::int64_t done, std::int64_t total)> on_progress = {};
};

struct HttpResponse {
  long status = 0;
  /// By lower-case name, from every step of a redirect; the latest wins.
  std::map<std::string, std::string> headers = {};
  std::string body = {};
};

/// Follows redirects. An answer that does not come, or is cut short, is an Error.
HttpResponse http_fetch(const HttpRequest& request);

}  // namespace linnet::cli
