#pragma once

#include <linnet/preprocessing.h>

#include <string_view>
#include <vector>

// The last step of loading: from an image of the final size to a model's input.
namespace linnet::data {

void check_preprocessing(std::string_view op, const Preprocessing& preprocessing);

/// Gives the channels of the input made from this image. Grey is repeated to make colour; any other
/// difference is an Error.
int input_channels(const Image& image, const Preprocessing& preprocessing);

/// input = value * scale + shift, for values in [0, 1].
class Normalisation {
 public:
  Normalisation(std::string_view op, const Preprocessing& preprocessing, int channel_count);

  /// Writes [height, width, channels] floats. The image has passed `input_channels`.
  void write(const Image& image, float* out) const;

  int channels;
  LevelRange range;
  std::vector<float> scale;
  std::vector<float> shift;

 private:
  /// input = level * gain + offset. Both repeat for a run of pixels, so one flat loop applies them.
  struct Run {
    std::vector<float> gain;
    std::vector<float> offset;
  };

  Run for_8_bits_;
  Run for_16_bits_;
};

/// Gives float32 [1, C, H, W] with the channels last, for an image that has its final size.
Tensor normalised_input(std::string_view op, const Image& image,
                        const Preprocessing& preprocessing);

}  // namespace linnet::data
