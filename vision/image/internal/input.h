#pragma once

#include <linnet/preprocessing.h>

#include <string_view>
#include <vector>

// The last step of loading: from an image of the final size to a model's input.
namespace linnet::data {

void check_preprocessing(std::string_view op, const Preprocessing& preprocessing);

/// Returns the number of channels of the input that is made from this image. Grey is repeated to
/// make colour; any other mismatch is an Error.
int input_channels(const Image& image, const Preprocessing& preprocessing);

/// Normalises pixels as `input = value * scale + shift`, for values in [0, 1].
class Normalisation {
 public:
  Normalisation(std::string_view op, const Preprocessing& preprocessing, int channel_count);

  /// Writes the image as [height, width, channels] floats. `input_channels` must have accepted it.
  void write(const Image& image, float* out) const;

  int channels;
  LevelRange range;
  std::vector<float> scale;
  std::vector<float> shift;

 private:
  /// The normalisation of raw levels, as `input = level * gain + offset`. Both vectors repeat for a
  /// run of pixels, so that one flat loop applies them.
  struct Run {
    std::vector<float> gain;
    std::vector<float> offset;
  };

  Run for_8_bits_;
  Run for_16_bits_;
};

/// Returns float32 [1, C, H, W] with the channels last, for an image that has its final size.
Tensor normalised_input(std::string_view op, const Image& image,
                        const Preprocessing& preprocessing);

}  // namespace linnet::data
