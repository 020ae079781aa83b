#pragma once

#include <linnet/weights.h>

#include <filesystem>
#include <string>

#include "vision/train/hub/http.h"

namespace linnet::hub {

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
  FetchOptions fetch = {};

  void note(std::string_view sentence) const {
    if (fetch.on_note) fetch.on_note(sentence);
  }
};

HubSettings read_hub_settings();

}  // namespace linnet::hub
