#pragma once

#include <linnet/image.h>
#include <linnet/preprocessing.h>
#include <linnet/sample.h>
#include <linnet/targets.h>
#include <linnet/text.h>
#include <linnet/transforms.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::data {

/// Returns the default size of a cache: 1 GiB, or an eighth of a container's memory limit if that
/// is less.
std::int64_t default_cache_bytes();

/// Labelled images of any origin.
struct Source {
  std::vector<std::string> classes = {};
  std::vector<std::int64_t> labels = {};  ///< One for each image: an index into `classes`.
  /// Called from several threads at once, and must always give the same image for an index.
  /// Throwing an Error marks that image as unreadable.
  std::function<Image(std::int64_t index)> read = {};
  std::vector<std::string> names = {};               ///< For messages; "#0", "#1", ... if empty.
  std::int64_t cache_bytes = default_cache_bytes();  ///< Budget for keeping resized images.

  /// With another kind than `Label`, leave `labels` empty. `values`, `boxes` or `names` give the
  /// count.
  TargetKind target_kind = TargetKind::Label;
  /// For each image, one for each class: its tags or numbers, or any count of its mask's pixels.
  std::vector<std::vector<double>> values = {};
  /// As `read`: 8-bit grey of the image's size, holding classes and `kIgnoredPixel`.
  std::function<Image(std::int64_t index)> read_mask = {};
  /// If any, one for each image. Those of one group stay on one side of a split.
  std::vector<std::string> groups = {};
  std::vector<std::vector<BoundingBox>> boxes = {};  ///< For each image. They set `values`.
  /// Adds further inputs and targets to a sample that has its image and the target of its kind.
  /// That target is named "label", "tags", "values", "mask" or "boxes". It is called as `read` is.
  /// With `TargetKind::Custom` and no `read`, it gives the image too.
  std::function<void(std::int64_t index, Sample& sample)> extend = {};
};

namespace detail {
class Store;
struct DatasetAccess;
}  // namespace detail

/// A cheap handle to labelled images. Copies and subsets share one source and one cache.
class Dataset {
 public:
  Dataset() = default;
  explicit Dataset(Source source);
  Dataset(std::vector<std::string> classes, std::vector<Image> images,
          std::vector<std::int64_t> labels);
  /// Makes a dataset of any samples, whose kind is `TargetKind::Custom` and which has no classes.
  /// `read` is called from several threads at once, and must always give the same sample for an
  /// index. Throwing an Error marks that sample as unreadable.
  Dataset(std::int64_t size, std::function<Sample(std::int64_t index)> read,
          std::int64_t cache_bytes = default_cache_bytes());

  std::int64_t size() const;
  const std::vector<std::string>& classes() const;
  std::vector<std::int64_t> class_counts() const;  ///< Of the images that have each.

  TargetKind target_kind() const;
  /// Tells whether any target moves with the pixels. It may read one sample to find out.
  bool has_spatial_targets() const;
  /// Reads the image and all its fields afresh, at full size.
  Sample sample(std::int64_t index) const;
  std::int64_t label(std::int64_t index) const;  ///< 0 if the targets are of another kind.
  /// One for each class, or none; see `Source`.
  const std::vector<double>& values(std::int64_t index) const;
  Image mask(std::int64_t index) const;         ///< Read afresh, at full size.
  std::string group(std::int64_t index) const;  ///< Empty if there are no groups.
  const std::vector<BoundingBox>& boxes(std::int64_t index) const;
  /// Gives a batch's `labels` for these images. That is an Error if they move with the pixels.
  Tensor targets(const std::vector<std::int64_t>& indices) const;
  /// The classes that an image has: its label, or those of its tags, mask or boxes.
  std::vector<std::int64_t> classes_in(std::int64_t index) const;

  std::string name(std::int64_t index) const;   ///< The path, for a file.
  Image image(std::int64_t index) const;        ///< Read afresh, at full size.
  Size2d image_size(std::int64_t index) const;  ///< It is read, unless it has been.

  Dataset subset(const std::vector<std::int64_t>& indices) const;
  /// The same images, numbered by the place of each one's class among these names.
  Dataset with_classes(std::vector<std::string> classes) const;

  /// What a loader does to each image.
  const Preprocessing& preprocessing() const { return preprocessing_; }
  Dataset with(Preprocessing preprocessing) const;

 private:
  friend struct detail::DatasetAccess;

  struct Classes {
    std::vector<std::string> names;
    std::vector<std::int64_t> labels;  // For each class of the source.
  };

  std::shared_ptr<detail::Store> store_;
  std::shared_ptr<const Classes> classes_;
  std::shared_ptr<const std::vector<std::int64_t>> indices_;
  Preprocessing preprocessing_;
};

/// A file that was left out, and why.
struct Skipped {
  std::string name = {};
  std::string cause = {};
};

/// A reason to doubt a score, or to look at the data again. docs/checks.md lists the kinds.
struct Finding {
  std::string kind = {};
  std::string message = {};
  std::vector<std::string> paths = {};  ///< The images or folders that it is about, if any.
};

enum class Part { Train, Validation, Test };

