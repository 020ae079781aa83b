#pragma once

#include <linnet/dataset.h>
#include <linnet/inference_model.h>
#include <linnet/output_files.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

// The images that `linnet predict` reads, and the files that it writes for them.
namespace linnet {

/// An image to predict for, with the names that its output files take.
struct InputImage {
  std::filesystem::path path;  ///< The path of the image's file.
  /// The index of the argument, a file or folder, in which the image was found.
  std::size_t argument = 0;
  /// A relative path that no other image has, by which COCO files and output files name the image.
  std::filesystem::path name = {};
  /// The name of the image's output files, without an extension. No other image has it, in any
  /// letter case. `assign_stems` sets it.
  std::string stem = {};
  bool is_repeat = false;         ///< Whether an earlier argument led to the same path.
  data::StoredImage stored = {};  ///< Reads the image, or its page of a TIFF file.
};

/// Returns the absolute form of a path, without "." or "..". Symbolic links are not followed.
std::filesystem::path full_path(const std::filesystem::path& path);

/// Lists the images of each file or folder in turn, in natural order, so that frame2 precedes
/// frame10. An image's name is its path within the folder that was given. If two would then share a
/// stem, all names start from the folder that holds every argument. `skips_masks` leaves out a
/// folder's NAME.mask.png files, which are predicted masks. A page is named like stack#3.tif.
std::vector<InputImage> find_input_images(const std::vector<std::string>& arguments,
                                          bool skips_masks, data::Pages pages);

/// Sets each image's `stem` from its name, adding "-2", "-3" and so on if that stem is taken.
void assign_stems(std::vector<InputImage>& images);

/// The outcome for one image of `predict_images`.
struct ImageResult {
  data::Image image = {};      ///< The decoded image. It is empty if the file could not be read.
  Prediction prediction = {};  ///< The model's prediction, if `error` is empty.
  /// Why the file could not be read, or why the model refused the image. It is empty on success.
  std::string error = {};
};

/// Reads the images and predicts for them, several at a time. It passes each result to `take` in
/// the images' order, on the calling thread.
void predict_images(const InferenceModel& model, const std::vector<InputImage>& images,
                    const PredictOptions& options,
                    const std::function<void(const InputImage&, const ImageResult&)>& take);

/// Says which files to write for predictions.
struct WriteOptions {
  /// The output folder. If it is given, drawings of the predictions are written there.
  std::filesystem::path out = {};
  /// The format of label files, such as "yolo" or "coco": one of `Presenter::Terms::formats`. Empty
  /// means none.
  std::string format = {};
  /// A COCO file whose image and category ids the COCO output takes.
  std::filesystem::path annotations = {};

  /// Returns `out`, or "predictions" if that is empty.
  std::filesystem::path folder() const { return out.empty() ? "predictions" : out; }
};

/// Writes one kind of file for predictions, such as drawings or label files.
class PredictionWriter {
 public:
  virtual ~PredictionWriter() = default;

  /// Returns the paths of one image's output files that the user should be told of, each under the
  /// name of its JSON field. By default there are none.
  virtual std::map<std::string, std::string> reported_files(const InputImage& /*input*/) const {
    return {};
  }
  /// Returns the path of every file that the writer will write for these images, so that they can
  /// be checked first.
  virtual std::vector<std::filesystem::path> files(const std::vector<InputImage>& images) const = 0;
  /// Writes one image's prediction through `output`, or keeps it for `finish`.
  virtual void add(const InputImage& input, const data::Image& image, const Prediction& prediction,
                   data::OutputFiles& output) = 0;
  /// Writes whatever remains once all images are added. It returns a note for the user, or an empty
  /// string.
  virtual std::string finish(data::OutputFiles& /*output*/) { return {}; }
};

}  // namespace linnet
