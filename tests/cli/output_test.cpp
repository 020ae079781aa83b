// The files that predict, embed, quantize and export write, and the flags that they refuse.
#include "tests/cli/command.h"
#include "tests/vision/data/file_formats.h"
#include "tests/vision/train/task_fixtures.h"

namespace linnet::fixtures {
namespace {

using ::testing::ElementsAre;

class CliOutput : public Cli {
 protected:
  /// Saves an untrained model under its task's name.
  void put_model(const std::string& task, data::TargetFormat targets = {}) const {
    targets.kind = find_task(task)->target_kind();
    manual_seed(0);
    const ModelInfo info = {.architecture = "mobilenet_tiny",
                            .classes = {"a", "b"},
                            .preprocessing = {.size = 16,
                                              .channels = 1,
                                              .resize = data::Resize::Pad,
                                              .mean = {0.4},
                                              .deviation = {0.25}},
                            .task = task,
                            .targets = targets};
    const std::shared_ptr network = find_task(task)->network(info);
    for (int i = 0; i < 3; ++i) (*network)(randn({2, 1, 16, 16}));  // For its running statistics.
    // A new detector's biases are so low that it would give no box.
    const NoGrad no_grad;
    for (Tensor& parameter : network->parameters()) parameter.copy_(clamp(parameter, -1, {}));
    Predictor(network, info).save(here / task);
  }

  void expect_refusal(const std::string& words, const std::string& cause) const {
    const Outcome outcome = run(words);
    EXPECT_EQ(outcome.status, 1) << words;
    EXPECT_THAT(outcome.err, HasSubstr(cause)) << words;
    EXPECT_EQ(outcome.out, "") << words;
  }

