#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace linnet::data {

/// The kind of target that a dataset has, which decides the shape of `Batch::labels`.
enum class TargetKind {
  Label,  ///< Classification: one class for each image, as int64 [N].
  /// Multi-label classification: any number of classes for each image, as float32 [N, classes] of 0
  /// and 1.
  Tags,
  Values,  ///< Regression: a number for each name in `classes`, as float32 [N, classes].
  Mask,    ///< Segmentation: a class for each pixel, as int64 [N, H, W].
  /// Detection: bounding boxes, as float32 [N, K, 6]. A row is the left, top, right and bottom in
  /// the input's pixels, the class, and 1 for an object or -1 for a box to ignore. Rows of zeros
  /// pad each image to K boxes, and K is the same in all batches.
  Boxes,
  Custom,  ///< Any fields that your own samples have. `Batch::labels` is the first target.
};

/// What a ground-truth box marks. Scoring ignores a detection that matches a `Crowd` or `Difficult`
/// box, and does not count such a box as missed.
enum class BoxKind {
  Object,     ///< An ordinary object, which a detector should find.
  Crowd,      ///< A region of many objects, like COCO's `iscrowd`.
  Difficult,  ///< An object that is hard to see, like Pascal VOC's `difficult`.
};

/// An axis-aligned box around an object. Coordinates are in pixels of the upright image, from its
/// top-left corner.
struct BoundingBox {
  double left = 0;         ///< The x of the left edge.
  double top = 0;          ///< The y of the top edge.
  double right = 0;        ///< The x of the right edge, so that the width is `right - left`.
  double bottom = 0;       ///< The y of the bottom edge, so that the height is `bottom - top`.
  std::int64_t label = 0;  ///< The index of the object's class.
  double score = 1;        ///< The confidence of a predicted box, from 0 to 1. Ground truth has 1.
  BoxKind kind = BoxKind::Object;  ///< Whether the box is an object or one to ignore.

  bool operator==(const BoundingBox&) const = default;
};

/// The value in a mask of a pixel that counts for neither the loss nor the metrics.
inline constexpr int kIgnoredPixel = 255;

/// How the pixels of a mask's file are matched with `TargetFormat::mask_values`.
enum class MaskCoding {
  Levels,    ///< A pixel is a grey level, or a colour written as `kMaskColour + 0xRRGGBB`.
  Palette,   ///< A pixel is an index into the file's palette, or a grey level if it has none.
  TwoTones,  ///< A dark pixel counts as 0 and a light one as 255, which suits blurred binary masks.
  Nearest,  ///< A pixel takes the class with the nearest grey level, or is ignored if none is near.
  Listed,   ///< A pixel is a palette index or a grey level, and is ignored if no class has it.
};
/// The offset that marks an entry of `TargetFormat::mask_values` as the colour 0xRRGGBB, and not a
/// grey level.
inline constexpr std::int64_t kMaskColour = 1 << 24;

/// How to read a TIFF file that has several pages.
enum class Pages {
  Refuse,  ///< A file with several pages is an Error.
  First,   ///< Only the first page is read.
  Images,  ///< Each page is an image. The pages of one file stay in the same split.
  /// The pages, which must be grey, are the channels of one image. No band is taken for alpha.
  Channels,
};

/// How to treat an image without a label file, in a dataset of boxes or polygons.
enum class Unlabelled {
  /// The image is background, with a warning. If over a third of the images have no label file,
  /// that is an Error.
  Auto,
  Background,  ///< The image shows no object, and is used as background.
  Skip,        ///< The image is left out.
};

/// How to read a dataset's files and targets. Each field that is left at its default is inferred
/// from the data.
struct TargetFormat {
  std::optional<TargetKind> kind = {};  ///< The kind of target to read.

  std::string image_column = {};          ///< The table's column that names the images.
  std::vector<std::string> columns = {};  ///< The table's columns that hold the targets.
  /// The table's column of groups, such as patients. Rows with the same value stay in the same
  /// split. "none" turns grouping off.
  std::string group_column = {};

  /// The value in the masks' files that marks pixels to ignore, or -1 for none.
  std::optional<std::int64_t> ignore_index = {};
  /// For each class, the value that stands for it in the masks' files.
  std::vector<std::int64_t> mask_values = {};
  /// How pixels are matched with `mask_values`, if those are given.
  MaskCoding mask_coding = MaskCoding::Levels;

  std::string layout = {};        ///< The dataset's layout: one of `layout_names()`.
  std::string image_folder = {};  ///< The folder that holds the images which a table names.
  /// The table's column that says train, val or test. "none" ignores any such column.
  std::string split_column = {};
  /// The encoding of tables and label files, as iconv names it. The default is UTF-8.
  std::string encoding = {};
  /// How many levels of nested folders make up the name of a class. The default is one.
  int class_depth = 0;
  Pages pages = Pages::Refuse;  ///< How to read a TIFF file with several pages.
  /// How to treat an image without a label file, among boxes or polygons.
  Unlabelled unlabelled = Unlabelled::Auto;

  bool operator==(const TargetFormat&) const = default;
};

/// Returns `given`, with each field that is left at its default taken from `stored`.
TargetFormat merge(TargetFormat given, const TargetFormat& stored);

}  // namespace linnet::data
