#include "vision/tasks/detect/average_precision.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/internal/overlap.h"

namespace linnet::detect {
namespace {

std::int64_t object_of_another_class(const data::BoundingBox& box,
                                     const std::vector<data::BoundingBox>& truth) {
  std::int64_t object = -1;
  double best = 0.5;
  for (std::int64_t i = 0; i < std::ssize(truth); ++i) {
    if (truth[i].label == box.label || truth[i].kind != data::BoxKind::Object) continue;
    if (const double overlap = iou_of(box, truth[i]); overlap >= best) {
      best = overlap;
      object = i;
    }
  }
  return object;
}

}  // namespace

Matches match_boxes(const std::vector<data::BoundingBox>& predicted,
                    const std::vector<data::BoundingBox>& truth) {
  using data::BoxKind;
  Matches matches{{}, std::vector<bool>(truth.size())};
  std::vector<unsigned> taken(truth.size());
  std::vector<std::pair<std::size_t, double>> near;
  for (const data::BoundingBox& box : predicted) {
    near.clear();
    for (std::size_t i = 0; i < truth.size(); ++i) {
      if (truth[i].label != box.label) continue;
      const double overlap = truth[i].kind == BoxKind::Crowd
                                 ? shared_area(box, truth[i]) / area_of(box)
                                 : iou_of(box, truth[i]);
      if (overlap >= 0.5) near.emplace_back(i, overlap);
    }
    Verdict verdict{box.label, box.score};
    for (int t = 0; t < ClassRanking::kIouSteps; ++t) {
      const unsigned bit = 1U << t;
      // The threshold is computed as NumPy's linspace does, so that it rounds as in pycocotools.
      const double least = t * ((0.95 - 0.5) / 9) + 0.5;
      double best = least;
      std::optional<std::size_t> object;
      bool is_excused = false;
      for (const auto& [i, overlap] : near) {
        if (truth[i].kind != BoxKind::Object) {
          is_excused = is_excused || overlap >= least;
        } else if ((taken[i] & bit) == 0 && overlap >= best) {
          best = overlap;
          object = i;
        }
      }
      if (object) taken[*object] |= bit;
      if (object && t == 0) verdict.object = static_cast<std::int64_t>(*object);
      verdict.hits |= object ? bit : 0;
      verdict.ignored |= !object && is_excused ? bit : 0;
    }
    if (verdict.is_false_alarm()) verdict.object = object_of_another_class(box, truth);
    matches.verdicts.push_back(verdict);
  }
  for (std::size_t i = 0; i < truth.size(); ++i) matches.found[i] = (taken[i] & 1) != 0;
  return matches;
}

std::vector<double> to_values(const std::vector<Verdict>& verdicts) {
  std::vector<double> values;
  for (const auto& [label, score, hits, ignored, object] : verdicts) {
    values.insert(values.end(), {static_cast<double>(label), score, static_cast<double>(hits),
                                 static_cast<double>(ignored), static_cast<double>(object)});
  }
  return values;
}

std::vector<Verdict> verdicts_of(const ImageScore& image) {
  std::vector<Verdict> verdicts;
  for (auto at = image.values.begin(); at != image.values.end(); at += 5) {
    verdicts.push_back({static_cast<std::int64_t>(at[0]), at[1], static_cast<unsigned>(at[2]),
                        static_cast<unsigned>(at[3]), static_cast<std::int64_t>(at[4])});
  }
  return verdicts;
}

double count_box_errors(BoxError kind, const ImageScore& image, const data::Dataset& dataset,
                        double threshold) {
  const auto is_counted = [&](const Verdict& verdict) {
    return verdict.score >= threshold &&
           (kind == BoxError::Miss ? verdict.is_hit() : verdict.is_false_alarm());
  };
  const auto count = std::ranges::count_if(verdicts_of(image), is_counted);
  const auto objects = std::ranges::count(dataset.boxes(image.index), data::BoxKind::Object,
                                          &data::BoundingBox::kind);
  return static_cast<double>(kind == BoxError::Miss ? objects - count : count);
}

std::vector<ClassRanking> ClassRanking::of(const TaskScores& scores, const data::Dataset& dataset) {
  std::vector<ClassRanking> classes(dataset.classes().size());
  for (const ImageScore& image : scores.images) {
    const std::vector<double>& objects = dataset.values(image.index);
    for (const std::int64_t label : dataset.classes_in(image.index)) {
      ++classes[label].images;
      classes[label].objects += objects[label];
    }
    std::vector<std::int64_t> seen(classes.size());
    for (const Verdict& verdict : verdicts_of(image)) {
      classes[verdict.label].all.push_back(verdict);
      if (++seen[verdict.label] <= kMostInAnImage || objects[verdict.label] > kMostInAnImage)
        classes[verdict.label].counted.push_back(verdict);
    }
  }
  for (ClassRanking& each : classes) {
    for (auto* list : {&each.all, &each.counted})
      std::ranges::stable_sort(*list, std::greater(), &Verdict::score);
  }
  return classes;
}

std::array<double, 101> ClassRanking::precisions(int t) const {
  std::array<double, 101> best = {};
  double hits = 0;
  double given = 0;
  int reached = 0;
  for (const Verdict& verdict : counted) {
    given += verdict.is_hit(t) || verdict.is_false_alarm(t) ? 1 : 0;
    if (!verdict.is_hit(t)) continue;
    ++hits;
    while (reached < 100 && hits / objects >= (reached + 1) * 0.01) ++reached;
    best[reached] = std::max(best[reached], hits / given);
  }
  for (int i = 99; i >= 0; --i) best[i] = std::max(best[i], best[i + 1]);
  return best;
}

double ClassRanking::average_precision(int t) const {
  const std::array curve = precisions(t);
  return objects > 0 ? std::accumulate(curve.begin(), curve.end(), 0.0) / curve.size() : NAN;
}

ClassRanking::Counts ClassRanking::above(double threshold) const {
  double hits = 0;
  double alarms = 0;
  for (auto at = all.begin(); at != all.end() && at->score >= threshold; ++at) {
    hits += at->is_hit() ? 1 : 0;
    alarms += at->is_false_alarm() ? 1 : 0;
  }
  if (objects == 0) return {NAN, NAN, NAN};
  return {hits / std::max(hits + alarms, 1.0), hits / objects,
          2 * hits / (hits + alarms + objects)};
}

double best_threshold(const std::vector<ClassRanking>& classes) {
  double best = -1;
  std::vector<double> equals;
  for (int percent = 1; percent < 100; ++percent) {
    double total = 0;
    for (const ClassRanking& each : classes)
      total += each.objects > 0 ? each.above(percent / 100.0).f1 : 0;
    if (total > best) equals.clear();
    if (total >= best) equals.push_back(percent / 100.0);
    best = std::max(best, total);
  }
  return equals[equals.size() / 2];
}

}  // namespace linnet::detect