  Json json_file(const std::string& name) const { return Json::parse(contents(here / name)); }
};

TEST_F(CliOutput, PredictKeepsTheUsersMasksAndStopsBeforeItWritesAny) {
  put_model("segment");
  for (const char* name : {"new/a.png", "new/b.png"}) put_png(here / name, square_image(1));
  put_file(here / "masks/b.mask.png", "mine");
  const std::string predict = "predict --weights segment --out masks new";
  expect_refusal(predict, "--overwrite");
  EXPECT_EQ(contents(here / "masks/b.mask.png"), "mine");
  EXPECT_FALSE(fs::exists(here / "masks/a.mask.png"));
  text(predict + " --overwrite");
  EXPECT_EQ(data::read_image(here / "masks/b.mask.png").size(), Size2d(16));
  expect_refusal(predict + " masks/b.mask.png --overwrite", "is an input");
}

TEST_F(CliOutput, EvalWritesAReportWithItsMistakesAndKeepsTheUsers) {
  put_model("classify");
  // Both classes have the same kind of image, so the model gets some wrong.
  for (int i = 0; i < 8; ++i)
    put_png(here / fmt::format("data/{}/{}.png", "ab"[i % 2], i), square_image(i));
  const std::string eval = "eval --weights classify --data data --mistakes --out review";
  put_file(here / "review/report.html", "mine");
  expect_refusal(eval, "--overwrite");
  EXPECT_EQ(contents(here / "review/report.html"), "mine");
  const Json scored = json(eval + " --overwrite");
  const std::string page = contents(here / scored.at("report").get<std::string>());
  ASSERT_FALSE(scored["mistakes"].empty());
  for (const Json& mistake : scored["mistakes"])
    EXPECT_THAT(page, HasSubstr("title=\"" + mistake["path"].get<std::string>() + "\"><img"));
  text(eval);
}

TEST_F(CliOutput, CsvHasFramesInNaturalOrderAndKeepsNamesAsText) {
  put_model("classify");
  for (const char* name : {"=f/10.png", "=f/9.png"}) put_png(here / name, square_image(1));
  put_file(here / "names", "=1+1\n@a,\"b\"\n");
  const std::string predict = "predict --weights classify --labels names --top 2 ";
  const Json top = json(predict + "=f/9.png")["top"];
  std::string cells;
  for (const Json& each : top) {
    cells += fmt::format(",{},{:.9g}", each["index"] == 0 ? "'=1+1" : R"("'@a,""b""")",
                         each["probability"].get<double>());
  }
  EXPECT_EQ(
      text(predict + "--format csv =f"),
      fmt::format("path,label,probability,label_2,probability_2\n'=f/9.png{0}\n'=f/10.png{0}\n",
                  cells));
  EXPECT_EQ(run(predict + "--format csv --json =f").status, 2);
  EXPECT_EQ(csv_line({-1.5, "-1.5", " =x", "\t=x", ""}), "-1.5,'-1.5,' =x,\\x09=x,\n");
}

TEST_F(CliOutput, CsvHasARowForEachImageOrBox) {
  put_png(here / "a.png", square_image(1));
  for (const auto& [task, header] : {std::pair<std::string, std::string>{"regress", "path,a,b"},
                                     {"multilabel", "path,labels,a,b"},
                                     {"segment", "path,a,b,mask,overlay"},
                                     {"detect", "path,label,score,left,top,right,bottom"}}) {
    put_model(task);
    const std::string predict =
        "predict a.png --weights " + task + (task == "detect" ? " --threshold 0" : "");
    const std::string csv = text(predict + " --format csv");
    const std::int64_t rows = task == "detect" ? std::ssize(json(predict)["boxes"]) : 1;
    ASSERT_GT(rows, 0);
    EXPECT_THAT(csv, ::testing::StartsWith(header + "\na.png,"));
    EXPECT_EQ(std::ranges::count(csv, '\n'), rows + 1) << csv;
    EXPECT_EQ(std::ranges::count(csv, ','), (rows + 1) * std::ranges::count(header, ',')) << csv;
  }
}

TEST_F(CliOutput, AClassifierDrawsHeatMapsInInt8Too) {
  put_model("classify");
  put_png(here / "new/a.png", square_image(1, 70));
  text("quantize --weights classify --data new --out int8");
  for (const std::string model : {"classify", "int8"}) {
    const Json line = json(fmt::format("predict --weights {0} --out maps-{0} new", model));
    EXPECT_EQ(data::read_image(here / line.at("heatmap").get<std::string>()).size(), Size2d(70));
  }
}

TEST_F(CliOutput, PredictedMasksHaveTheUsersColours) {
  put_model("segment", {.mask_values = {data::kMaskColour + 0xff, data::kMaskColour + 0xff00}});
  put_png(here / "a.png", square_image(1));
  text("predict --weights segment a.png");
  const data::Image mask = data::read_image(here / "predictions/a.mask.png");
  ASSERT_EQ(mask.channels(), 3);
  EXPECT_EQ(std::ranges::count(mask.values(), 255), 16 * 16);
}

TEST_F(CliOutput, AFullDiskLeavesNoFile) {
  put_model("segment");
  put_png(here / "a.png", square_image(1, 256));
  // LLVM's OpenMP needs a file of 1 kB to start. The overlay of this noise takes far more.
  const Command predict = linnet("predict --weights segment a.png");
  const Outcome outcome = Process(predict, here.path(), /*file_size_limit=*/4096).finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("a.overlay.jpg"));
  for (const fs::path& file : fs::directory_iterator(here / "predictions")) {
    EXPECT_THAT(file.filename().string(), ::testing::Not(HasSubstr("overlay")));
  }
}

TEST_F(CliOutput, YoloLabelsPairWithTheirImagesAndCorrectedOnesAreKept) {
  put_model("detect");
  const std::vector<std::string> images = {"monday/images/1.png", "tuesday/images/1-2.png",
                                           "tuesday/images/1.jpg", "tuesday/images/1.png"};
  for (int i = 0; i < 4; ++i) put_png(here / images[i], square_image(i));
  const std::string predict = "predict --weights detect --threshold 0 --format yolo ";
  text(predict + "--out out monday tuesday");
  const std::vector<std::string> copies = {"monday/1.png", "tuesday/1-2.png", "tuesday/1.jpg",
                                           "tuesday/1-3.png"};
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(contents(here / "out/images" / copies[i]), contents(here / images[i]));
    EXPECT_TRUE(fs::exists((here / "out/labels" / copies[i]).replace_extension(".txt")));
  }
  EXPECT_THAT(contents(here / "out/data.yaml"), HasSubstr("\ntrain: images\nval: images\n"));

  put_file(here / "out/labels/monday/1.txt", "corrected");
  expect_refusal(predict + "--out out monday tuesday", "has been changed");
  EXPECT_EQ(contents(here / "out/labels/monday/1.txt"), "corrected");

