// What the report shows of many classes, of masks and of boxes.
#include <linnet/report.h>

#include "tests/vision/train/task_fixtures.h"
#include "vision/tasks/detect/average_precision.h"

namespace linnet::fixtures {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

/// Returns the report for what a task measured of each image.
std::string report_of(const std::string& name, const data::Dataset& dataset,
                      const std::vector<std::vector<double>>& measured) {
  const std::shared_ptr task = find_task(name);
  const ModelInfo info = {
      .classes = dataset.classes(),
      .preprocessing = {.size = 16, .resize = data::Resize::Squash, .mean = {0}, .deviation = {1}},
      .task = name,
      .thresholds = std::vector(dataset.classes().size(), 0.5)};
  TaskScores scores;
  for (std::int64_t i = 0; i < std::ssize(measured); ++i)
    scores.images.push_back({i, dataset.name(i), measured[i]});
  task->summarise(scores, dataset, info);
  nn::Conv2d network(1, 2, 1);
  return evaluation_report(*task, {network, info}, dataset, scores, "data");
}

/// Returns the cells of each row of the table under a heading, with a space after each.
std::vector<std::string> table_rows(const std::string& page, const std::string& heading) {
  const std::size_t start = page.find('\n', page.find(heading));
  std::istringstream lines(page.substr(start + 1, page.find("</table>", start) - start - 1));
  std::vector<std::string> rows;
  for (std::string line; std::getline(lines, line);) {
    std::string& row = rows.emplace_back();
    std::istringstream tags(line);
    for (std::string tag; std::getline(tags, tag, '<');) {
      if (!tag.empty() && !tag.ends_with('>')) row += tag.substr(tag.find('>') + 1) + ' ';
    }
  }
  return rows;
}

TEST(Report, OfManyClassesHasTheWorstFirstAndPairsInPlaceOfAMatrix) {
  data::Source source{.read = [](std::int64_t i) { return square_image(i); }};
  std::vector<std::vector<double>> guesses;
  for (int label = 0; label < 81; ++label) {
    source.classes.push_back(fmt::format("c{}", label));
    for (int i = 0; i < 4 && label > 0; ++i) {
      source.labels.push_back(label);
      const int guess = label == 70 && i < 3 ? 5 : label == 9 && i == 0 ? 70 : label;
      guesses.push_back({1.0 * label, 1.0 * guess, 0.9});
    }
  }
  const std::string page = report_of("classify", data::Dataset(source), guesses);
  const std::vector classes = table_rows(page, "the worst first");
  ASSERT_EQ(classes.size(), 81);
  EXPECT_EQ(classes[0], "c70 4 25.00% 50.00% ");
  EXPECT_EQ(classes[1], "c9 4 75.00% 100.00% ");
  EXPECT_EQ(classes[80], "c0 0 - - ");
  EXPECT_THAT(page, HasSubstr("Show 66 more"));
  EXPECT_THAT(table_rows(page, "Most confused pairs"),
              ::testing::ElementsAre("c70 c5 3 75% ", "c9 c70 1 25% "));
  EXPECT_THAT(page, Not(HasSubstr("class=\"confusion\"")));
}

TEST(Report, CountsBoxesAndEachConfusedObjectOnce) {
  const auto box = [](double left, std::int64_t label, double score = 1) {
    return data::BoundingBox{
        .left = left, .top = 0, .right = left + 4, .bottom = 4, .label = label, .score = score};
  };
  const std::vector truth = {box(0, 0), box(4, 0), box(8, 0), box(12, 1)};
  // The first cat is found and also called a dog. The second is twice called a dog, and found only
  // below the threshold. The third is called a dog only below the threshold.
  const std::vector predicted = {box(0, 1, 0.95), box(0, 0, 0.9), box(4, 1, 0.8), box(4, 1, 0.7),
                                 box(12, 1, 0.6), box(4, 0, 0.3), box(8, 1, 0.2)};
  const data::Dataset dataset(data::Source{.classes = {"cat", "dog"},
                                           .read = [](std::int64_t i) { return square_image(i); },
                                           .target_kind = data::TargetKind::Boxes,
                                           .boxes = {truth}});
  const std::string page = report_of(
      "detect", dataset, {detect::to_values(detect::match_boxes(predicted, truth).verdicts)});
  EXPECT_THAT(table_rows(page, "Boxes with a score"),
              ::testing::UnorderedElementsAre("cat 3 1 2 0 ", "dog 1 1 0 3 "));
  EXPECT_THAT(table_rows(page, "Most confused pairs"), ::testing::ElementsAre("cat dog 1 33% "));
}

TEST(Report, TheLegendHasTheColoursOfTheOverlay) {
  data::Image mask({1, 2}, 1);
  mask.values()[0] = 1;
  const data::Image drawn = overlay(data::Image({1, 2}, 1), mask);  // An edge has the full colour.
  EXPECT_THAT(report_of("segment", squares(data::TargetKind::Mask, 1), {{1, 1, 1, 1, 1, 1}}),
              HasSubstr(fmt::format("rgb({},{},{})\"></i>square", drawn.values()[0],
                                    drawn.values()[1], drawn.values()[2])));
}

}  // namespace
}  // namespace linnet::fixtures
