#include "vision/train/hub/client.h"

#include <fmt/format.h>
#include <linnet/error.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cmath>
#include <thread>
#include <utility>

namespace linnet::hub {
namespace {

constexpr int kMaxRedirects = 10;
constexpr int kMaxRetries = 5;
constexpr double kFirstWaitSeconds = 0.5;  // Each later wait is twice as long.
constexpr double kMaxWaitSeconds = 300;    // The hub counts requests in windows of five minutes.

/// The whole number that directly follows the first `prefix` in a header's value, if any does.
std::optional<std::int64_t> number_after(std::string_view prefix, std::string_view text) {
  const std::size_t at = text.find(prefix);
  if (at == std::string_view::npos) return {};
  std::int64_t number = -1;
  const std::errc error =
      std::from_chars(text.data() + at + prefix.size(), text.data() + text.size(), number).ec;
  if (error == std::errc::result_out_of_range) return INT64_MAX;
  return number >= 0 ? std::optional(number) : std::nullopt;
}

std::optional<std::int64_t> number_header(const HttpResponse& response, const std::string& name) {
  return number_after("", response.header(name));
}

/// The seconds that the server asks a client to wait. The hub's own form is
/// `RateLimit: "resolvers";r=0;t=55`, where r requests remain for the next t seconds.
std::optional<std::int64_t> requested_wait(const HttpResponse& response) {
  std::string limit = response.header("ratelimit");
  std::erase(limit, ' ');
  const std::optional<std::int64_t> reset = number_after(";t=", limit);
  if (response.status == 429 && number_after(";r=", limit) == 0 && reset) return reset;
  return number_header(response, "retry-after");
}

bool is_busy(long status) {
  return status == 408 || status == 429 || (status / 100 == 5 && status != 501);
}

/// Returns the value of a header that is used as a file name in the cache, without quotes and
/// without the "W/" of a weak ETag.
std::string name_header(const HttpResponse& response, const std::string& header) {
  std::string value = response.header(header);
  if (value.starts_with("W/")) value.erase(0, 2);
  std::erase(value, '"');
  if (is_plain_name(value)) return value;
  throw Error(fmt::format(
      "the answer has no usable {} header, so it is not the hub's. Check HF_ENDPOINT and any proxy",
      header));
}

}  // namespace

bool is_plain_name(std::string_view name) {
  return !name.empty() && name[0] != '.' && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  });
}

HubClient::HubClient(HubSettings settings, std::string model, bool has_fallback)
    : settings_(std::move(settings)),
      hub_(origin_of(settings_.endpoint)),
      model_(std::move(model)),
      has_fallback_(has_fallback) {}

std::optional<HubFile> HubClient::describe(const std::string& revision, const std::string& name,
                                           bool may_be_absent) {
  HttpRequest request = request_for(revision, name);
  request.silent_seconds = settings_.head_seconds;
  HttpResponse response = follow_redirects(request);
  for (int retries = 0; wait_to_retry(response, retries); ++retries) {
    response = follow_redirects(request);
  }
  if (response.status == 404 && may_be_absent) return {};
  const bool is_redirect = !response.redirect.empty();
  if (response.failure != HttpFailure::None || (response.status != 200 && !is_redirect)) {
    throw Error(explain(response, name));
  }
  has_answered_ = true;

  // A large file lies on another server. The hub's redirect to it describes it in X-Linked headers.
  HubFile file{.name = name,
               .commit = revision == "main" ? name_header(response, "x-repo-commit") : revision,
               .etag = name_header(
                   response, response.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag"),
               .size = number_header(response, "x-linked-size")};
  if (!file.size && !is_redirect) file.size = number_header(response, "content-length");
  return file;
}

void HubClient::download(const HubFile& file, std::int64_t max_bytes, PartialFile& partial) const {
  const auto check_size = [&](std::int64_t bytes) {
    if (bytes <= max_bytes) return;
    throw Error(fmt::format("its {} has {} bytes or more, over the limit of {} for a download",
                            file.name, bytes, max_bytes));
  };
  check_size(file.size.value_or(0));
  settings_.note(fmt::format("Fetching {} of {}", file.name, model_));

  bool is_first_piece = true;
  std::int64_t total = 0;
  HttpRequest request = request_for(file.commit, file.name);
  request.silent_seconds = settings_.download_seconds;
  request.on_body = [&](const HttpResponse& response, std::string_view bytes) {
    if (std::exchange(is_first_piece, false)) {
      // A server that ignores the range sends the whole file, with status 200.
      const std::optional<std::int64_t> first =
          response.status == 200 ? 0 : number_after("bytes ", response.header("content-range"));
      if (!first || *first > partial.size()) throw Error("the server sent the wrong part of it");
      partial.truncate(*first);
      const std::int64_t length = number_header(response, "content-length").value_or(0);
      check_size(length);
      total = file.size.value_or(*first + length);
    }
    check_size(partial.size() + std::ssize(bytes));
    partial.append(bytes);
    if (settings_.fetch.on_progress)
      settings_.fetch.on_progress(file.name, std::min(partial.size(), total), total);
  };

  // Each try starts at the hub, since the link that it gives to a large file expires.
  std::int64_t furthest = partial.size();
  for (int retries = 0;;) {
    is_first_piece = true;
    request.first_byte = partial.size();
    HttpResponse response = follow_redirects(request);
    if (response.failure == HttpFailure::None && response.status / 100 == 2) {
      if (partial.size() >= file.size.value_or(0)) return;
      response.failure = HttpFailure::Interrupted;
      response.cause =
          fmt::format("{} ended after {} of {} bytes", file.name, partial.size(), *file.size);
    }
    if (response.status == 416 && partial.size() > 0) {  // The range starts past the file's end.
      if (partial.size() == file.size || ++retries > kMaxRetries) return;
      partial.truncate(0);
    } else if (partial.size() > furthest) {
      furthest = partial.size();
      retries = 0;
    } else if (!wait_to_retry(response, retries++)) {
      throw Error(explain(response, file.name));
    }
  }
}

HttpRequest HubClient::request_for(const std::string& revision, const std::string& name) const {
  return {.url = fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, model_, revision, name),
          .certificates = settings_.certificates};
}