  // Images that already lie in the output's images/ stay where they are, and stay the user's.
  text(predict + "--out monday monday");
  EXPECT_TRUE(fs::exists(here / "monday/labels/1.txt"));
  EXPECT_THAT(data::find_images(here / "monday"), ElementsAre(here / images[0]));
  expect_refusal(predict + "--out tuesday tuesday", "would share the label file");
}

TEST_F(CliOutput, CocoNamesAreDistinctAndResultsTakeTheUsersIds) {
  put_model("detect");
  for (const char* name : {"monday/1.png", "tuesday/1.png", "tuesday/2.png"})
    put_png(here / name, square_image(1));
  const std::string predict = "predict --weights detect --threshold 0 --format coco --out out ";
  const auto column = [&](const char* list, const char* field) {
    const Json file = json_file("out/predictions.json");
    Json values = Json::array();
    for (const Json& entry : file.at(list)) values.push_back(entry.at(field));
    return values;
  };
  text(predict + "monday tuesday/1.png ./monday/1.png");
  EXPECT_EQ(column("images", "file_name"), Json::array({"monday/1.png", "tuesday/1.png"}));

  put_file(here / "truth.json", R"({
    "images": [{"id": 70, "file_name": "tuesday\\1.png"}, {"id": 30, "file_name": "monday/1.png"},
               {"id": "x", "file_name": "/elsewhere/2.png"}],
    "annotations": [{"id": 1, "image_id": 70, "category_id": 1, "segmentation": [[0, 0, 1, 1]]}],
    "categories": [{"id": 1, "name": "b"}, {"id": 2, "name": "b"}]})");
  text(predict + "--annotations truth.json monday tuesday");
  EXPECT_EQ(column("images", "id"), Json::array({30, 70, "x"}));
  EXPECT_EQ(column("categories", "id"), Json::array({3, 1}));
  const Json results = json_file("out/results.json");
  EXPECT_EQ(results, json_file("out/predictions.json").at("annotations"));
  EXPECT_EQ(results.at(0).at("image_id"), 30);
  EXPECT_THAT(results.at(0).at("category_id").get<int>(), ::testing::AnyOf(1, 3));

  put_png(here / "3.png", square_image(1));
  expect_refusal(predict + "--annotations truth.json 3.png", "does not list 3.png");
  put_png(here / "1.png", square_image(1));
  expect_refusal(predict + "--annotations truth.json 1.png", "several images");
}

TEST_F(CliOutput, EmbedQuantizeAndExportKeepTheUsersFiles) {
  put_model("classify");
  put_shades(here / "data", {"a", "b"}, 3);
  std::vector<std::pair<std::string, std::string>> commands = {
      {"embed data", "x.npy"}, {"quantize --data data --images 2", "x.safetensors"}};
  if (LINNET_HAS_ONNX) commands.emplace_back("export", "x.onnx");
  for (const auto& [command, file] : commands) {
    const std::string words = fmt::format("{} --weights classify --out {}", command, file);
    put_file(here / file, "mine");
    expect_refusal(words, "--overwrite");
    EXPECT_EQ(contents(here / file), "mine");
    text(words + " --overwrite");
    EXPECT_TRUE(data::own_outputs(here.path()).contains(file));

    fs::copy_file(here / "classify", here / file, fs::copy_options::overwrite_existing);
    expect_refusal(fmt::format("{0} --weights {1} --out ./{1} --overwrite", command, file),
                   "is an input");
  }
  expect_refusal("embed --weights classify --out x.png data", "must end in .npy");
  expect_refusal("export --weights classify --out x.tflite", "must end in .onnx");
  const std::string quantize = "quantize --weights classify --data data --overwrite --out ";
  expect_refusal(quantize + "y.onnx", "writes safetensors");
  put_png(here / "data/a/x.png", shade(0, 9));
  expect_refusal(quantize + "data/a/x.png", "would be lost");
}

TEST_F(CliOutput, FlagsThatWouldDoNothingAreRefused) {
  put_model("classify");
  put_model("regress");
  put_png(here / "a.png", square_image(1));
  expect_refusal("predict --weights regress a.png --out answers", "--out is for");
  expect_refusal("predict --weights classify a.png --tiles", "--tiles");
  expect_refusal("predict --weights classify a.png --annotations a.json", "--format coco");
  expect_refusal("predict --weights regress a.png --top 1", "--top is for");
  expect_refusal("eval --weights classify --data . --no-tiles", "--no-tiles");
}

