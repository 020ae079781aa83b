// The cache is laid out as huggingface_hub does it, so each finds what the other has fetched:
//     models--OWNER--NAME/blobs/ETAG
//     models--OWNER--NAME/snapshots/COMMIT/FILE -> ../../blobs/ETAG
//     models--OWNER--NAME/refs/main, which holds COMMIT
//     .locks/models--OWNER--NAME/ETAG.lock, which is held while that blob is written

#include <fcntl.h>
#include <fmt/format.h>
#include <linnet/error.h>
#include <linnet/text.h>
#include <linnet/weights.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "vision/train/hub/client.h"
#include "vision/train/src/published_config.h"

namespace linnet::hub {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWeightsName = "model.safetensors";
constexpr const char* kConfigName = "config.json";
constexpr std::int64_t kMaxWeightsBytes = std::int64_t{1} << 31;
constexpr std::int64_t kMaxConfigBytes = std::int64_t{1} << 26;

/// A mistyped path must not be sent to the hub. So OWNER/MODEL counts as a path if the folder OWNER
/// exists, if OWNER is a usual name for an output folder, or if MODEL looks like a weights file.
bool is_hub_name(const fs::path& path) {
  static constexpr std::string_view kExtensions[] = {
      ".bin",    ".ckpt",        ".engine",  ".gguf", ".gz",  ".h5",   ".hdf5",
      ".json",   ".keras",       ".mlmodel", ".npy",  ".npz", ".onnx", ".pb",
      ".pickle", ".pkl",         ".pt",      ".pt2",  ".pth", ".st",   ".tar",
      ".tflite", ".torchscript", ".weights", ".zip"};
  static constexpr std::string_view kFolders[] = {"checkpoints", "models", "out",  "output",
                                                  "outputs",     "run",    "runs", "weights"};
  const std::string owner = data::lower_case(path.parent_path());
  const std::string name = data::lower_case(path.filename());
  if (!is_plain_name(owner) || !is_plain_name(name)) return false;
  // The hub forbids "--", which separates the two parts in the name of a model's folder.
  if (path.string().find("--") != std::string::npos) return false;

  const std::string extension = fs::path(name).extension();
  const bool is_file = extension.starts_with(".saf") ||  // This covers most misspellings too.
                       std::ranges::count(kExtensions, extension) > 0;
  const bool is_run = std::ranges::count(kFolders, owner) > 0 || name == "best" || name == "last" ||
                      name.find_first_not_of("0123456789") == std::string::npos;
  std::error_code ignored;
  return !is_file && !is_run && !fs::exists(fs::symlink_status(path.parent_path(), ignored));
}

/// Whether an ETag is a SHA-256. A small file's ETag has 40 digits instead, and is not checked,
/// since mirrors invent such ETags.
bool is_sha256(const std::string& etag) {
  return etag.size() == 64 && etag.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool has_sha256(const fs::path& path, const std::string& expected) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!hash || EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr) != 1)
    throw Error("libcrypto has no SHA-256");
  std::ifstream file(path, std::ios::binary);
  std::string block(1 << 16, '\0');
  while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
    EVP_DigestUpdate(hash.get(), block.data(), file.gcount());
  }
  if (!file.eof()) throw Error("cannot read " + path.string());
  unsigned char digest[32] = {};
  EVP_DigestFinal_ex(hash.get(), digest, nullptr);
  std::string digits;
  for (const unsigned char byte : digest) digits += fmt::format("{:02x}", byte);
  return digits == expected;
}

/// Whether the file exists with the hash in `etag`, or where that is no hash, with `size` bytes.
bool is_intact(const fs::path& path, const std::string& etag, std::optional<std::int64_t> size) {
  std::error_code missing;
  const auto bytes = static_cast<std::int64_t>(fs::file_size(path, missing));
  if (missing) return false;
  return is_sha256(etag) ? has_sha256(path, etag) : bytes == size.value_or(bytes);
}

/// A temporary name for `path` that no other process uses.
fs::path own_temporary(const fs::path& path) {
  return fmt::format("{}.{:x}.incomplete", path.string(), std::random_device()());
}