struct OpenOptions {
  Preprocessing preprocessing = {};     ///< Fields left at their default follow the data.
  std::optional<Augment> augment = {};  ///< What training will use, so that the cache suits it.
  /// The share of each class to hold out, if the data brings no validation set. By default a fifth,
  /// but at most 3,000 images where a test set gives the final score.
  std::optional<double> validation_fraction = {};
  std::uint64_t seed = 0;                 ///< Of that split.
  std::string split = {};                 ///< An earlier `Splits::split`, to replay instead.
  std::vector<std::string> classes = {};  ///< A model's, in its order; by default, those found.
  std::int64_t cache_bytes = default_cache_bytes();
  /// Called on the calling thread while the images are checked. It may throw to give up.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress = {};
  /// The `ModelInfo::split` of the weights that training starts from. Their images keep their
  /// sides.
  std::string earlier_split = {};
  Part part = Part::Validation;      ///< What `open_validation` opens.
  bool folders_are_classes = false;  ///< Even where they look like the parts of a split.
  TargetFormat targets = {};
  /// Whether `open` orders classes that are all numbers by value, so that "2" precedes "10".
  bool numbers_in_order = false;
  Transform transform = {};  ///< The training loader's, so that the cache suits any crop in it.
  /// Where `preprocessing` is partly that of pretrained weights, the part that the caller chose.
  /// The data may overrule the channels and the normalisation of the rest.
  std::optional<Preprocessing> binding = {};
  /// Names for the classes of files, in the order of a new model's outputs. They name classes that
  /// the data only numbers, and order those that it names.
  std::vector<std::string> labels = {};
  /// Whether `open` takes the data's own validation set for more training images.
  bool trains_on_validation = false;
};

/// All the sets have the same classes and the same, complete preprocessing.
struct Splits {
  Dataset train = {};
  Dataset validation = {};
  Augment augment = Augment::None;  ///< The one asked for, or else the one that suits the data.
  std::vector<Skipped> skipped = {};
  /// ASCII text that records which images are for training and which for validation.
  std::string split = {};
  std::vector<Finding> findings = {};
  bool has_validation_set = false;  ///< Whether the data brings one, so that Linnet made no split.
  bool has_test_set = false;        ///< Whether the data brings a test set beside a validation set.
  TargetFormat targets = {};        ///< With all that the data decided.
  Size2d median_image = {};         ///< Of the images' heights, and of their widths.
  Size2d largest_image = {};

  Dataset test = {};  ///< The data's own test set, if any. Nothing may be chosen by its scores.
  /// The part whose scores to report: the test set where the data brings no validation set. For
  /// `open_validation`, the part that it opened.
  Part scored_part = Part::Validation;
  double validation_fraction = 0;  ///< The one asked for, or else the default for this data.
  /// The files under a folder that hold no used image or label, apart from clutter such as a
  /// README.
  std::vector<std::string> unused_files = {};
  /// Sentences on how the data was read that are no cause for doubt, such as that folders were
  /// merged.
  std::vector<std::string> notes = {};
};

/// The names of the layouts that `open` reads, such as "classes", "table", "yolo" and "coco".
std::vector<std::string> layout_names();

/// Opens a folder, table or label file in any of the layouts of docs/layouts.md. Each image is
/// decoded, to check and cache it, and copies of held-out images are left out of training. Data
/// that fits no layout, or several, is an Error.
Splits open(const std::filesystem::path& folder, const OpenOptions& options = {});

/// What `open` would take the targets for, without decoding an image. Doubt is an Error.
TargetKind find_target_kind(const std::filesystem::path& path, const OpenOptions& options = {});

/// Returns the median height and width of a few evenly spaced images, of those that `open` would
/// find or of a dataset's.
Size2d typical_image_size(const std::filesystem::path& path, const OpenOptions& options = {});
Size2d typical_image_size(const Dataset& dataset);

/// Opens only the images to score a model on, as `validation`: the folder's own validation set, or
/// else its test set; else the files that `options.split` held out; else everything. Images that
/// `options.split` was trained on are left out. One class is enough.
Splits open_validation(const std::filesystem::path& folder, const OpenOptions& options = {});

/// What `open` does, for a dataset of one's own: checks it, holds out a share of each class and
/// completes the preprocessing. The same seed gives the same split.
Splits split(const Dataset& dataset, const OpenOptions& options = {});

/// The same for sets that are already apart. Unreadable images stay in them, for loaders to skip.
Splits check(const Dataset& train, const Dataset& validation, const OpenOptions& options = {});

/// Fills the fields left at their default. If there are any, it decodes every image.
Preprocessing complete(const Preprocessing& preprocessing, const Dataset& dataset);

/// The files under a folder that look like images by name or content, sorted, at any depth and
/// without hidden or system entries. Any other path gives itself.
std::vector<std::filesystem::path> find_images(const std::filesystem::path& path);

/// An image that is still to be read: a whole file, or one page of a TIFF file.
struct StoredImage {
  std::string name = {};  ///< The path, and for a page "#" and its number, as in "stack.tif#3".
  std::int64_t page = 0;  ///< From 1 in a file of several pages, and otherwise 0.
  std::function<Image()> read = {};
};

/// The file's one image, or with `Pages::Images` one for each page. Faults show only in `read`.
std::vector<StoredImage> images_in(const std::filesystem::path& file, Pages pages);

/// The image in colour, with each box in its class's colour. Given the classes, it writes their
/// names too, and any score under 1. A box that is ignored is grey.
Image draw_boxes(const Image& image, const std::vector<BoundingBox>& boxes,
                 const std::vector<std::string>& classes = {});

}  // namespace linnet::data