TEST_F(CliOutput, AnImageOfAnotherScaleIsAnErrorAndTheOthersArePredicted) {
  put_model("classify");
  put_file(here / "new/a.pgm", std::string("P5 2 1 65535 \x0f\x01\x01\x01"));
  put_png(here / "new/b.png", square_image(1));
  const Outcome outcome = run("predict --weights classify new");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("a.pgm.*nearly blank"));
  EXPECT_THAT(outcome.out, ::testing::StartsWith("new/b.png"));
  const Outcome embedded = run("embed --weights classify --out features.npy new");
  EXPECT_THAT(embedded.err, ::testing::ContainsRegex("a.pgm.*nearly blank"));
  EXPECT_EQ(embedded.out, "new/b.png\n");
}

TEST_F(CliOutput, EachPageOfAStackIsPredictedAndEmbedded) {
  const data::File stack =
      data::tiff_file({data::tiff_page(square_image(1)), data::tiff_page(square_image(2))});
  put_file(here / "stack.tif", std::string(stack.begin(), stack.end()));
  put_model("segment", {.pages = data::Pages::Images});
  EXPECT_EQ(run("predict --weights segment --out found stack.tif").status, 0);
  EXPECT_TRUE(fs::exists(here / "found/stack#1.mask.png"));
  EXPECT_TRUE(fs::exists(here / "found/stack#2.mask.png"));

  put_model("classify");
  expect_refusal("predict --weights classify stack.tif", "--pages");
  EXPECT_THAT(run("predict --weights classify --pages images stack.tif").out,
              ::testing::ContainsRegex("stack.tif#1.*stack.tif#2"));
  EXPECT_EQ(run("embed --weights classify --pages images --out features.npy stack.tif").out,
            "stack.tif#1\nstack.tif#2\n");
}

TEST_F(CliOutput, ALargeImageGetsOneWarningUnlessTilesAreChosen) {
  put_model("detect");
  for (const char* name : {"data/images/a.png", "data/images/b.png"})
    put_png(here / name, square_image(1, 40));
  for (const char* name : {"data/labels/a.txt", "data/labels/b.txt"})
    put_file(here / name, "0 0.5 0.5 0.5 0.5");
  put_file(here / "data/classes.txt", "a\nb");
  EXPECT_EQ(json_lines(text("predict --weights detect --json data")).at(1).at("warnings").size(),
            1);
  EXPECT_EQ(run("predict --weights detect --tiles data").err, "");
  EXPECT_THAT(run("eval --weights detect --data data").err, HasSubstr("give --tiles"));
  EXPECT_THAT(text("eval --weights detect --data data --json --tiles"), Not(HasSubstr("--tiles")));
}

TEST_F(CliOutput, Int8WarnsOfAClassOnlyBeyondChance) {
  // Only an image brighter than all those of calibration is of the second class, so int8 loses it.
  const auto network =
      std::make_shared<nn::Sequential>(nn::Conv2d(1, 1, 1), nn::GlobalAvgPool(), nn::Linear(1, 2));
  network->load_state({{"0.weight", ones({1, 1, 1, 1})},
                       {"0.bias", zeros({1})},
                       {"2.weight", from_vector<float>({0, 50}, {2, 1})},
                       {"2.bias", from_vector<float>({0, -30})}});
  Classifier(network, {.classes = {"a", "b"}, .preprocessing = {.size = 8, .channels = 1}})
      .captured()
      .save(here / "graph");
  for (int i = 0; i < 8; ++i)
    put_png(here / fmt::format("data/{}/{}/{}.png", i < 6 ? "train" : "val", "ab"[i % 6 / 3], i),
            shade(0, i));
  const auto warnings_with = [&](int lost) {
    for (int i = 0; i < lost; ++i)
      put_png(here / fmt::format("data/val/b/{}.png", i), shade(2, 100 + i));
    const Json report = json("quantize --weights graph --data data --out int8");
    EXPECT_EQ(report.at("worst_class").at("recall_after"), 0);
    return report.at("warnings").dump();
  };
  EXPECT_THAT(warnings_with(1), Not(HasSubstr("int8 loses")));
  EXPECT_THAT(warnings_with(5), HasSubstr("'b' from 100.0% to 0.0%"));
}

}  // namespace
}  // namespace linnet::fixtures
