#pragma once

#include <linnet/preprocessing.h>

#include <array>
#include <concepts>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace linnet::data {

/// An affine map from the pixels of one image to those of another. Coordinates count from the outer
/// corner of the first pixel, whose centre is therefore (0.5, 0.5).
struct Warp {
  /// The map's matrix [2, 3], row by row, which by default is the identity. The point (x, y) goes
  /// to `(m[0] x + m[1] y + m[2], m[3] x + m[4] y + m[5])`.
  std::array<double, 6> matrix = {1, 0, 0, 0, 1, 0};
  Size2d size = {};  ///< The output's height and width in pixels.
  /// The input's height and width in pixels. `Sample::warp` fills it in if it is left out.
  Size2d source = {};
  /// The filter that scales images. A warp that also rotates or shears is always bilinear.
  Interpolation interpolation = Interpolation::Bilinear;
  double fill = 0;  ///< The level of pixels that come from outside the input: 0 black, 1 white.

  /// Returns the x and y in the output of the point (x, y) of the input.
  std::pair<double, double> apply(double x, double y) const {
    return {matrix[0] * x + matrix[1] * y + matrix[2], matrix[3] * x + matrix[4] * y + matrix[5]};
  }
  /// Returns the map from the output's pixels back to the input's. A singular matrix is an Error.
  Warp inverse() const;
  /// Returns whether the output is a mirror image, as it is after a horizontal or a vertical flip.
  bool mirrors() const { return matrix[0] * matrix[4] < matrix[1] * matrix[3]; }
};

/// The base class of a sample's targets, and of its inputs other than the image. Derive a copyable
/// type from it for a target of your own. Copies of a cached field share any Tensor that it holds,
/// so replace such a tensor instead of writing into it.
class Field {
 public:
  virtual ~Field() = default;

  /// Returns the field as a tensor without a batch axis. A loader stacks these tensors, and pads
  /// with rows of zeros where their first dimensions differ.
  virtual Tensor tensor() const = 0;
  /// Moves the field as `warp` moves the image's pixels. A field that does not override this stays
  /// as it is under every geometric transform.
  virtual void warp(const Warp& /*warp*/) {}
  /// Draws the field on its sample's image. By default it draws nothing.
  virtual void draw(Image& /*image*/) const {}
  /// Returns the field as JSON text. By default that is `tensor()` as nested lists.
  virtual std::string json() const;
  /// Returns the height and width of a field that has a value for each pixel, which must equal the
  /// image's. Other fields return zero.
  virtual Size2d size() const { return {}; }
  /// Returns the bytes that the field takes in a dataset's cache: by default, those of `tensor()`.
  virtual std::int64_t bytes() const;
};

/// A target that is one class for the whole image. Its tensor is an int64 scalar.
struct Label : Field {
  /// Makes a label from the index of a class.
  explicit Label(std::int64_t class_index) : index(class_index) {}
  Tensor tensor() const override;

  std::int64_t index;  ///< The index of the class, from 0.
};

/// A field that holds any tensor and is unchanged by geometric transforms, such as a multi-label
/// target, regression targets or an extra input.
class Values : public Field {
 public:
  /// Copies a tensor of any shape and dtype, without its autograd history.
  explicit Values(const Tensor& values);
  /// Returns a copy of the values.
  Tensor tensor() const override { return values_.clone(); }
  /// Returns the row-major tensor that all copies of this field share. Do not write to it.
  const Tensor& values() const { return values_; }

 private:
  Tensor values_;
};

/// A segmentation target, with a class for each pixel. Its tensor is int64 [H, W]. A warp takes the
/// nearest pixel, so classes are never blended, and fills with `kIgnoredPixel`.
struct Mask : Field {
  /// Takes an 8-bit grey image whose levels are the indices of the classes. Any other image is an
  /// Error.
  explicit Mask(Image levels);
  Tensor tensor() const override;
  void warp(const Warp& warp) override;
  void draw(Image& image) const override;
  Size2d size() const override { return classes.size(); }
  std::int64_t bytes() const override { return classes.height() * classes.width(); }

