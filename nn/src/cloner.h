#pragma once

#include <linnet/module.h>

#include <map>
#include <set>

#include "core/internal/tensor_impl.h"

namespace linnet::detail {

/// One call of `nn::clone`. It remembers what it has copied, so that what is shared stays shared.
class Cloner {
 public:
  /// Makes a module that a factory has just built cloneable, by calling that factory again.
  static void set_factory(nn::Module& module, std::function<std::unique_ptr<nn::Module>()> factory);

  std::unique_ptr<nn::Module> copy_of(const nn::Module& module, const ModuleRecipe& fallback = {});
  Tensor copy_of(const Tensor& tensor);

 private:
  /// Gives a module that was just constructed the children and state of the original.
  void match(const nn::Module& original, nn::Module& copy);
  void match_children(const nn::Module& original, nn::Module& copy);
  void match(const Tensor& original, const Tensor& copy, const std::string& name);
  /// Returns a view with this tensor's shape, strides and offset, into the copy of its storage.
  Tensor in_copied_memory(const Tensor& tensor);

  std::map<const TensorImpl*, Tensor> tensors_;
  std::map<const Storage*, Tensor> memories_;
  std::set<const Storage*> filled_;
  std::set<const nn::Module*> matched_;
};

}  // namespace linnet::detail
