// Distils DINOv2 into a MobileNet, which learns from the labels and from the teacher's view of each
// mixed-up batch. Run it again to resume.
// Usage: distil CLASS_FOLDERS OUT_FOLDER [TEACHER STUDENT IMAGE_SIZE EPOCHS]
#include <linnet/linnet.h>

#include <iostream>

using namespace linnet;

constexpr double kTemperature = 2;
constexpr double kTeacherShare = 0.7;

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 7) {
    throw Error("usage: distil CLASS_FOLDERS OUT_FOLDER [TEACHER STUDENT IMAGE_SIZE EPOCHS]");
  }
  const bool has_all = argc == 7;
  const std::filesystem::path out = argv[2];

  // The teacher needs only a classifier on its frozen features.
  Trainer teaching(argv[1], {.weights = has_all ? argv[3] : "facebook/dinov2-small",
                             .freeze_backbone = true,
                             .preprocessing = {.size = has_all ? std::stoi(argv[5]) : 154},
                             .out = out / "teacher",
                             .resume = true});
  std::cout << "teacher's accuracy " << teaching.run().evaluation.accuracy() << std::endl;
  const Predictor teacher = teaching.predictor().captured();

  const auto step = [&](TrainStep& each) {
    const Tensor wanted = softmax(teacher.network()(each.batch.images) / kTemperature, 1);
    const Tensor logits = each.forward()[0];
    const Tensor imitation =
        kTemperature * kTemperature * cross_entropy(logits / kTemperature, wanted);
    each.backward(kTeacherShare * imitation + (1 - kTeacherShare) * each.loss(logits));
    each.update();
  };
  const auto report = [](const EpochReport& epoch) {
    std::cout << "epoch " << epoch.epoch << "  accuracy " << epoch.accuracy << std::endl;
  };
  // Both networks read one batch, so the student takes the teacher's preprocessing. The same seed
  // holds the same images out.
  Trainer learning(argv[1], {.weights = has_all ? argv[4] : "timm/mobilenetv2_100.ra_in1k",
                             .preprocessing = teacher.info().preprocessing,
                             .epochs = has_all ? std::stoi(argv[6]) : 10,
                             .out = out / "student",
                             .resume = true,
                             .on_epoch = report,
                             .mixup = 0.4,
                             .ema = 0.9,
                             .step = step});
  learning.run();

  const auto shipped = InferenceModel::load(out / "student/best.safetensors");
  const data::Dataset& unseen = learning.data().validation;
  std::cout << unseen.name(0) << " is " << shipped.predict(unseen.image(0)).label << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
