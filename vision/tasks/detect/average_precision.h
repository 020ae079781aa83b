#pragma once

#include <linnet/task.h>

#include <array>
#include <vector>

// COCO's measures of boxes, as pycocotools computes them.
namespace linnet::detect {

/// How a predicted box fared. Bit t is for an IoU of 0.5 + 0.05 t.
struct Verdict {
  std::int64_t label = 0;
  double score = 0;
  unsigned hits = 0;
  unsigned ignored = 0;
  /// At an IoU of 0.5, the index of the true box that it found. For a false alarm it is the object
  /// of another class that it covers best, or -1 if there is none.
  std::int64_t object = -1;

  bool is_hit(int t = 0) const { return (hits >> t & 1) != 0; }
  bool is_false_alarm(int t = 0) const { return ((hits | ignored) >> t & 1) == 0; }
};

struct Matches {
  std::vector<Verdict> verdicts;  ///< For each predicted box.
  std::vector<bool> found;        ///< For each true one, at an IoU of 0.5.
};

/// The predicted boxes come with the highest score first.
Matches match_boxes(const std::vector<data::BoundingBox>& predicted,
                    const std::vector<data::BoundingBox>& truth);

// An image's verdicts as its `ImageScore::values`, and back.
std::vector<double> to_values(const std::vector<Verdict>& verdicts);
std::vector<Verdict> verdicts_of(const ImageScore& image);

enum class Slip { Miss, FalseAlarm };

/// Counts an image's missed objects or false alarms, among the boxes from this score on.
double count_slips(Slip slip, const ImageScore& image, const data::Dataset& dataset,
                   double threshold);

/// The verdicts of one class over all images.
struct ClassRanking {
  static constexpr int kIouSteps = 10;
  /// As in COCO, only so many of an image's boxes of one class count for the average precision. In
  /// an image with more objects of the class than that, all its boxes count.
  static constexpr std::int64_t kMostInAnImage = 100;

  static std::vector<ClassRanking> of(const TaskScores& scores, const data::Dataset& dataset);

  /// The best precision from each recall of 0%, 1%, ... 100% on.
  std::array<double, 101> precisions(int t) const;
  /// NaN without objects.
  double average_precision(int t) const;

  struct Counts {
    double precision, recall, f1;
  };
  /// At an IoU of 0.5.
  Counts above(double threshold) const;

  std::int64_t images = 0;
  double objects = 0;
  std::vector<Verdict> all = {};  ///< The highest score first.
  std::vector<Verdict> counted = {};
};

/// Of 1%, 2%, ... 99%, the one with the best mean F1; among equals, the middle one.
double best_threshold(const std::vector<ClassRanking>& classes);

}  // namespace linnet::detect