HttpResponse HubClient::follow_redirects(HttpRequest request) const {
  std::string commit;
  for (int step = 0; step <= kMaxRedirects; ++step) {
    request.token = may_send_token(hub_, origin_of(request.url)) ? settings_.token : "";
    HttpResponse response = http_send(request);
    commit = response.headers.emplace("x-repo-commit", commit).first->second;
    if (response.redirect.empty()) return response;
    // A HEAD follows a model that was renamed, and a mirror that defers to the public hub. It does
    // not follow a link to storage, which may be signed for GET alone.
    const Origin next = origin_of(response.redirect);
    const bool is_hub =
        next == hub_ || next == Origin{"https", hub_.host, "443"} || next == origin_of(kPublicHub);
    if (!request.on_body && (!is_hub || response.headers.contains("x-linked-etag")))
      return response;
    request.url = response.redirect;
  }
  throw Error(fmt::format("{} redirects more than {} times", hub_.host, kMaxRedirects));
}

bool HubClient::wait_to_retry(const HttpResponse& response, int retries) const {
  // A server that was never reached is not retried, so that being offline fails at once.
  const bool may_pass = is_busy(response.status) || response.failure == HttpFailure::Interrupted ||
                        (response.failure == HttpFailure::Unreachable && has_answered_);
  const std::optional<std::int64_t> requested = requested_wait(response);
  const double seconds =
      requested ? static_cast<double>(*requested) : std::ldexp(kFirstWaitSeconds, retries);
  if (!may_pass || retries >= kMaxRetries || seconds > kMaxWaitSeconds ||
      (has_fallback_ && !has_answered_)) {
    return false;
  }
  settings_.note(fmt::format(
      "{}: {}. Trying again in {} s", hub_.host,
      response.cause.empty() ? fmt::format("HTTP status {}", response.status) : response.cause,
      seconds));
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  return true;
}

std::string HubClient::explain(const HttpResponse& response, const std::string& name) const {
  if (response.failure == HttpFailure::Untrusted) {
    return fmt::format(
        "{}: {}. If a proxy or mirror has its own certificate, name that file in SSL_CERT_FILE",
        hub_.host, response.cause);
  }
  if (response.failure != HttpFailure::None) {
    return fmt::format("{}: {}. Check the connection and HF_ENDPOINT, or give a local file",
                       hub_.host, response.cause);
  }

  const std::string code = response.header("x-error-code");
  const std::string message = response.header("x-error-message");
  const std::string status =
      fmt::format("HTTP status {}{}{}", response.status, message.empty() ? "" : ": ", message);
  const char* const login =
      settings_.token.empty()
          ? "log in with `hf auth login` or set HF_TOKEN, without HF_HUB_DISABLE_IMPLICIT_TOKEN"
      : may_send_token(hub_, hub_)
          ? "check that the token in HF_TOKEN, or from `hf auth login`, is valid and may read it"
          : "give an https:// HF_ENDPOINT, since the token is not sent unencrypted";
  if (code == "GatedRepo") {
    return fmt::format("it is a gated model ({}). Accept its terms on its page at {}, and {}",
                       status, hub_.host, login);
  }
  if (code == "EntryNotFound") {
    return fmt::format(
        "the model has no {} ({}). Linnet reads only safetensors, so choose another model, or "
        "convert its weights with safetensors.torch.save_file",
        name, status);
  }
  // The hub answers 401 for a model that does not exist, so as not to reveal which are private.
  if (response.status == 401 || response.status == 403 || response.status == 404) {
    return fmt::format(
        "{} has no such model with a {}, or none that you may read ({}). Check the spelling. If "
        "it is private or gated, {}",
        hub_.host, name, status, login);
  }
  if (!is_busy(response.status)) return fmt::format("{} refused {} ({})", hub_.host, name, status);
  const std::int64_t wait = requested_wait(response).value_or(0);
  return fmt::format("{} is busy or down ({}). Try again {}", hub_.host, status,
                     wait > 0 ? fmt::format("in {} s", wait) : "later");
}

}  // namespace linnet::hub
