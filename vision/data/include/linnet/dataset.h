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

/// Returns the default size of a dataset's cache in bytes: 1 GiB, or an eighth of a container's
/// memory limit if that is less.
std::int64_t default_cache_bytes();

/// Describes labelled images of any origin, for making a `Dataset`. For classification, set
/// `classes`, `labels` and `read`.
struct Source {
  /// The names of the classes, or of the regression targets.
  std::vector<std::string> classes = {};
  std::vector<std::int64_t> labels = {};  ///< For each image, the index of its class in `classes`.
  /// Returns the image of an index. It is called from several threads at once, and must always give
  /// the same image for an index. Throwing an Error marks that image as unreadable.
  std::function<Image(std::int64_t index)> read = {};
  /// For each image, its name in messages and reports. By default they are "#0", "#1" and so on.
  std::vector<std::string> names = {};
  /// The most bytes to spend on caching resized samples.
  std::int64_t cache_bytes = default_cache_bytes();

  /// The kind of target. With any other than `Label`, leave `labels` empty: the size of `values`,
  /// `boxes` or `names` then gives the number of images.
  TargetKind target_kind = TargetKind::Label;
  /// The targets as [images][classes]: 0 or 1 for `TargetKind::Tags`, and any finite number for
  /// `Values`. For `Mask` it may hold each class's count of pixels, which stratifies the split.
  std::vector<std::vector<double>> values = {};
  /// Returns the mask of an index, for `TargetKind::Mask`: an 8-bit grey image of the image's size,
  /// which holds class indices and `kIgnoredPixel`. It is called from several threads at once.
  std::function<Image(std::int64_t index)> read_mask = {};
  /// For each image, the name of its group, such as a patient. The images of one group stay in the
  /// same split. Leave it empty if there are no groups.
  std::vector<std::string> groups = {};
  /// For each image, its boxes in pixels, for `TargetKind::Boxes`. The dataset counts them into
  /// `values`.
  std::vector<std::vector<BoundingBox>> boxes = {};
  /// Adds further inputs and targets to a sample that already has its image and its usual target,
  /// which is named "label", "tags", "values", "mask" or "boxes". It is called from several threads
  /// at once. With `TargetKind::Custom` and no `read`, it sets the image too.
  std::function<void(std::int64_t index, Sample& sample)> extend = {};
};

namespace detail {
class Store;
struct DatasetAccess;
}  // namespace detail

/// A cheap handle to images and their targets, which are read on demand. Copies and subsets share
/// one source and one cache. An index outside the dataset is an Error.
class Dataset {
 public:
  /// Makes a dataset with no samples.
  Dataset() = default;
  /// Makes a dataset that reads from `source`. Inconsistent sizes or labels are an Error.
  explicit Dataset(Source source);
  /// Makes a classification dataset of images in memory. `labels` has an index into `classes` for
  /// each image.
  Dataset(std::vector<std::string> classes, std::vector<Image> images,
          std::vector<std::int64_t> labels);
  /// Makes a dataset of `size` samples with any fields. Its kind is `TargetKind::Custom`, and it
  /// has no classes. `read` is called from several threads at once, and must always give the same
  /// sample for an index. Throwing an Error marks that sample as unreadable.
  Dataset(std::int64_t size, std::function<Sample(std::int64_t index)> read,
          std::int64_t cache_bytes = default_cache_bytes());

  /// Returns the number of samples.
  std::int64_t size() const;
  /// Returns the names of the classes, or of the regression targets, in the order of their indices.
  const std::vector<std::string>& classes() const;
  /// Returns, for each class, the number of images that have it.
  std::vector<std::int64_t> class_counts() const;

  /// Returns the kind of target that the samples have.
  TargetKind target_kind() const;
  /// Returns whether any target moves with the pixels, as masks, boxes and keypoints do. It may
  /// read one sample to find out.
  bool has_spatial_targets() const;
  /// Reads a sample with all its fields, at full size and without the cache.
  Sample sample(std::int64_t index) const;
  /// Returns the index of an image's class, or 0 if the targets are not `TargetKind::Label`.
  std::int64_t label(std::int64_t index) const;
  /// Returns an image's row of `Source::values`, with a number for each class. It is empty if the
  /// source has no values.
  const std::vector<double>& values(std::int64_t index) const;
  /// Reads an image's mask of class indices, at full size and without the cache.
  Image mask(std::int64_t index) const;
  /// Returns the name of an image's group, or an empty string if there are no groups.
  std::string group(std::int64_t index) const;
  /// Returns an image's boxes, in its own pixels. The list is empty if the targets are not
  /// `TargetKind::Boxes`.
  const std::vector<BoundingBox>& boxes(std::int64_t index) const;
  /// Returns what `Batch::labels` would be for these images, such as int64 [N] for classes. Targets
  /// that move with the pixels are an Error, since only a `Loader` can give them.
  Tensor targets(const std::vector<std::int64_t>& indices) const;
  /// Returns the indices of the classes that an image has: its one label, its multi-label classes,
  /// or those in its mask or boxes.
  std::vector<std::int64_t> classes_in(std::int64_t index) const;

