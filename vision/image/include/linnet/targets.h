#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace linnet::data {

/// What a dataset knows of each image, and so what a batch's `labels` are.
enum class TargetKind {
  Label,   ///< One class: int64 [N].
  Tags,    ///< Any of the classes: float32 [N, classes] of 0 and 1.
  Values,  ///< A number for each of the names in `classes`: float32 [N, classes].
  Mask,    ///< A class for each pixel: int64 [N, H, W].
  /// Objects: float32 [N, K, 6], each the left, top, right and bottom in the input's pixels, the
  /// class, and 1 for an object or -1 for one to ignore. Rows of zeros fill up K, which is the same
  /// in all batches.
  Boxes,
  Custom,  ///< Whatever fields a program's own samples have. `labels` is the first target.
};

/// Finding either of the last two is neither right nor wrong.
enum class BoxKind {
  Object,
  Crowd,      ///< COCO's: a region of many objects.
  Difficult,  ///< Pascal VOC's: one that is hard to see.
};

/// In pixels of the upright image, from the outer corner of its first pixel.
struct BoundingBox {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
  std::int64_t label = 0;
  double score = 1;  ///< Of a prediction.
  BoxKind kind = BoxKind::Object;

  bool operator==(const BoundingBox&) const = default;
};

/// In a mask, a pixel that counts for neither the loss nor the score.
inline constexpr int kIgnoredPixel = 255;

/// What the number in a mask's file is.
enum class MaskCoding {
  Levels,    ///< A grey level, or `kMaskColour` + 0xRRGGBB.
  Palette,   ///< An index into the file's palette, or a grey level if it has none.
  TwoTones,  ///< 0 for a dark pixel and 255 for a light one, however blurred.
  Nearest,   ///< The level of the nearest class. A pixel that is near none is ignored.
  Listed,    ///< A palette index or a grey level. A number that is no class's is ignored.
};
inline constexpr std::int64_t kMaskColour = 1 << 24;

/// What to make of a TIFF file with several pages.
enum class Pages {
  Refuse,
  First,     ///< Only the first page counts.
  Images,    ///< Each page is an image. The pages of one file stay on one side of a split.
  Channels,  ///< Grey pages are the channels of one image, and no band is alpha.
};

/// What to make of an image that has no label file, among images with boxes or polygons.
enum class Unlabelled {
  Auto,  ///< It shows no object. If over a third of the images are so, that is an Error.
  Background,
  Skip,
};

/// How to read a data set's files. What is left empty follows the data.
struct TargetFormat {
  std::optional<TargetKind> kind = {};

  std::string image_column = {};
  std::vector<std::string> columns = {};  ///< Those of the targets.
  /// Rows that agree in this column stay on one side of a split. "none" keeps no rows together.
  std::string group_column = {};

  std::optional<std::int64_t> ignore_index = {};  ///< In the masks' files; -1 for none.
  std::vector<std::int64_t> mask_values = {};     ///< The number there of each class.
  MaskCoding mask_coding = MaskCoding::Levels;    ///< Of `mask_values`, if they are given.

  std::string layout = {};        ///< The reader to use: one of `layout_names()`.
  std::string image_folder = {};  ///< Where the images that a table names are.
  std::string split_column = {};  ///< The column that says train, val or test, or "none".
  std::string encoding = {};      ///< The label files' encoding, by iconv's name. Default: UTF-8.
  int class_depth = 0;            ///< How many levels of folders name a class. By default, one.
  Pages pages = Pages::Refuse;
  Unlabelled unlabelled = Unlabelled::Auto;

  bool operator==(const TargetFormat&) const = default;
};

/// `given`, with each field that is left at its default taken from `stored`.
TargetFormat merge(TargetFormat given, const TargetFormat& stored);

}  // namespace linnet::data
