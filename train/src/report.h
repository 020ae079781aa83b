#pragma once

#include <linnet/trainer.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace linnet::training {

/// Draws report.html: one file with no script, which loads nothing else.
class Report {
 public:
  Report(ModelInfo info, const data::Splits& splits);

  /// `evaluation` is of the last of `epochs`.
  std::string html(const std::vector<EpochReport>& epochs, std::int64_t best_epoch,
                   const Evaluation& evaluation, const std::vector<data::Skipped>& skipped);

 private:
  std::string mistakes(const Evaluation& evaluation);
  std::string thumbnail(std::int64_t index);

  ModelInfo info_;
  std::int64_t train_images_;
  data::Dataset validation_;
  std::map<std::int64_t, std::string> thumbnails_;  // Most mistakes recur from epoch to epoch.
};

}  // namespace linnet::training
