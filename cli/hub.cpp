// The cache is laid out as huggingface_hub does it, so each finds what the other has fetched:
//     models--OWNER--NAME/blobs/ETAG
//     models--OWNER--NAME/snapshots/COMMIT/FILE -> ../../blobs/ETAG
//     models--OWNER--NAME/refs/main, which holds COMMIT
#include "hub.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>

#include "http.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWeightsName = "model.safetensors";

std::string variable(const char* name, const std::string& fallback = "") {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : fallback;
}

bool is_offline() {
  std::string value = variable("HF_HUB_OFFLINE");
  for (char& letter : value)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

fs::path hub_cache() {
  const fs::path caches = variable("XDG_CACHE_HOME", variable("HOME") + "/.cache");
  const fs::path home = variable("HF_HOME", caches / "huggingface");
  return variable("HF_HUB_CACHE", home / "hub");
}

/// Safe as one part of a path and of a URL.
bool is_plain_name(const std::string& name) {
  return !name.empty() && name[0] != '.' && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  });
}

/// A mistyped path must not be sent to the hub, so its folder may not exist.
bool is_hub_name(const fs::path& path) {
  std::error_code ignored;
  return is_plain_name(path.parent_path()) && is_plain_name(path.filename()) &&
         path.extension() != ".safetensors" && !fs::exists(path.parent_path(), ignored);
}

/// In one step, once the bytes are on disk. Several processes may do it at once.
void replace_file(const fs::path& path, const std::string& bytes) {
  fs::create_directories(path.parent_path());
  const fs::path partial = fmt::format("{}.{:x}.incomplete", path.string(), std::random_device()());
  std::FILE* const file = std::fopen(partial.c_str(), "wb");
  const bool written = file != nullptr &&
                       std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() &&
                       std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  const std::string cause = std::generic_category().message(errno);
  if (file != nullptr) std::fclose(file);
  if (written) return fs::rename(partial, path);
  fs::remove(partial);
  throw Error(fmt::format("cannot write {}: {}", path.string(), cause));
}

class HubModel {
 public:
  explicit HubModel(const fs::path& name)
      : name_(name),
        folder_(hub_cache() / fmt::format("models--{}--{}", name.parent_path().string(),
                                          name.filename().string())) {}

  /// Empty if they have not been fetched.
  fs::path cached_weights() const {
    std::string commit;
    std::ifstream(folder_ / "refs/main") >> commit;
    const fs::path weights = folder_ / "snapshots" / commit / kWeightsName;
    return is_plain_name(commit) && fs::exists(weights) ? weights : fs::path();
  }

  fs::path fetch() const {
    const HttpResponse latest = ask("main", kWeightsName);
    const std::string commit = header(latest, "x-repo-commit");
    // The weights come last, so that whoever finds them finds the config too.
    for (const char* const name : {"config.json", "preprocessor_config.json"}) {
      const HttpResponse config = ask(commit, name, /*may_be_absent=*/true);
      if (config.status == 200) keep(commit, name, config);
    }
    keep(commit, kWeightsName, latest);
    if (cached_weights().parent_path().filename() != commit)
      replace_file(folder_ / "refs/main", commit);
    return cached_weights();
  }

 private:
  HttpRequest request(const std::string& revision, const std::string& file) const {
    std::string endpoint = variable("HF_ENDPOINT", "https://huggingface.co");
    endpoint.erase(endpoint.find_last_not_of('/') + 1);
    return {fmt::format("{}/{}/resolve/{}/{}", endpoint, name_, revision, file),
            variable("HF_TOKEN")};
  }

  static HttpResponse checked(const HttpRequest& request, bool may_be_absent = false) {
    HttpResponse response = http_fetch(request);
    if (response.status == 200 || (response.status == 404 && may_be_absent)) return response;
    throw Error(fmt::format("{} gave HTTP status {}", request.url, response.status));
  }

  HttpResponse ask(const std::string& revision, const std::string& file,
                   bool may_be_absent = false) const {
    HttpRequest head = request(revision, file);
    head.headers_only = true;
    return checked(head, may_be_absent);
  }

  /// Without the quotes and the mark of a weak ETag.
  static std::string header(const HttpResponse& response, const std::string& name) {
    std::string value = response.headers.contains(name) ? response.headers.at(name) : "";
    if (value.starts_with("W/")) value.erase(0, 2);
    std::erase(value, '"');
    if (!is_plain_name(value)) throw Error("the hub's answer has no usable " + name);
    return value;
  }

  void keep(const std::string& commit, const std::string& file, const HttpResponse& head) const {
    const fs::path link = folder_ / "snapshots" / commit / file;
    if (fs::exists(link)) return;
    // A large file comes from another server, whose own ETag is not the hub's name for it.
    const std::string etag =
        header(head, head.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
    if (!fs::exists(folder_ / "blobs" / etag)) {
      print_note(fmt::format("Fetching {} of {}", file, name_));
      ProgressBar bar;
      HttpRequest get = request(commit, file);
      get.on_progress = [&](std::int64_t done, std::int64_t total) {
        bar.show(file, done, total, fmt::format("{}/{} kB", done / 1000, total / 1000));
      };
      const std::string bytes = checked(get).body;
      if (head.headers.contains("x-linked-size") &&
          header(head, "x-linked-size") != std::to_string(bytes.size())) {
        throw Error(fmt::format("{} came with {} bytes, not {}", get.url, bytes.size(),
                                header(head, "x-linked-size")));
      }
      replace_file(folder_ / "blobs" / etag, bytes);
    }
    fs::create_directories(link.parent_path());
    std::error_code error;
    fs::create_symlink("../../blobs/" + etag, link, error);
    if (!fs::exists(link))
      throw Error(fmt::format("cannot link {}: {}", link.string(), error.message()));
  }

  std::string name_;
  fs::path folder_;
};

}  // namespace

fs::path locate_weights(const fs::path& weights) {
  if (!is_hub_name(weights)) return weights;
  const HubModel model(weights);
  std::string cause = "HF_HUB_OFFLINE is set";
  try {
    if (!is_offline()) return model.fetch();
  } catch (const Error& error) {
    cause = error.what();
  }
  fs::path cached = model.cached_weights();
  if (cached.empty()) {
    throw Error(fmt::format("{} is no file, is not in {}, and cannot be fetched: {}",
                            weights.string(), hub_cache().string(), cause));
  }
  if (!is_offline())
    print_note(fmt::format("Using the cached {}, since {}", weights.string(), cause));
  return cached;
}

}  // namespace linnet::cli
