#include <nlohmann/json.hpp>

#include "tests/cli/process.h"
#include "tests/vision/train/task_fixtures.h"

namespace linnet::fixtures {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

/// Runs an example that trains into "out" twice, and returns the first output. The second run only
/// resumes the finished one.
std::string run_and_resume(const Scratch& here, Command command, const fs::path& report) {
  command[0] = fs::path(LINNET_EXAMPLES) / command[0];
  std::string output = output_of(command, here.path());
  EXPECT_THAT(contents(here / report), HasSubstr("best epoch"));
  const std::string again = output_of(command, here.path());
  EXPECT_THAT(again, Not(HasSubstr("epoch 1 ")));
  EXPECT_EQ(again.substr(again.rfind('\n', again.size() - 2) + 1),
            output.substr(output.rfind('\n', output.size() - 2) + 1));
  return output;
}

TEST(Keypoints, AreFoundInTheImagesOwnPixels) {
  const Scratch here;
  std::istringstream lines(run_and_resume(here, {"keypoints", "out"}, "out/report.html"));
  std::map<std::string, nlohmann::json> points;
  for (std::string word, rest; lines >> word && std::getline(lines, rest);) {
    if (word != "epoch") points[word] = nlohmann::json::parse(rest).at("points");
  }
  for (int point = 0; point < 3; ++point) {
    for (int axis = 0; axis < 2; ++axis) {
      EXPECT_NEAR(points["found"].at(point).at(axis), points["true"].at(point).at(axis), 2);
    }
  }
}

void put_random_weights(const fs::path& path, const std::string& model) {
  manual_seed(0);
  const data::Preprocessing input = {.size = 14, .channels = 1, .mean = {0.3}, .deviation = {0.2}};
  Classifier(nn::create_model(model, {2, 1}), {model, {"a", "b"}, input}).save(path);
}

TEST(Distil, TrainsAStudentThatShips) {
  const Scratch here;
  put_shades(here / "data", {"dark", "light"}, 40);
  put_random_weights(here / "tiny", "mobilenet_tiny");
  const std::string output = run_and_resume(
      here, {"distil", "data", "out", "tiny", "tiny", "14", "12"}, "out/student/report.html");
  EXPECT_THAT(output, HasSubstr("epoch 12  accuracy 1\n"));
  EXPECT_THAT(output, ::testing::ContainsRegex("data/dark/.* is dark"));
}

TEST(Retrieval, FindsAnImageOfTheSameClass) {
  const Scratch here;
  put_shades(here / "data", {"dark", "grey", "light"}, 20);
  put_random_weights(here / "tiny", "mobilenet_tiny");
  const std::string output =
      run_and_resume(here, {"retrieval", "data", "out", "tiny", "3"}, "out/report.html");
  EXPECT_THAT(output, HasSubstr("epoch 3  recall at 1 100.00%"));
  EXPECT_THAT(output, ::testing::ContainsRegex("data/dark/.* is most like data/dark/"));
}

}  // namespace
}  // namespace linnet::fixtures
