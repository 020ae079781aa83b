#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace linnet::training {

inline constexpr std::string_view kCheckpointFile = "checkpoint.safetensors";
inline constexpr std::string_view kModelFile = "model.safetensors";
inline constexpr std::string_view kBestFile = "best.safetensors";
inline constexpr std::string_view kMetricsFile = "metrics.jsonl";
inline constexpr std::string_view kReportFile = "report.html";
inline constexpr std::string_view kEventsFile = "events.out.tfevents.linnet";

/// Replaces the file in one step.
void replace_file(const std::filesystem::path& path, std::string_view text);
/// Appends what is missing if the file holds the start of the text, since a reader may keep it
/// open. Otherwise it replaces the file.
void extend_file(const std::filesystem::path& path, std::string_view text);

/// A run's folder, created and locked against other runs. The lock ends with the process.
class OutputFolder {
 public:
  explicit OutputFolder(const std::filesystem::path& folder);
  /// Removes the folders that it created, if nothing was written.
  ~OutputFolder();
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;

  std::filesystem::path path(std::string_view file) const { return folder_ / file; }
  bool has(std::string_view file) const;

  /// Throws if any file of a run is there.
  void check_unused() const;
  /// Removes every file of a run but the checkpoint.
  void remove_results() const;

 private:
  std::filesystem::path folder_;
  std::vector<std::filesystem::path> created_;  // Innermost first.
  int descriptor_ = -1;
};

}  // namespace linnet::training
