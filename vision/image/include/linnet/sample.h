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
  /// The point (x, y) goes to (m[0] x + m[1] y + m[2], m[3] x + m[4] y + m[5]).
  std::array<double, 6> matrix = {1, 0, 0, 0, 1, 0};
  Size2d size = {};    ///< The output's size.
  Size2d source = {};  ///< The input's size. `Sample::warp` fills it in if it is left out.
  /// The filter that scales images. A warp that also rotates or shears is always bilinear.
  Interpolation interpolation = Interpolation::Bilinear;
  double fill = 0;  ///< The level of pixels that come from outside the input: 0 black, 1 white.

  /// Gives the x and y in the output of a point of the input.
  std::pair<double, double> apply(double x, double y) const {
    return {matrix[0] * x + matrix[1] * y + matrix[2], matrix[3] * x + matrix[4] * y + matrix[5]};
  }
  /// Gives the map from the output's pixels back to the input's.
  Warp inverse() const;
  /// Tells whether the output is a mirror image, as it is after a horizontal or a vertical flip.
  bool mirrors() const { return matrix[0] * matrix[4] < matrix[1] * matrix[3]; }
};

/// A target, or an input beside the image. A type of one's own derives from this and is copyable.
/// The cache hands out copies, so it should replace a Tensor that it holds, not write into it.
class Field {
 public:
  virtual ~Field() = default;

  /// Gives this sample's part of a batch, without the batch axis. A loader stacks these, and pads a
  /// first dimension that differs with rows of zeros.
  virtual Tensor tensor() const = 0;
  /// Follows the image's pixels. A field that does not override this does not move.
  virtual void warp(const Warp& /*warp*/) {}
  /// Draws the field on its sample's image. By default it draws nothing.
  virtual void draw(Image& /*image*/) const {}
  /// Gives JSON text: by default, `tensor()` as nested lists.
  virtual std::string json() const;
  /// Gives the size of a field that has a value for each pixel, which must be the image's size.
  /// Other fields give zero.
  virtual Size2d size() const { return {}; }
  /// Gives the memory that the field takes in a cache: by default, that of `tensor()`.
  virtual std::int64_t bytes() const;
};

/// One class for the whole image: an int64 scalar.
struct Label : Field {
  explicit Label(std::int64_t class_index) : index(class_index) {}
  Tensor tensor() const override;

  std::int64_t index;
};

/// Any tensor that stays as it is when the pixels move, such as tags, numbers or a side input.
class Values : public Field {
 public:
  /// Copies the tensor.
  explicit Values(const Tensor& values);
  /// Gives a copy.
  Tensor tensor() const override { return values_.clone(); }
  /// Gives the row-major tensor that all copies of this field share, which is only for reading.
  const Tensor& values() const { return values_; }

 private:
  Tensor values_;
};

/// A class for each pixel: int64 [H, W]. Classes are never blended, and pixels that come from
/// outside the image are `kIgnoredPixel`.
struct Mask : Field {
  /// Takes 8-bit grey whose levels are the classes.
  explicit Mask(Image levels);
  Tensor tensor() const override;
  void warp(const Warp& warp) override;
  void draw(Image& image) const override;
  Size2d size() const override { return classes.size(); }
  std::int64_t bytes() const override { return classes.height() * classes.width(); }

  Image classes;
};

/// Numbers for each pixel, such as depths: float32 [C, H, W] or [H, W]. They are interpolated
/// bilinearly, and keep their values under a flip or a zoom, so directions need a field of their
/// own.
class PixelMap : public Field {
 public:
  /// Copies the tensor. Pixels that come from outside the image get `fill`, which may be NaN.
  explicit PixelMap(const Tensor& values, float fill = 0);
  /// Gives a copy.
  Tensor tensor() const override { return values_.clone(); }
  void warp(const Warp& warp) override;
  Size2d size() const override { return {values_.size(-2), values_.size(-1)}; }

 private:
  Tensor values_;
  float fill_;
};

/// Objects: float32 [K, 6], each the left, top, right and bottom, the class, and 1 for an object or
/// -1 for one to ignore. A moved box encloses its old corners and is cut to the image. It becomes
/// `Difficult` if that leaves less than 30% of it, and is dropped if it leaves nothing.
struct Boxes : Field {
  explicit Boxes(std::vector<BoundingBox> list) : boxes(std::move(list)) {}
  Tensor tensor() const override;
  void warp(const Warp& warp) override;
  void draw(Image& image) const override;

  std::vector<BoundingBox> boxes;
};

