#include "vision/train/hub/settings.h"

#include <linnet/error.h>
#include <linnet/text.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <filesystem>

namespace linnet::hub {
namespace {

/// The value of the first of these variables that is set and not empty.
std::string variable(std::initializer_list<const char*> names, const std::string& fallback = "") {
  for (const char* const name : names) {
    if (const char* const value = std::getenv(name); value != nullptr && *value != 0) return value;
  }
  return fallback;
}

bool is_switched_on(std::initializer_list<const char*> names) {
  const std::string value = data::lower_case(variable(names));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

long seconds_variable(const char* name) {
  constexpr long kUsualSeconds = 30;
  constexpr long kMostSeconds = 3600;
  const long seconds = std::strtol(variable({name}).c_str(), nullptr, 10);
  return seconds > 0 ? std::min(seconds, kMostSeconds) : kUsualSeconds;
}

/// Replaces a leading `~` or `~USER`, and each `$NAME` or `${NAME}` that is set. No shell has done
/// so if the value comes from a Dockerfile, a service's unit or a .env file.
std::string expand_path(std::string path) {
  if (path.starts_with('~')) {
    const std::string user = path.substr(1, path.find('/') - 1);
    const passwd* const account = user.empty() ? getpwuid(getuid()) : getpwnam(user.c_str());
    std::string home = account != nullptr ? account->pw_dir : "";
    if (user.empty()) home = variable({"HOME"}, home);
    if (!home.empty()) path.replace(0, 1 + user.size(), home);
  }
  for (std::size_t at = 0; (at = path.find('$', at)) != std::string::npos;) {
    const std::size_t braces = path[at + 1] == '{' ? 1 : 0;
    const std::size_t begin = at + 1 + braces;
    std::size_t end = begin;
    while (std::isalnum(static_cast<unsigned char>(path[end])) != 0 || path[end] == '_') ++end;
    const char* const value = std::getenv(path.substr(begin, end - begin).c_str());
    if (value == nullptr || (braces == 1 && path[end] != '}')) {
      at = end;
    } else {
      path.replace(at, end + braces - at, value);
      at += std::string_view(value).size();
    }
  }
  return path;
}

/// `hf auth login` leaves its token in a file under `home`.
std::string read_token(const std::string& home) {
  if (is_switched_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  const auto without_spaces = [](std::string text) {
    std::erase_if(text, [](unsigned char letter) { return letter <= ' '; });
    return text;
  };
  std::string token = without_spaces(variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}));
  if (!token.empty()) return token;
  try {
    return without_spaces(
        data::read_text(expand_path(variable({"HF_TOKEN_PATH"}, home + "/token"))));
  } catch (const Error&) {
    return "";  // Public models need no login.
  }
}

constexpr std::array kSystemCertificates = {
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Gentoo
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL, Amazon Linux
    "/etc/ssl/ca-bundle.pem",                             // SUSE
    "/etc/ssl/cert.pem"};                                 // Alpine, macOS

Certificates read_certificates() {
  Certificates certificates{.folder = expand_path(variable({"SSL_CERT_DIR"}))};
  for (const char* const name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    const std::string file = expand_path(variable({name}));
    if (!file.empty() && std::ranges::count(certificates.files, file) == 0)
      certificates.files.push_back(file);
  }
  // A libcurl that was built on another system, as the wheel's was, does not know this one's place.
  for (const char* const file : kSystemCertificates) {
    std::error_code unreadable;
    if (certificates.files.empty() && std::filesystem::is_regular_file(file, unreadable))
      certificates.files.emplace_back(file);
  }
  return certificates;
}

}  // namespace

HubSettings read_hub_settings() {
  const std::string home =
      variable({"HF_HOME"}, variable({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface");
  std::string endpoint = variable({"HF_ENDPOINT"}, kPublicHub);
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return {.endpoint = endpoint,
          .cache = expand_path(variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home + "/hub")),
          .offline = is_switched_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
          .token = read_token(home),
          .certificates = read_certificates(),
          .head_seconds = seconds_variable("HF_HUB_ETAG_TIMEOUT"),
          .download_seconds = seconds_variable("HF_HUB_DOWNLOAD_TIMEOUT")};
}

}  // namespace linnet::hub