/// Waits for other processes that hold the same lock. Some file systems have no locks.
class BlobLock {
 public:
  BlobLock(const fs::path& path, const HubSettings& settings) {
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    is_held_ = flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
    if (is_held_ || errno != EWOULDBLOCK) return;
    settings.note("Waiting for another process that is fetching the same file");
    is_held_ = flock(descriptor_, LOCK_EX) == 0;
  }
  ~BlobLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  BlobLock(const BlobLock&) = delete;
  BlobLock& operator=(const BlobLock&) = delete;

  bool is_held() const { return is_held_; }

 private:
  int descriptor_ = -1;
  bool is_held_ = false;
};

/// One model's folder in the cache.
class CachedModel {
 public:
  CachedModel(const HubSettings& settings, const fs::path& name)
      : settings_(settings),
        folder_(settings.cache / fmt::format("models--{}--{}", name.parent_path().string(),
                                             name.filename().string())) {}

  fs::path weights() const { return cached(kWeightsName); }

  /// Returns the path of a file as it was last fetched, without checking it. The path is empty if
  /// the file is not in the cache.
  fs::path cached(const char* name) const {
    std::string commit;
    std::ifstream(folder_ / "refs/main") >> commit;
    const fs::path link = folder_ / "snapshots" / commit / name;
    std::error_code ignored;
    return is_plain_name(commit) && fs::exists(link, ignored) ? link : fs::path();
  }

  /// Brings the folder up to date with the hub, and returns the path of the weights.
  fs::path update(HubClient& hub) const {
    const HubFile latest = hub.describe("main", kWeightsName, /*may_be_absent=*/false).value();
    const fs::path snapshot = folder_ / "snapshots" / latest.commit;
    // The weights come last, so that whoever finds them finds the config too, and so that a model
    // which Linnet cannot run costs no large download.
    for (const char* const name : {kConfigName, "preprocessor_config.json"}) {
      if (const auto config = hub.describe(latest.commit, name, /*may_be_absent=*/true))
        keep(hub, *config, kMaxConfigBytes);
    }
    training::read_published_config(snapshot, settings_.fetch.model, /*own_network=*/false);
    keep(hub, latest, kMaxWeightsBytes);
    return make_current(latest);
  }

  /// Fetches the latest config.json alone, and returns its path.
  fs::path update_config(HubClient& hub) const {
    const HubFile latest = hub.describe("main", kConfigName, /*may_be_absent=*/false).value();
    keep(hub, latest, kMaxConfigBytes);
    return make_current(latest);
  }

 private:
  /// Points refs/main at the commit of a downloaded file, so that `cached` finds the file, and
  /// returns the file's path.
  fs::path make_current(const HubFile& file) const {
    fs::path link = folder_ / "snapshots" / file.commit / file.name;
    if (cached(file.name.c_str()) != link) {
      PartialFile reference(own_temporary(folder_ / "refs/main"));
      reference.append(file.commit);
      reference.commit(folder_ / "refs/main");
    }
    return link;
  }

  void keep(const HubClient& hub, const HubFile& file, std::int64_t max_bytes) const {
    const fs::path link = folder_ / "snapshots" / file.commit / file.name;
    if (is_intact(link, file.etag, file.size)) return;
    const BlobLock lock(
        folder_.parent_path() / ".locks" / folder_.filename() / (file.etag + ".lock"), settings_);
    const fs::path blob = folder_ / "blobs" / file.etag;
    if (!is_intact(blob, file.etag, file.size)) {
      // Other tools would go on trusting a damaged blob if the download failed.
      if (is_sha256(file.etag) && fs::remove(blob))
        settings_.note(fmt::format("The cached {} was damaged", file.name));
      PartialFile partial(lock.is_held() ? fs::path(blob.string() + ".incomplete")
                                         : own_temporary(blob));
      // Without a hash, the bytes that a killed process left cannot be verified, so start again.
      if (!is_sha256(file.etag)) partial.truncate(0);
      fetch_intact(hub, file, max_bytes, partial);
      partial.commit(blob);
    }
    fs::create_directories(link.parent_path());
    const fs::path new_link = own_temporary(link);
    fs::create_symlink("../../blobs/" + file.etag, new_link);
    fs::rename(new_link, link);
  }

