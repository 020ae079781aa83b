#include <cstring>

#include "tests/cli/command.h"
#include "tests/vision/train/task_fixtures.h"

namespace linnet::fixtures {
namespace {

struct TaskCase {
  const char* task;
  const char* data;
  const char* metric;
  const char* rows;
  const char* predicted;
  const char* output;
  int epochs = 6;
};

class CliTask : public Cli, public ::testing::WithParamInterface<TaskCase> {};
INSTANTIATE_TEST_SUITE_P(
    Tasks, CliTask,
    ::testing::Values(TaskCase{"regress", "data/table.csv --target grams", "r2", "per_target",
                               "values", "values", 20},
                      TaskCase{"multilabel", "data/table.csv --target tags", "mean_ap", "per_class",
                               "labels", "logits"},
                      TaskCase{"segment", "data", "mean_iou", "per_class", "mask", "logits"},
                      // Until a detector is sure of its boxes, any rounding reorders them.
                      TaskCase{"detect", "boxes", "map50", "per_class", "boxes", "values", 12}));

TEST_P(CliTask, WorksThroughEveryCommand) {
  const TaskCase& c = GetParam();
  put_squares(here / "data", 40);
  put_square_boxes(here / "boxes", 40);
  const std::string data = std::string(" --data ") + c.data;
  EXPECT_EQ(json("check" + data)["task"], c.task);
  const Json trained = json(fmt::format(
      "train --model mobilenet_tiny --epochs {} --precision fp32 --out run{}", c.epochs, data));
  EXPECT_EQ(trained["task"], c.task);
  EXPECT_EQ(trained.at("precision"), "fp32");
  EXPECT_EQ(trained.at("weights"), nullptr);
  EXPECT_GT(trained[c.metric], 0.6);
  EXPECT_EQ(json("train --resume --out run")[c.metric], trained[c.metric]);

  // The model knows its columns and its held-out images.
  const std::string model = " --weights run/model.safetensors";
  const Json scored = json("eval --mistakes" + model + data.substr(0, data.find(" --target")));
  EXPECT_EQ(scored[c.metric], trained[c.metric]);
  EXPECT_EQ(scored[c.rows], trained[c.rows]);
  EXPECT_EQ(scored["images"], 8);
  EXPECT_TRUE(scored.contains("mistakes"));
  EXPECT_THAT(text("eval --out review" + model + data), HasSubstr(c.metric));
  EXPECT_THAT(contents(here / "review/report.html"), HasSubstr("8 scored images"));

  const Json int8 = json("quantize --images 16 --out int8" + model + data);
  EXPECT_NEAR(int8[c.metric + std::string("_after")], trained[c.metric], 0.05);
  EXPECT_TRUE(json("predict --weights int8 data/images/3.png").contains(c.predicted));
  if (LINNET_HAS_ONNX) {
    EXPECT_EQ(json("export --weights int8 --out model.onnx")["output"], c.output);
  }
  EXPECT_EQ(json(std::string("bench --model mobilenet_tiny --image-size 16 --batch-size 2 --steps "
                             "1 --classes 3 --task ") +
                 c.task)["task"],
            c.task);
}

TEST_F(Cli, MasksHaveTheImagesSizeAndNeverReplaceEachOther) {
  put_squares(here / "data", 10);
  text("train --model mobilenet_tiny --epochs 1 --out run --data data");
  put_png(here / "new/a.png", square_image(1, 70));
  data::write_image(here / "new/a.jpg", square_image(1, 20));
  for (int call = 0; call < 2; ++call) {
    const std::vector<Json> lines =
        json_lines(text("predict --json --weights run/best.safetensors --out new new"));
    ASSERT_EQ(lines.size(), 2);
    for (const Json& line : lines) {
      const auto size_of = [&](const char* field) {
        return data::read_image(here / line[field].get<std::string>()).size();
      };
      EXPECT_EQ(size_of("mask"), size_of("path"));
      EXPECT_EQ(size_of("overlay"), size_of("path"));
    }
  }
  EXPECT_THAT(run("train --data data --resize crop").err, HasSubstr("--resize squash"));
  EXPECT_THAT(run("train --data data --task regress").err, HasSubstr("table"));
  EXPECT_EQ(json("check --data data --layout classes")["classes"], (Json{"images", "masks"}));
}

TEST_F(Cli, TrainNamesNumberedClassesAndTheModelKeepsThem) {
  for (int i = 0; i < 20; ++i)
    put_png(here / fmt::format("folders/{}/{}.png", i < 12 ? 2 : 0, i), square_image(i));
  put_squares(here / "masks", 10);
  put_square_boxes(here / "boxes", 10);
  fs::remove(here / "boxes/classes.txt");
  for (const auto& [folder, names] :
       {std::pair<std::string, std::vector<std::string>>{"folders", {"z", "unseen", "a"}},
        {"masks", {"ground", "patch"}},
        {"boxes", {"patch"}}}) {
    std::string lines;
    for (const std::string& name : names) lines += name + "\n";
    put_file(here / "names", lines);
    const Json trained = json(fmt::format(
        "train --model mobilenet_tiny --epochs 1 --labels names --data {0} --out run-{0}", folder));
    EXPECT_EQ(trained["classes"], Json(names));
    if (folder == "folders") {
      EXPECT_EQ(trained["counts"]["train"]["a"], 10);
    }
    EXPECT_EQ(json("train --resume --out run-" + folder)["classes"], Json(names));
    EXPECT_EQ(json(fmt::format("eval --weights run-{0} --data {0}", folder))["per_class"],
              trained["per_class"]);
  }
  for (const int i : {30, 31}) put_png(here / fmt::format("table/{}.png", i), square_image(i));
  put_file(here / "table/rows.csv", "image,label\n30.png,0\n31.png,2\n");
  EXPECT_THAT(run("eval --weights run-folders --data table/rows.csv").err, HasSubstr("2 is a"));
  EXPECT_THAT(run("eval --weights run-folders --data folders").err, HasSubstr("2 is a"));
  EXPECT_THAT(run("train --resume --out run-folders --labels names").err, HasSubstr("other names"));
  EXPECT_THAT(run("check --data folders --labels names").err, HasSubstr("is not among"));
  EXPECT_THAT(run("check --data masks --labels names").err, HasSubstr("have 2 classes"));
  put_file(here / "names", "1\n0\n");
  EXPECT_THAT(run("check --data masks --labels names").err, HasSubstr("masks' order"));
}

TEST_F(Cli, PredictedBoxesGoBackInAsLabels) {
  put_square_boxes(here / "data", 20);
  const Json checked = json("check --data data --out seen");
  EXPECT_EQ(data::read_image(here / checked["samples"][0].get<std::string>()).size(), Size2d(16));
  text("train --model mobilenet_tiny --epochs 2 --out run --data data");
  const std::string predict =
      "predict --json --threshold 0 --weights run/best.safetensors data/images ";
  EXPECT_THAT(run(predict + "--format yolo --out data").err, HasSubstr("would be lost"));
  for (const std::string format : {"coco", "yolo", "yolo"}) {
    const std::vector<Json> lines =
        json_lines(text(fmt::format("{0}--format {1} --out {1}", predict, format)));
    // Predictions become data once the user has taken them out of Linnet's lists.
    const fs::path copy = here / "checked";
    fs::remove_all(copy);
    fs::copy(here / format, copy, fs::copy_options::recursive);
    for (const char* folder : {".", "images", "labels"})
      fs::remove(copy / folder / data::kOutputListName);
    if (format == "coco") fs::copy(here / "data/images", copy / "images");
    const data::Dataset again = data::open_validation(copy).validation;
    EXPECT_THAT(again.classes(), ::testing::ElementsAre("square"));
    ASSERT_EQ(again.boxes(0).size(), lines[0]["boxes"].size());
    const data::BoundingBox box = again.boxes(0).at(0);
    EXPECT_THAT((std::vector{box.left, box.top, box.right, box.bottom}),
                ::testing::Pointwise(::testing::DoubleNear(1e-4),
                                     lines[0]["boxes"][0]["box"].get<std::vector<double>>()));
  }
  put_squares(here / "data", 20);
  EXPECT_THAT(run("train --data data").err, HasSubstr("--task"));
}

}  // namespace
}  // namespace linnet::fixtures
