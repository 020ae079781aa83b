// Trains a detector on a YOLO, COCO or Pascal VOC folder, and counts what is in a new image.
#include <linnet/linnet.h>

#include <iostream>
#include <map>

using namespace linnet;

int main(int argc, char** argv) try {
  if (argc != 5) throw Error("usage: count_objects DATA WEIGHTS IMAGE DRAWN.jpg");
  const auto report = [](const EpochReport& epoch) {
    std::cout << "epoch " << epoch.epoch << "  mAP " << epoch.metrics[0].text() << std::endl;
  };
  Trainer trainer(argv[1], {.weights = argv[2], .on_epoch = report, .task = find_task("detect")});
  trainer.run();

  const Predictor detector = trainer.predictor();
  const data::Image image = data::read_image(argv[3]);
  const std::vector<data::BoundingBox> boxes = detector.predict(image).boxes;
  data::write_image(argv[4], data::draw_boxes(image, boxes, detector.info().classes));

  std::map<std::string, int> counts;
  for (const data::BoundingBox& box : boxes) ++counts[detector.label(box.label)];
  for (const auto& [name, count] : counts) std::cout << name << ": " << count << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
