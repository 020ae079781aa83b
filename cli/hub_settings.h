#pragma once

#include <filesystem>
#include <string>

#include "http.h"

namespace linnet::cli {

inline constexpr const char* kPublicHub = "https://huggingface.co";

/// What the environment says about the hub. The variables mean what they do to huggingface_hub,
/// and docs/weights.md lists them.
struct HubSettings {
  std::string endpoint;  ///< Without a final slash.
  std::filesystem::path cache;
  bool offline = false;
  std::string token;  ///< Empty if there is none, or the user has said not to send it.
  Certificates certificates;
  long head_seconds = 0;  ///< How long the hub may be silent when asked about a file.
  long download_seconds = 0;
};

HubSettings read_hub_settings();

}  // namespace linnet::cli