  /// Returns an image's name, which for a file is its path.
  std::string name(std::int64_t index) const;
  /// Reads an image, at full size and without the cache.
  Image image(std::int64_t index) const;
  /// Returns an image's full height and width. It reads the image unless that has been read before.
  Size2d image_size(std::int64_t index) const;

  /// Returns a dataset of the samples at these indices, in this order. Indices may repeat.
  Dataset subset(const std::vector<std::int64_t>& indices) const;
  /// Returns the same samples with their labels renumbered to follow `classes`, which are matched
  /// by name. A class in use that is not among them is an Error. Only `TargetKind::Label` can be
  /// renumbered.
  Dataset with_classes(std::vector<std::string> classes) const;

  /// Returns how a loader resizes and normalises each image.
  const Preprocessing& preprocessing() const { return preprocessing_; }
  /// Returns the same samples with another preprocessing.
  Dataset with(Preprocessing preprocessing) const;

 private:
  friend struct detail::DatasetAccess;

  struct Classes {
    std::vector<std::string> names;
    std::vector<std::int64_t> labels;  ///< This dataset's label for each class of the source.
  };

  std::shared_ptr<detail::Store> store_;
  std::shared_ptr<const Classes> classes_;
  std::shared_ptr<const std::vector<std::int64_t>> indices_;
  Preprocessing preprocessing_;
};

/// A file that was left out, with the reason.
struct Skipped {
  std::string name = {};   ///< The file's path, or the sample's name.
  std::string cause = {};  ///< Why it was left out.
};

/// A warning about the data or a score. docs/checks.md lists the kinds.
struct Finding {
  std::string kind = {};     ///< A short identifier, such as "copies" or "imbalance".
  std::string message = {};  ///< The warning as text for the user.
  /// The images or folders that the warning is about, if any.
  std::vector<std::string> paths = {};
};

/// One of the splits of a dataset.
enum class Part {
  Train,       ///< The training set.
  Validation,  ///< The validation set, which chooses the best epoch and any thresholds.
  Test,        ///< The test set, which is only scored.
};

/// The options of `open`, `open_validation`, `split` and `check`.
struct OpenOptions {
  /// How images become the model's input. Each field that is left at its default is chosen from the
  /// data.
  Preprocessing preprocessing = {};
  /// The augmentation that training will use, so that images are cached at a size that suits it. By
  /// default it is chosen from the data.
  std::optional<Augment> augment = {};
  /// The fraction of each class to use for validation, if the data has no validation set. It is at
  /// least 0 and less than 1. The default is 0.2, but at most 3,000 images if the data has a test
  /// set.
  std::optional<double> validation_fraction = {};
  std::uint64_t seed = 0;  ///< The seed that chooses the validation images.
  /// An earlier `Splits::split`, to reproduce in place of making a new split.
  std::string split = {};
  /// The classes of a trained model, in the order of its outputs, by which the data's labels are
  /// renumbered. By default they are the classes in the data.
  std::vector<std::string> classes = {};
  /// The most bytes to spend on caching resized images.
  std::int64_t cache_bytes = default_cache_bytes();
  /// Receives the number of images checked so far, on the calling thread. It may throw to cancel.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress = {};
  /// The `ModelInfo::split` of the weights that training starts from. Images that those weights
  /// were trained on stay in training, and their validation images stay in validation.
  std::string earlier_split = {};
  /// The split that `open_validation` opens. For `open`, any other than the default is an Error.
  Part part = Part::Validation;
  /// Whether to take the subfolders as classes even if they are named like splits, such as "train"
  /// and "test".
  bool folders_are_classes = false;
  TargetFormat targets = {};  ///< How to read the layout and the targets.
  /// Whether `open` orders classes that are all numbers by value, so that "2" precedes "10".
  bool numbers_in_order = false;
  /// The transform that the training loader will use, so that images are cached with enough detail
  /// for any crop in it.
  Transform transform = {};
  /// The fields of `preprocessing` that the caller chose, if the others come from pretrained
  /// weights. The data may overrule the weights' channels and normalisation, but never these. By
  /// default all of `preprocessing` counts as chosen.
  std::optional<Preprocessing> binding = {};
  /// Names for the classes of a folder or table, in the order of a new model's outputs. They name
  /// classes that the data only numbers, and order those that it names.
  std::vector<std::string> labels = {};
  /// Whether `open` adds the data's own validation set to the training set.
  bool trains_on_validation = false;
};

