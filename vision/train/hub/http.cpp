#include "vision/train/hub/http.h"

#include <curl/curl.h>
#include <linnet/error.h>
#include <linnet/text.h>

#include <exception>
#include <memory>

namespace linnet::hub {

namespace {

/// What libcurl's callbacks share.
struct Transfer {
  const HttpRequest& request;
  CURL* curl;
  HttpResponse response = {};
  std::exception_ptr thrown = {};  ///< An exception must not pass through libcurl, which is C.
};

std::size_t take_header(char* text, std::size_t /*one*/, std::size_t length, Transfer* transfer) {
  const std::string_view line(text, length);
  // A proxy's own answer comes before the server's.
  if (line.starts_with("HTTP/")) transfer->response.headers.clear();
  const std::size_t colon = line.find(':');
  const std::size_t begin = line.find_first_not_of(": \t\r\n", colon);
  if (begin == std::string_view::npos) return length;
  transfer->response.headers[data::lower_case(std::string(line.substr(0, colon)))] =
      line.substr(begin, line.find_last_not_of(" \t\r\n") + 1 - begin);
  return length;
}

/// Returning 0 ends the transfer, which is also how the body of an error or redirect is skipped.
std::size_t take_body(char* bytes, std::size_t /*one*/, std::size_t length, Transfer* transfer) {
  HttpResponse& response = transfer->response;
  curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &response.status);
  if (response.status != 200 && response.status != 206) return 0;
  try {
    transfer->request.on_body(response, {bytes, length});
    return length;
  } catch (...) {
    transfer->thrown = std::current_exception();
    return 0;
  }
}

HttpFailure failure_of(CURLcode code) {
  switch (code) {
    case CURLE_OK:
    case CURLE_WRITE_ERROR:  // `take_body` skipped the body.
      return HttpFailure::None;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
      return HttpFailure::Unreachable;
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
      return HttpFailure::Interrupted;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return HttpFailure::Untrusted;
    default:
      return HttpFailure::Other;
  }
}

using ParsedUrl = std::unique_ptr<CURLU, void (*)(CURLU*)>;

/// Returns one part of a URL, or an empty string if the URL lacks it.
std::string url_part(const ParsedUrl& url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url.get(), part, &text, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
  const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
  return text != nullptr ? text : "";
}

/// Parses a chain of URLs, each of which may be relative to the one before it, and returns the
/// last.
ParsedUrl parse_url(std::initializer_list<std::string> references) {
  ParsedUrl url(curl_url(), curl_url_cleanup);
  for (const std::string& reference : references) {
    if (curl_url_set(url.get(), CURLUPART_URL, reference.c_str(), 0) != CURLUE_OK ||
        !(url_part(url, CURLUPART_SCHEME) == "http" ||
          url_part(url, CURLUPART_SCHEME) == "https")) {
      throw Error("'" + reference + "' is not an http:// or https:// address");
    }
  }
  return url;
}

HttpResponse send_trusting(const HttpRequest& request, const std::string& certificate_file) {
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) throw Error("libcurl cannot start");
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(curl.get(), option, value);
  };
  Transfer transfer{request, curl.get()};
  char cause[CURL_ERROR_SIZE] = "";
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_USERAGENT, "linnet/" LINNET_VERSION);
  set(CURLOPT_NOBODY, request.on_body ? 0L : 1L);
  set(CURLOPT_CONNECTTIMEOUT, request.silent_seconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, request.silent_seconds);
  set(CURLOPT_ERRORBUFFER, &cause[0]);
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_WRITEDATA, &transfer);
  // A proxy would carry the request, and any token, off this machine.
  if (is_loopback(origin_of(request.url).host)) set(CURLOPT_NOPROXY, "*");
  if (!certificate_file.empty()) set(CURLOPT_CAINFO, certificate_file.c_str());
  if (const std::string& folder = request.certificates.folder; !folder.empty())
    set(CURLOPT_CAPATH, folder.c_str());
  if (request.first_byte > 0)
    set(CURLOPT_RANGE, (std::to_string(request.first_byte) + "-").c_str());
  if (!request.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  const CURLcode code = curl_easy_perform(curl.get());
  if (transfer.thrown) std::rethrow_exception(transfer.thrown);

  HttpResponse& response = transfer.response;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &response.status);
  response.failure = failure_of(code);
  if (response.failure != HttpFailure::None) {
    response.cause = cause[0] != 0 ? cause : curl_easy_strerror(code);
  } else if (response.status / 100 == 3 && response.headers.contains("location")) {
    response.redirect =
        url_part(parse_url({request.url, response.header("location")}), CURLUPART_URL);
  }
  return response;
}

}  // namespace

Origin origin_of(const std::string& url) {
  const ParsedUrl parsed = parse_url({url});
  return {url_part(parsed, CURLUPART_SCHEME), data::lower_case(url_part(parsed, CURLUPART_HOST)),
          url_part(parsed, CURLUPART_PORT)};
}

HttpResponse http_send(const HttpRequest& request) {
  const std::vector<std::string>& files = request.certificates.files;
  HttpResponse response = send_trusting(request, files.empty() ? "" : files[0]);
  for (std::size_t i = 1; i < files.size() && response.failure == HttpFailure::Untrusted; ++i) {
    response = send_trusting(request, files[i]);
  }
  return response;
}

}  // namespace linnet::hub
