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

struct FetchOptions {
  /// The architecture, for weights whose config.json names none.
  std::string model = {};
  /// Receives a sentence when a download starts, waits, is retried or falls back on the cache.
  std::function<void(std::string_view sentence)> on_note = {};
  /// Receives the bytes so far of the file that is being downloaded.
  std::function<void(std::string_view file, std::int64_t done, std::int64_t total)> on_progress =
      {};
};

/// For a hub name such as "timm/resnet18.a1_in1k", returns that model's weights in the Hugging Face
/// cache, which are downloaded with their config.json if need be. Any other path is returned as it
/// is.
std::filesystem::path fetch_weights(const std::filesystem::path& name,
                                    const FetchOptions& options = {});

/// Returns the hub name of weights that lie in the Hugging Face cache, and any other path as it is.
std::string weights_name(const std::filesystem::path& path);

/// Returns the names of the 1,000 classes, if these are timm's weights for ImageNet in the Hugging
/// Face cache, whose config.json has none. They come from the config.json of microsoft/resnet-50,
/// which is downloaded once. For other weights, or with a note if that fails, the list is empty.
std::vector<std::string> fetch_class_names(const std::filesystem::path& weights,
                                           const FetchOptions& options = {});

/// Returns the file that a path to weights means: the path itself, or in a folder its
/// best.safetensors or else its model.safetensors. If there is none, the Error says what to give.
std::filesystem::path find_weights(const std::filesystem::path& path);

}  // namespace linnet