/// A keypoint, in pixels from the outer corner of the image's first pixel.
struct Keypoint {
  double x = 0;
  double y = 0;
  double visibility = 1;  ///< 0 means that the point is not visible.

  bool operator==(const Keypoint&) const = default;
};

/// Keypoints: float32 [K, 3], each x, y and visibility. One that leaves the image becomes
/// invisible.
struct Points : Field {
  /// In a mirror image, point k trades places with point `partners[k]`, as a left eye does with the
  /// right one. Without `partners`, the points keep their order.
  explicit Points(std::vector<Keypoint> list, std::vector<std::int64_t> partners = {});
  /// Takes the rows of a tensor [K, 3], or of a tensor [K, 2] if all the points are visible.
  explicit Points(const Tensor& rows, std::vector<std::int64_t> partners = {});
  Tensor tensor() const override;
  void warp(const Warp& warp) override;
  void draw(Image& image) const override;

  std::vector<Keypoint> points;
  std::vector<std::int64_t> mirror;  ///< Each point's partner in a mirror image, or empty.
};

/// A second image of the first one's size, which is moved and normalised as the first is.
struct Picture : Field {
  explicit Picture(Image pixels);
  /// Gives float32 [C, H, W] from 0 to 1. A loader and `preprocess` normalise the picture instead.
  Tensor tensor() const override;
  void warp(const Warp& warp) override;
  Size2d size() const override { return image.size(); }
  std::int64_t bytes() const override;

  Image image;
};

/// A field of any type, with its name. Copies are deep.
class NamedField {
 public:
  template <std::derived_from<Field> T>
  NamedField(std::string name, T field)
      : name_(std::move(name)),
        field_(std::make_unique<T>(std::move(field))),
        copy_([](const Field& from) -> std::unique_ptr<Field> {
          return std::make_unique<T>(static_cast<const T&>(from));
        }),
        moves_(!std::same_as<decltype(&T::warp), decltype(&Field::warp)>) {}
  NamedField(const NamedField& other);
  NamedField(NamedField&&) noexcept = default;
  NamedField& operator=(const NamedField& other) { return *this = NamedField(other); }
  NamedField& operator=(NamedField&&) noexcept = default;

  const std::string& name() const { return name_; }
  const Field& field() const { return *field_; }
  Field& field() { return *field_; }
  /// Tells whether the field moves with the pixels, which is whether its type overrides `warp`.
  bool moves() const { return moves_; }

 private:
  std::string name_;
  std::unique_ptr<Field> field_;
  std::unique_ptr<Field> (*copy_)(const Field&);
  bool moves_;
};

/// Named fields in order, written as `{{"points", Points(...)}, {"label", Label(3)}}`.
class Fields {
 public:
  Fields() = default;
  /// A name that occurs twice is an Error.
  Fields(std::initializer_list<NamedField> fields);

  /// Gives the field of this name. It is an Error if there is none, or if its type is not T.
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
  /// Replaces the field of this name, or else adds one at the end.
  template <std::derived_from<Field> T>
  void set(std::string name, T field) {
    put({std::move(name), std::move(field)});
  }
  bool contains(std::string_view name) const;
  /// Tells whether any of the fields moves with the pixels.
  bool any_moves() const;
  /// Gives the text of a JSON object with a member for each field.
  std::string json() const;

  bool empty() const { return fields_.empty(); }
  std::size_t size() const { return fields_.size(); }
  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }
  auto begin() { return fields_.begin(); }
  auto end() { return fields_.end(); }

 private:
  const Field& at(std::string_view name) const;
  void put(NamedField field);
  [[noreturn]] static void refuse_type(std::string_view name);

  std::vector<NamedField> fields_;
};

/// One example of a dataset. All the samples of a dataset have the same fields, in the same order.
struct Sample {
  Image image = {};
  Fields inputs = {};   ///< What the network takes after the image, in this order.
  Fields targets = {};  ///< What the loss takes. The first is a batch's `labels`.
  /// The levels that transforms take for black and white in a 16-bit image. A loader sets them from
  /// its preprocessing.
  LevelRange range = {};

  /// Moves the image, and every field with it.
  void warp(const Warp& warp);
};

/// Gives the network's inputs: the image and then the further inputs, each with a batch axis of 1.
/// They have the very values that a loader without augmentation gives.
std::vector<Tensor> preprocess(const Sample& sample, const Preprocessing& preprocessing);

/// Gives the map from the pixels of an image of this size to those of the network's input. Its
/// `inverse()` takes predicted points back to the image.
Warp input_warp(Size2d image, const Preprocessing& preprocessing);

}  // namespace linnet::data
