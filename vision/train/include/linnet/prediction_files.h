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

/// An image that `predict` was given.
struct InputImage {
  std::filesystem::path path;
  std::size_t argument = 0;  ///< The place of the file or folder that led to it.
  /// A relative path that no other image has, by which COCO files and output files name it.
  std::filesystem::path name = {};
  /// The name of its output files, without an extension. No other image has it, in any letter case.
  std::string stem = {};
  bool is_repeat = false;  ///< Whether an earlier argument led to the same path.
  data::StoredImage stored = {};
};

/// The path from the root, without "." or "..". Links are not followed.
std::filesystem::path full_path(const std::filesystem::path& path);

/// The images of each file or folder in turn, with frame2 before frame10. An image's name is its
/// path within the folder that was given. If two would then share a stem, all names start from the
/// folder that holds every argument. `skips_masks` leaves out a folder's NAME.mask.png files, which
/// are no pictures even once corrected. A page is named like stack#3.tif.
std::vector<InputImage> find_input_images(const std::vector<std::string>& arguments,
                                          bool skips_masks, data::Pages pages);

/// Sets each stem from the image's name, adding "-2", "-3" and so on where that one is taken.
void assign_stems(std::vector<InputImage>& images);

/// What became of one image in `predict_images`.
struct ImageResult {
  data::Image image = {};  ///< Empty if the file could not be read.
  Prediction prediction = {};
  std::string error = {};  ///< Why the file could not be read, or the image was refused.
};

/// Reads and predicts the images, several at a time, and passes each result to `take` in their
/// order, on the calling thread.
void predict_images(const InferenceModel& model, const std::vector<InputImage>& images,
                    const PredictOptions& options,
                    const std::function<void(const InputImage&, const ImageResult&)>& take);

/// Which files to write for the predictions.
struct WriteOptions {
  std::filesystem::path out = {};  ///< The folder. If it is given, the predictions are drawn there.
  std::string format = {};         ///< One of the presenter's `formats`, or empty.
  std::filesystem::path annotations = {};  ///< A COCO file whose ids the output takes.

  /// Returns `out`, or else the default folder.
  std::filesystem::path folder() const { return out.empty() ? "predictions" : out; }
};

/// Writes one kind of file for predictions, such as drawings or label files.
class PredictionWriter {
 public:
  virtual ~PredictionWriter() = default;

  /// Returns the files of one image that the user should be told of, each under a JSON field's
  /// name.
  virtual std::map<std::string, std::string> reported_files(const InputImage& /*input*/) const {
    return {};
  }
  /// Returns every file that it will write for these images.
  virtual std::vector<std::filesystem::path> files(const std::vector<InputImage>& images) const = 0;
  virtual void add(const InputImage& input, const data::Image& image, const Prediction& prediction,
                   data::OutputFiles& output) = 0;
  /// Writes what is left once all images are added, and returns a note for the user or nothing.
  virtual std::string finish(data::OutputFiles& /*output*/) { return {}; }
};

}  // namespace linnet
