#pragma once

#include <linnet/task.h>

#include <array>
#include <vector>

// COCO's detection metrics, as pycocotools computes them.
namespace linnet::detect {

/// How one predicted box matched the ground truth. Bit t of `hits` and `ignored` is for the IoU
/// threshold 0.5 + 0.05 t.
struct Verdict {
  std::int64_t label = 0;
  double score = 0;
  unsigned hits = 0;
  unsigned ignored = 0;
  /// The index of the ground-truth box that it matched at an IoU of 0.5. For a false positive, it
  /// is the object of another class that it overlaps most, or -1 if there is none.
  std::int64_t object = -1;

  bool is_hit(int t = 0) const { return (hits >> t & 1) != 0; }
  bool is_false_alarm(int t = 0) const { return ((hits | ignored) >> t & 1) == 0; }
};

struct Matches {
  std::vector<Verdict> verdicts;  ///< The result of each predicted box.
  std::vector<bool> found;        ///< Whether each ground-truth box was matched at an IoU of 0.5.
};

/// Matches an image's predicted boxes, which must be sorted by falling score, with its ground
/// truth.
Matches match_boxes(const std::vector<data::BoundingBox>& predicted,
                    const std::vector<data::BoundingBox>& truth);

// These convert an image's verdicts to its `ImageScore::values`, and back.
std::vector<double> to_values(const std::vector<Verdict>& verdicts);
std::vector<Verdict> verdicts_of(const ImageScore& image);

enum class BoxError { Miss, FalseAlarm };

/// Counts an image's missed objects or false positives, among the boxes whose score reaches the
/// threshold.
double count_box_errors(BoxError kind, const ImageScore& image, const data::Dataset& dataset,
                        double threshold);

/// The predicted boxes of one class over all images, ranked by score.
struct ClassRanking {
  static constexpr int kIouSteps = 10;
  /// As in COCO, only this many of an image's boxes of one class count for the average precision.
  /// In an image with more objects of the class than that, all its boxes count.
  static constexpr std::int64_t kMostInAnImage = 100;

  static std::vector<ClassRanking> of(const TaskScores& scores, const data::Dataset& dataset);

  /// Returns the interpolated precision at each recall of 0%, 1%, ... 100%, for IoU threshold
  /// number `t`.
  std::array<double, 101> precisions(int t) const;
  /// Returns the average precision for IoU threshold number `t`, or NaN if the class has no
  /// objects.
  double average_precision(int t) const;

  struct Counts {
    double precision, recall, f1;
  };
  /// Returns the precision, recall and F1 of the boxes whose score reaches `threshold`, at an IoU
  /// of 0.5.
  Counts above(double threshold) const;

  std::int64_t images = 0;
  double objects = 0;
  std::vector<Verdict> all = {};  ///< Every predicted box, with the highest score first.
  std::vector<Verdict> counted = {};
};

/// Returns the score threshold among 1%, 2%, ... 99% that gives the best mean F1. If several tie,
/// it takes the middle one.
double best_threshold(const std::vector<ClassRanking>& classes);

}  // namespace linnet::detect
