#pragma once

#include <linnet/preprocessing.h>
#include <linnet/random.h>

#include <array>
#include <string_view>

// The last step of loading: from an image of the final size to a model's input.
namespace linnet::data {

/// The random changes that are made on the way. The default changes nothing.
struct Variation {
  bool flip = false;
  std::int64_t shift_y = 0;
  std::int64_t shift_x = 0;
  float brightness = 1;
  float contrast = 1;
  float saturation = 1;
};

/// Only with `may_cut` can a part of the image be shifted out.
Variation draw_variation(Augment augment, Size2d size, bool may_cut, Generator& generator);

void check_preprocessing(std::string_view op, const Preprocessing& preprocessing);

/// Of the input made from this image.
int input_channels(const Image& image, const Preprocessing& preprocessing);

/// input = value * scale + shift, for values in [0, 1].
struct Normalisation {
  Normalisation(std::string_view op, const Preprocessing& preprocessing, int channel_count);

  int channels;
  LevelRange range;
  std::array<float, 3> scale = {};
  std::array<float, 3> shift = {};
};

/// Writes [height, width, normalisation.channels] floats.
void write_input(const Image& image, const Variation& variation, const Normalisation& normalisation,
                 float* out);

}  // namespace linnet::data
