#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "vision/train/hub/partial_file.h"
#include "vision/train/hub/settings.h"

namespace linnet::hub {

/// Whether a name is safe as one part of a path and of a URL.
bool is_plain_name(std::string_view name);

/// What the hub says about one file of a model.
struct HubFile {
  std::string name;
  std::string commit;
  std::string etag;  ///< For a large file, the SHA-256 of its contents.
  std::optional<std::int64_t> size;
};

/// Asks the hub about one model. A busy server or a cut connection is tried again, and any other
/// failure is an Error that says what to do.
class HubClient {
 public:
  /// `model` is OWNER/MODEL. With `has_fallback`, the caller has a cached copy, so a hub that does
  /// not answer is not retried.
  HubClient(HubSettings settings, std::string model, bool has_fallback);

  /// Asks the hub about one file. If the model lacks it, this returns nothing when `may_be_absent`
  /// is set, and otherwise throws.
  std::optional<HubFile> describe(const std::string& revision, const std::string& name,
                                  bool may_be_absent);

  /// Fetches the bytes of the file that `partial` still lacks. More than `max_bytes` is an Error.
  void download(const HubFile& file, std::int64_t max_bytes, PartialFile& partial) const;

 private:
  HttpRequest request_for(const std::string& revision, const std::string& name) const;
  HttpResponse follow_redirects(HttpRequest request) const;
  /// Waits and returns true if the request deserves another try, after `retries` earlier ones.
  bool wait_to_retry(const HttpResponse& response, int retries) const;
  std::string explain(const HttpResponse& response, const std::string& name) const;

  HubSettings settings_;
  Origin hub_;
  std::string model_;
  bool has_fallback_;
  bool has_answered_ = false;
};

}  // namespace linnet::hub