/// The training, validation and test sets of opened data, with what was found out about it. All
/// three have the same classes and the same, complete preprocessing.
struct Splits {
  Dataset train = {};  ///< The training set.
  /// The validation set: the data's own, or else a fraction of its training images.
  Dataset validation = {};
  /// The augmentation that was asked for, or else the one that suits the data.
  Augment augment = Augment::None;
  std::vector<Skipped> skipped = {};  ///< The files that could not be used, each with the reason.
  /// ASCII text that records which images are for training and which for validation. Pass it as
  /// `OpenOptions::split` to get the same sets again.
  std::string split = {};
  std::vector<Finding> findings = {};  ///< Warnings about the data, such as copies or imbalance.
  /// Whether the data has its own validation set, so that Linnet made no split.
  bool has_validation_set = false;
  /// Whether the data has a test set as well as its own validation set.
  bool has_test_set = false;
  TargetFormat targets = {};  ///< How the data was read, with all that was inferred filled in.
  /// The median height and the median width of the training and validation images, in pixels.
  Size2d median_image = {};
  /// The greatest height and the greatest width of the training and validation images, in pixels.
  Size2d largest_image = {};

  /// The data's own test set, which may be empty. Do not choose an epoch or a threshold by its
  /// scores.
  Dataset test = {};
  /// The split whose scores to report: the test set if the data has one but no validation set, and
  /// otherwise the validation set. After `open_validation`, it is the split that was opened.
  Part scored_part = Part::Validation;
  /// The validation fraction that was asked for, or else the default for this data.
  double validation_fraction = 0;
  /// The files under the folder that hold no used image or label, apart from clutter such as a
  /// README.
  std::vector<std::string> unused_files = {};
  /// Sentences on how the data was read that are no cause for concern, such as that folders were
  /// merged.
  std::vector<std::string> notes = {};
};

/// Returns the names of the layouts that `open` reads, such as "classes", "table", "yolo" and
/// "coco".
std::vector<std::string> layout_names();

/// Opens a folder, table or label file in any of the layouts of docs/layouts.md, and returns its
/// splits. It decodes every image, to check and cache it, and leaves copies of validation and test
/// images out of training. Data that fits no layout, or several, is an Error.
Splits open(const std::filesystem::path& folder, const OpenOptions& options = {});

/// Returns the kind of target that `open` would read from a path. Data that could be read in
/// several ways is an Error.
TargetKind find_target_kind(const std::filesystem::path& path, const OpenOptions& options = {});

/// Returns the median height and width of a few evenly spaced images among those that `open` would
/// find at a path.
Size2d typical_image_size(const std::filesystem::path& path, const OpenOptions& options = {});
/// Returns the median height and width of a few evenly spaced images of a dataset.
Size2d typical_image_size(const Dataset& dataset);

/// Opens only the images to score a model on, and returns them as `Splits::validation`. They are
/// the data's own validation set, or else its test set, or else the validation images that
/// `options.split` records, or else all the images. Images that `options.split` records as trained
/// on are left out. One class is enough.
Splits open_validation(const std::filesystem::path& folder, const OpenOptions& options = {});

/// Checks a dataset of your own, takes a fraction of each class for validation, and completes the
/// preprocessing, as `open` does for files. The same seed gives the same split.
Splits split(const Dataset& dataset, const OpenOptions& options = {});

/// Checks training and validation sets that are already separate, removes copies of validation
/// images from training, and completes the preprocessing. Unreadable images stay in the sets, for
/// loaders to skip.
Splits check(const Dataset& train, const Dataset& validation, const OpenOptions& options = {});

/// Returns the preprocessing with each field that is left at its default chosen from the dataset.
/// If there is any such field, it decodes every image.
Preprocessing complete(const Preprocessing& preprocessing, const Dataset& dataset);

/// Returns the sorted paths of the files under a folder, at any depth, that look like images by
/// name or content. Hidden and system files are left out. A path that is not a folder is returned
/// as the only entry.
std::vector<std::filesystem::path> find_images(const std::filesystem::path& path);

/// An image that is still to be read: a whole file, or one page of a TIFF file.
struct StoredImage {
  std::string name = {};  ///< The file's path. A page adds "#" and its number, as in "stack.tif#3".
  std::int64_t page = 0;  ///< The page's number from 1, or 0 for a whole file.
  /// Decodes the image. A damaged file is an Error.
  std::function<Image()> read = {};
};

/// Lists a file's one image, or with `Pages::Images` one for each page. A damaged file throws only
/// when `StoredImage::read` is called.
std::vector<StoredImage> images_in(const std::filesystem::path& file, Pages pages);

/// Returns an 8-bit RGB copy of the image with each box drawn in its class's colour, or in grey if
/// it is one to ignore. If `classes` is given, each box is captioned with its class's name and any
/// score under 1.
Image draw_boxes(const Image& image, const std::vector<BoundingBox>& boxes,
                 const std::vector<std::string>& classes = {});

}  // namespace linnet::data
