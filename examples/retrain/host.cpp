// Teaches the inspector a new kind of defect while another thread goes on inspecting.
#include <chrono>
#include <cstdio>
#include <future>
#include <random>

#include "inspector.h"

enum Surface { kClean, kScratched, kCracked };

// Stands in for a camera, whose one buffer is overwritten by each frame.
class Camera {
 public:
  explicit Camera(unsigned seed) : random_(seed) {}

  CameraFrame capture(Surface surface) {
    const int line = 2 + static_cast<int>(random_() % (kSide - 4));
    for (int y = 0; y < kSide; ++y) {
      for (int x = 0; x < kSide; ++x) {
        const bool marked =
            (surface == kScratched && y == line) || (surface == kCracked && x == line);
        buffer_[y][x] = (marked ? 220 : 60) + random_() % 20;
      }
    }
    return {&buffer_[0][0], kSide, kSide, sizeof buffer_[0]};
  }

 private:
  static constexpr int kSide = 16;
  std::uint8_t buffer_[kSide][kSide + 8] = {};
  std::mt19937 random_;
};

int main() {
  Inspector inspector({"clean", "scratched", "cracked"});
  Camera camera(1);
  const auto teach = [&](Surface surface) {
    for (int i = 0; i < 30; ++i) inspector.add_example(camera.capture(surface), surface);
  };
  teach(kClean);
  teach(kScratched);
  std::printf("accuracy %.2f\n", inspector.retrain());
  std::printf("a crack is %s\n", inspector.predict(camera.capture(kCracked)).c_str());

  teach(kCracked);
  std::future<double> retraining =
      std::async(std::launch::async, [&] { return inspector.retrain(); });
  int frames = 0;
  int mistakes = 0;
  do {
    const bool scratched = ++frames % 2 == 0;
    const std::string found = inspector.predict(camera.capture(scratched ? kScratched : kClean));
    mistakes += found != (scratched ? "scratched" : "clean");
  } while (retraining.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready);

  std::printf("%d mistakes in %d frames while retraining\n", mistakes, frames);
  std::printf("accuracy %.2f\n", retraining.get());
  std::printf("a crack is now %s\n", inspector.predict(camera.capture(kCracked)).c_str());
}
