#include "vision/train/internal/presenting.h"

#include <algorithm>

namespace linnet {
namespace {

class PictureWriter final : public PredictionWriter {
 public:
  PictureWriter(std::filesystem::path folder, std::string kind, std::string extension,
                PictureBytes bytes)
      : folder_(std::move(folder)),
        kind_(std::move(kind)),
        extension_(std::move(extension)),
        bytes_(std::move(bytes)) {}

  std::map<std::string, std::string> reported_files(const InputImage& input) const override {
    return {{kind_, file_of(input)}};
  }

  std::vector<std::filesystem::path> files(const std::vector<InputImage>& images) const override {
    std::vector<std::filesystem::path> all(images.size());
    std::ranges::transform(images, all.begin(), [&](const auto& input) { return file_of(input); });
    return all;
  }

  void add(const InputImage& input, const data::Image& image, const Prediction& prediction,
           data::OutputFiles& output) override {
    output.write(file_of(input), bytes_(image, prediction));
  }

 private:
  std::filesystem::path file_of(const InputImage& input) const {
    return folder_ / fmt::format("{}.{}.{}", input.stem, kind_, extension_);
  }

  std::filesystem::path folder_;
  std::string kind_;
  std::string extension_;
  PictureBytes bytes_;
};

void spell_out_bytes(Json& json) {
  if (json.is_string()) json = data::to_utf8(json.get_ref<const std::string&>());
  if (!json.is_structured()) return;
  for (Json& value : json) spell_out_bytes(value);
}

}  // namespace

std::string ascii_json(Json json) {
  spell_out_bytes(json);
  return json.dump(-1, ' ', true);
}

std::vector<std::uint8_t> drawing_bytes(const data::Image& drawing) {
  constexpr std::int64_t kLongestJpegSide = 65500;
  return data::encode_jpeg(data::thumbnail(drawing, kLongestJpegSide));
}

std::unique_ptr<PredictionWriter> picture_writer(std::filesystem::path folder, std::string kind,
                                                 std::string extension, PictureBytes bytes) {
  return std::make_unique<PictureWriter>(std::move(folder), std::move(kind), std::move(extension),
                                         std::move(bytes));
}

std::vector<std::int64_t> Presenter::counts(const data::Dataset& dataset) const {
  std::vector<std::int64_t> counts(dataset.classes().size());
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    const std::vector<double>& values = dataset.values(i);
    for (std::size_t c = 0; c < values.size(); ++c)
      counts[c] += static_cast<std::int64_t>(values[c]);
  }
  return counts;
}

std::string Presenter::headline(const TaskScores& scores, std::string_view part) const {
  std::vector<std::string> parts;
  parts.reserve(scores.metrics.size());
  for (const TaskMetric& metric : scores.metrics)
    parts.push_back(metric.name + " " + metric.text());
  return fmt::format("{} on {} {} images", fmt::join(parts, ", "), scores.images.size(), part);
}

Description Presenter::describe(const Prediction& prediction, const ModelInfo& info) const {
  std::vector<std::string> members;  // A Json object would sort them by name.
  std::vector<std::string> columns;
  for (std::int64_t i = 0; i < std::ssize(prediction.values); ++i) {
    members.push_back(ascii_json(info.label(i)) + ":" + ascii_json(prediction.values[i]));
    columns.insert(columns.end(), {info.label(i), fmt::format("{:.7g}", prediction.values[i])});
  }
  return {fmt::format(R"({{"values":{{{}}}}})", fmt::join(members, ",")), columns};
}

PredictionTable Presenter::tabulate(const Prediction& prediction, const ModelInfo& info) const {
  PredictionTable table{.rows = {{prediction.values.begin(), prediction.values.end()}}};
  for (std::int64_t i = 0; i < std::ssize(prediction.values); ++i)
    table.columns.push_back(info.label(i));
  return table;
}

Description Presenter::describe_mistake(const ImageScore& image,
                                        const TaskScores& /*scores*/) const {
  return {ascii_json({{"error", image.error}}), {fmt::format("{:.4f}", image.error)}};
}

data::Image Presenter::draw(const data::Image& image, const Prediction& /*prediction*/,
                            const ModelInfo& /*info*/) const {
  return image;
}

data::Image Presenter::draw_targets(const data::Dataset& /*dataset*/,
                                    std::int64_t /*index*/) const {
  return {};
}

std::vector<std::unique_ptr<PredictionWriter>> Presenter::writers(
    const InferenceModel& model, const WriteOptions& options,
    std::vector<InputImage>& /*images*/) const {
  const ModelInfo& info = model.info();
  const Terms own = terms();
  if (!options.format.empty() && std::ranges::count(own.formats, options.format) == 0) {
    fail("--format {} is for boxes, but the model's task is {}", options.format, info.task);
  }
  if (!options.annotations.empty() && options.format != "coco")
    fail("--annotations is for --format coco");
  std::vector<std::unique_ptr<PredictionWriter>> all;
  if (options.out.empty()) return all;
  if (!own.is_drawn)
    fail("--out is for classes, masks and boxes, but the model's task is {}", info.task);
  const auto drawn = [this, &info](const data::Image& image, const Prediction& prediction) {
    return drawing_bytes(draw(image, prediction, info));
  };
  all.push_back(picture_writer(options.out, "overlay", "jpg", drawn));
  return all;
}

}  // namespace linnet