  Image classes;  ///< The class of each pixel, as an 8-bit grey image.
};

/// A field with numbers for each pixel, such as a depth map. Its tensor is float32 [C, H, W] or
/// [H, W]. A warp interpolates the numbers bilinearly but does not change them, so vectors such as
/// optical flow need a `Field` of their own.
class PixelMap : public Field {
 public:
  /// Copies a tensor [C, H, W] or [H, W] as float32. Pixels that a warp brings in from outside the
  /// image get `fill`, which may be NaN.
  explicit PixelMap(const Tensor& values, float fill = 0);
  /// Returns a copy of the values.
  Tensor tensor() const override { return values_.clone(); }
  void warp(const Warp& warp) override;
  Size2d size() const override { return {values_.size(-2), values_.size(-1)}; }

 private:
  Tensor values_;
  float fill_;
};

/// A detection target: the bounding boxes of an image's objects. Its tensor is float32 [K, 6], with
/// rows of left, top, right, bottom, class, and 1 for an object or -1 for a box to ignore. A warped
/// box encloses its moved corners and is clipped to the image. It becomes `BoxKind::Difficult` if
/// less than 30% of it is left, and is dropped if nothing is.
struct Boxes : Field {
  /// Takes the boxes, in pixels of the sample's image.
  explicit Boxes(std::vector<BoundingBox> list) : boxes(std::move(list)) {}
  Tensor tensor() const override;
  void warp(const Warp& warp) override;
  void draw(Image& image) const override;

  std::vector<BoundingBox> boxes;  ///< The boxes, in pixels of the sample's image.
};

/// A keypoint, in pixels from the outer corner of the image's first pixel.
struct Keypoint {
  double x = 0;  ///< The distance from the image's left edge, in pixels.
  double y = 0;  ///< The distance from the image's top edge, in pixels.
  /// The point's visibility: 0 if it is not visible, and positive if it is.
  double visibility = 1;

  bool operator==(const Keypoint&) const = default;
};

/// A target of keypoints. Its tensor is float32 [K, 3], with rows of x, y and visibility. A point
/// that a warp moves out of the image gets a visibility of 0.
struct Points : Field {
  /// Takes a list of keypoints. In a mirror image, point k trades places with point `partners[k]`,
  /// as a left eye does with the right one. Without `partners`, the points keep their order.
  explicit Points(std::vector<Keypoint> list, std::vector<std::int64_t> partners = {});
  /// Takes keypoints from a tensor [K, 3] of x, y and visibility, or [K, 2] if all are visible. In
  /// a mirror image, point k trades places with point `partners[k]`.
  explicit Points(const Tensor& rows, std::vector<std::int64_t> partners = {});
  Tensor tensor() const override;
  void warp(const Warp& warp) override;
  void draw(Image& image) const override;

  std::vector<Keypoint> points;  ///< The keypoints, in pixels of the sample's image.
  /// For each point, the index of its partner in a mirror image. If it is empty, the points keep
  /// their order.
  std::vector<std::int64_t> mirror;
};

/// A field that holds a second image of the same size as the sample's, such as the clean target of
/// a denoiser. It is warped and normalised as the sample's image is.
struct Picture : Field {
  /// Takes the image, which must not be empty.
  explicit Picture(Image pixels);
  /// Returns float32 [C, H, W] with values from 0 to 1. A loader and `preprocess` do not call this,
  /// but normalise the picture as they do the sample's image.
  Tensor tensor() const override;
  void warp(const Warp& warp) override;
  Size2d size() const override { return image.size(); }
  std::int64_t bytes() const override;

  Image image;  ///< The picture's pixels.
};

