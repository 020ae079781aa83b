#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// From the name that a user gives for weights to their file. Whatever takes weights does this
// itself, so a program calls these only to watch a download or to learn the path.
namespace linnet {

/// The options of `fetch_weights` and `fetch_class_names`.
struct FetchOptions {
  /// The architecture, for weights whose config.json names none.
  std::string model = {};
  /// Receives a sentence when a download starts, waits, is retried or falls back on the cache.
  std::function<void(std::string_view sentence)> on_note = {};
  /// Receives the number of bytes downloaded so far of each file, and its total size.
  std::function<void(std::string_view file, std::int64_t done, std::int64_t total)> on_progress =
      {};
};

/// Returns the path in the Hugging Face cache of the weights with a hub name, such as
/// "timm/resnet18.a1_in1k". It downloads them and their config.json if need be. Any other path is
/// returned as it is.
std::filesystem::path fetch_weights(const std::filesystem::path& name,
                                    const FetchOptions& options = {});

/// Returns the hub name of weights that lie in the Hugging Face cache, and any other path as it is.
std::string weights_name(const std::filesystem::path& path);

/// Returns the names of ImageNet's 1,000 classes, if `weights` are timm's ImageNet weights in the
/// Hugging Face cache, whose config.json has no names. They come from the config.json of
/// microsoft/resnet-50, which is downloaded once. The list is empty for other weights, and if the
/// download fails, which `on_note` is told.
std::vector<std::string> fetch_class_names(const std::filesystem::path& weights,
                                           const FetchOptions& options = {});

/// Returns the weights file that a path stands for: the path itself, or in a folder its
/// best.safetensors or else its model.safetensors. If there is none, the Error says what to give.
std::filesystem::path find_weights(const std::filesystem::path& path);

}  // namespace linnet
