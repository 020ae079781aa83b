#include "http.h"

#ifdef LINNET_WITH_CURL
#include <curl/curl.h>
#endif

#include <cctype>
#include <memory>

namespace linnet::cli {

#ifdef LINNET_WITH_CURL

namespace {

constexpr long kSilentSeconds = 30;

std::size_t take_header(char* text, std::size_t /*one*/, std::size_t length,
                        HttpResponse* response) {
  const std::string_view line(text, length);
  const std::size_t colon = line.find(':');
  const std::size_t begin = line.find_first_not_of(": \t", colon);
  if (begin == std::string_view::npos) return length;
  std::string name(line.substr(0, colon));
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  response->headers[name] = line.substr(begin, line.find_first_of("\r\n") - begin);
  return length;
}

std::size_t take_body(char* bytes, std::size_t /*one*/, std::size_t length,
                      HttpResponse* response) {
  response->body.append(bytes, length);
  return length;
}

int show_progress(const HttpRequest* request, curl_off_t total, curl_off_t done, curl_off_t,
                  curl_off_t) {
  if (total > 0) request->on_progress(done, total);
  return 0;
}

}  // namespace

HttpResponse http_fetch(const HttpRequest& request) {
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) throw Error("libcurl cannot start");
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(curl.get(), option, value);
  };
  HttpResponse response;
  char cause[CURL_ERROR_SIZE] = "";
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_USERAGENT, "linnet/" LINNET_VERSION);
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_NOBODY, request.headers_only ? 1L : 0L);
  set(CURLOPT_CONNECTTIMEOUT, kSilentSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kSilentSeconds);
  set(CURLOPT_ERRORBUFFER, &cause[0]);
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_HEADERDATA, &response);
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_WRITEDATA, &response);
  set(CURLOPT_XFERINFOFUNCTION, show_progress);
  set(CURLOPT_XFERINFODATA, &request);
  set(CURLOPT_NOPROGRESS, request.on_progress ? 0L : 1L);
  if (!request.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  if (const CURLcode code = curl_easy_perform(curl.get()); code != CURLE_OK) {
    throw Error(request.url + ": " + (cause[0] != 0 ? cause : curl_easy_strerror(code)));
  }
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &response.status);
  return response;
}

#else

HttpResponse http_fetch(const HttpRequest& request) {
  throw Error(request.url + ": this linnet was built without libcurl");
}

#endif

}  // namespace linnet::cli