/// A `Field` of any type, together with its name. Copies are deep.
class NamedField {
 public:
  /// Stores a copy of `field` under `name`.
  template <std::derived_from<Field> T>
  NamedField(std::string name, T field)
      : name_(std::move(name)),
        field_(std::make_unique<T>(std::move(field))),
        copy_([](const Field& from) -> std::unique_ptr<Field> {
          return std::make_unique<T>(static_cast<const T&>(from));
        }),
        moves_(!std::same_as<decltype(&T::warp), decltype(&Field::warp)>) {}
  /// Copies the name and the field.
  NamedField(const NamedField& other);
  NamedField(NamedField&&) noexcept = default;
  /// Replaces the name and the field with copies of those of `other`.
  NamedField& operator=(const NamedField& other) { return *this = NamedField(other); }
  NamedField& operator=(NamedField&&) noexcept = default;

  /// Returns the field's name.
  const std::string& name() const { return name_; }
  ///@{
  /// Returns the field.
  const Field& field() const { return *field_; }
  Field& field() { return *field_; }
  ///@}
  /// Returns whether the field moves with the pixels, which it does if its type overrides
  /// `Field::warp`.
  bool moves() const { return moves_; }

 private:
  std::string name_;
  std::unique_ptr<Field> field_;
  std::unique_ptr<Field> (*copy_)(const Field&);
  bool moves_;
};

/// An ordered list of named fields, written as `{{"points", Points(...)}, {"label", Label(3)}}`.
class Fields {
 public:
  Fields() = default;
  /// Takes the fields in order. A name that occurs twice is an Error.
  Fields(std::initializer_list<NamedField> fields);

  ///@{
  /// Returns the field of this name, as in `get<Boxes>("boxes")`. It is an Error if there is none,
  /// or if its type is not T.
  template <std::derived_from<Field> T = Field>
  const T& get(std::string_view name) const {
    const T* const found = dynamic_cast<const T*>(&at(name));
    if (found == nullptr) refuse_type(name);
    return *found;
  }
  template <std::derived_from<Field> T = Field>
  T& get(std::string_view name) {
    return const_cast<T&>(std::as_const(*this).template get<T>(name));
  }
  ///@}
  /// Replaces the field of this name, or else adds one at the end.
  template <std::derived_from<Field> T>
  void set(std::string name, T field) {
    put({std::move(name), std::move(field)});
  }
  /// Returns whether a field has this name.
  bool contains(std::string_view name) const;
  /// Returns whether any of the fields moves with the pixels.
  bool any_moves() const;
  /// Returns the text of a JSON object with a member for each field.
  std::string json() const;

  /// Returns whether there are no fields.
  bool empty() const { return fields_.empty(); }
  /// Returns the number of fields.
  std::size_t size() const { return fields_.size(); }
  ///@{
  /// Returns an iterator over the `NamedField`s in their order, for a range-based for loop.
  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }
  auto begin() { return fields_.begin(); }
  auto end() { return fields_.end(); }
  ///@}

 private:
  const Field& at(std::string_view name) const;
  void put(NamedField field);
  [[noreturn]] static void refuse_type(std::string_view name);

  std::vector<NamedField> fields_;
};

/// One example of a dataset. All the samples of a dataset have the same fields, in the same order.
struct Sample {
  Image image = {};     ///< The image, which is the network's first input.
  Fields inputs = {};   ///< The network's inputs after the image, in order.
  Fields targets = {};  ///< The targets for the loss. The first becomes `Batch::labels`.
  /// The levels that transforms take for black and white in a 16-bit image. A loader sets them from
  /// its `Preprocessing::range`.
  LevelRange range = {};

  /// Applies a geometric transform to the image and to every input and target.
  void warp(const Warp& warp);
};

/// Returns a network's inputs for one sample: the image as float32 [1, C, H, W], and then each of
/// `Sample::inputs` with a batch axis of 1. The values are exactly those that a `Loader` without
/// augmentation gives.
std::vector<Tensor> preprocess(const Sample& sample, const Preprocessing& preprocessing);

/// Returns the map that `preprocess` applies, from the pixels of an image of this size to those of
/// the network's input. Its `inverse()` takes predicted points back to the image.
Warp input_warp(Size2d image, const Preprocessing& preprocessing);

}  // namespace linnet::data