  static void fetch_intact(const HubClient& hub, const HubFile& file, std::int64_t max_bytes,
                           PartialFile& partial) {
    for (int attempt = 0; attempt < 2; ++attempt) {
      hub.download(file, max_bytes, partial);
      if (is_intact(partial.path(), file.etag, file.size)) return;
      partial.truncate(0);
    }
    throw Error(fmt::format(
        "its {} arrived damaged twice: it lacks the {} that the hub gives for it. Try again "
        "later, or check any proxy or mirror",
        file.name, is_sha256(file.etag) ? "SHA-256" : "size"));
  }

  const HubSettings& settings_;
  fs::path folder_;
};

fs::path fetch_model(const fs::path& weights, const FetchOptions& options) {
  HubSettings settings = read_hub_settings();
  settings.fetch = options;
  const CachedModel model(settings, weights);
  std::string cause = "HF_HUB_OFFLINE is set";
  if (!settings.offline) {
    try {
      HubClient hub(settings, weights, /*has_fallback=*/!model.weights().empty());
      return model.update(hub);
    } catch (const std::runtime_error& error) {
      cause = error.what();
    }
  }
  fs::path cached = model.weights();
  if (cached.empty()) {
    throw Error(fmt::format("{} is no file, is not in {}, and cannot be fetched:\n{}",
                            weights.string(), settings.cache.string(), cause));
  }
  if (std::error_code not_a_link;
      !is_intact(cached, fs::read_symlink(cached, not_a_link).filename(), {})) {
    throw Error(
        fmt::format("{} is damaged, and cannot be fetched again:\n{}", cached.string(), cause));
  }
  if (!settings.offline)
    settings.note(fmt::format("Using the cached {}, since {}", weights.string(), cause));
  return cached;
}

/// Returns a model's config.json from the cache, and asks the hub only if it is not there.
fs::path fetch_config(const fs::path& name, const FetchOptions& options) {
  HubSettings settings = read_hub_settings();
  settings.fetch = options;
  const CachedModel model(settings, name);
  if (fs::path cached = model.cached(kConfigName); !cached.empty()) return cached;
  if (settings.offline) throw Error("HF_HUB_OFFLINE is set");
  HubClient hub(settings, name, /*has_fallback=*/true);
  return model.update_config(hub);
}

}  // namespace
}  // namespace linnet::hub

namespace linnet {

std::filesystem::path fetch_weights(const std::filesystem::path& name,
                                    const FetchOptions& options) {
  return hub::is_hub_name(name) ? hub::fetch_model(name, options) : name;
}

std::string weights_name(const std::filesystem::path& path) {
  const std::filesystem::path snapshots = path.parent_path().parent_path();
  const std::string folder = snapshots.parent_path().filename();
  constexpr std::string_view kPrefix = "models--";
  const std::size_t split = folder.find("--", kPrefix.size());
  if (snapshots.filename() != "snapshots" || !folder.starts_with(kPrefix) ||
      split == std::string::npos)
    return path;
  return folder.substr(kPrefix.size(), split - kPrefix.size()) + '/' + folder.substr(split + 2);
}

std::vector<std::string> fetch_class_names(const std::filesystem::path& weights,
                                           const FetchOptions& options) {
  constexpr const char* kSource = "microsoft/resnet-50";
  constexpr std::size_t kClasses = 1000;
  // The tag of timm's weights ends with the data that they were last trained on.
  const std::string name = weights_name(weights);
  if (name == weights || !name.starts_with("timm/") || !name.ends_with("in1k")) return {};
  if (!training::read_published_config(weights.parent_path(), options.model, /*own_network=*/false)
           .classes.empty())
    return {};
  try {
    std::vector names = training::read_short_labels(hub::fetch_config(kSource, options));
    if (names.size() != kClasses) throw Error(fmt::format("it has {} names", names.size()));
    return names;
  } catch (const std::runtime_error& error) {
    if (options.on_note) {
      options.on_note(
          fmt::format("The classes go by number, since ImageNet's names cannot be had from {}: {}",
                      kSource, error.what()));
    }
    return {};
  }
}

}  // namespace linnet
