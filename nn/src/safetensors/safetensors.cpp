#include <linnet/safetensors.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/src/check.h"
#include "core/src/dispatch.h"
#include "nn/src/atomic_file.h"
#include "nn/src/safetensors/header.h"

// A file is the header's length in 8 bytes, the header, and then each tensor's elements, row-major.
namespace linnet::nn {
namespace {

class TensorFileReader {
 public:
  explicit TensorFileReader(const std::filesystem::path& path) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error)) {
      fail("{}", error ? error.message() : "it is not a regular file");
    }
    stream_.open(path, std::ios::binary | std::ios::ate);
    if (!stream_) fail("{}", std::generic_category().message(errno));
    // The size comes from the open file, since a save may replace the path at any moment.
    const std::int64_t file_bytes = stream_.tellg();
    stream_.seekg(0);
    read_header(file_bytes);
  }

  const Metadata& metadata() const { return header_.metadata; }

  TensorMap read_tensors() {
    TensorMap tensors;
    for (const safetensors::Entry& entry : header_.entries) {
      tensors.emplace(entry.name, read_tensor(entry));
    }
    return tensors;
  }

 private:
  void read(void* destination, std::int64_t bytes) {
    if (!stream_.read(static_cast<char*>(destination), bytes))
      fail("the file could not be read to its end");
  }

  void read_header(std::int64_t file_bytes) {
    if (file_bytes < 8) fail("it has {} bytes, too few for a safetensors file", file_bytes);
    std::uint64_t length = 0;
    read(&length, 8);
    if (length > safetensors::kMaxHeaderBytes) {
      fail("it is not a safetensors file: its header would take {} bytes, over the limit of {}",
           length, safetensors::kMaxHeaderBytes);
    }
    const auto header_bytes = static_cast<std::int64_t>(length);
    if (header_bytes > file_bytes - 8) {
      fail("its header takes {} bytes, but the file is cut short after {}", length, file_bytes - 8);
    }
    std::string text(length, '\0');
    read(text.data(), header_bytes);
    header_ = safetensors::parse_header(text, file_bytes - 8 - header_bytes);
  }

  Tensor read_tensor(const safetensors::Entry& entry) {
    const safetensors::ElementType& type = *entry.type;
    Tensor tensor = empty(entry.shape, type.loaded_as);
    void* const elements = with_element(
        type.loaded_as, [&]<typename T>() -> void* { return tensor.mutable_data<T>(); });
    const std::int64_t bytes = entry.end - entry.begin;
    if (type.convert == nullptr) {
      read(elements, bytes);
    } else {
      std::string stored(bytes, '\0');
      read(stored.data(), bytes);
      type.convert(stored.data(), elements, tensor.numel());
    }
    return tensor;
  }

  std::ifstream stream_;
  safetensors::Header header_;
};

/// Puts wider elements first, which aligns every tensor without gaps.
safetensors::Header lay_out_file(const TensorMap& tensors, const Metadata& metadata) {
  safetensors::Header header = {{}, metadata};
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) fail("tensor \"{}\" is none", name);
    header.entries.push_back({name, &safetensors::element_type_of(tensor.dtype()), tensor.shape()});
  }
  std::stable_sort(
      header.entries.begin(), header.entries.end(),
      [](const auto& left, const auto& right) { return left.type->size > right.type->size; });
  std::int64_t offset = 0;
  for (safetensors::Entry& entry : header.entries) {
    entry.begin = offset;
    offset += tensors.at(entry.name).numel() * static_cast<std::int64_t>(entry.type->size);
    entry.end = offset;
  }
  return header;
}

std::string_view bytes_at(const void* data, std::size_t count) {
  return {static_cast<const char*>(data), count};
}

void write_tensor_file(const std::filesystem::path& path, const TensorMap& tensors,
                       const Metadata& metadata) {
  const safetensors::Header header = lay_out_file(tensors, metadata);
  const std::string text = safetensors::format_header(header);
  const std::uint64_t length = text.size();

  AtomicFile file(path);
  file.write(bytes_at(&length, 8));
  file.write(text);
  for (const safetensors::Entry& entry : header.entries) {
    const Tensor tensor = tensors.at(entry.name).detach().contiguous();
    with_element(tensor.dtype(), [&]<typename T>() {
      file.write(bytes_at(tensor.data<T>(), entry.end - entry.begin));
    });
  }
  file.commit();
}

template <typename Body>
auto with_path_in_errors(std::string_view op, const std::filesystem::path& path, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail("{}: {}: {}", op, path.string(), error.what());
  }
}

}  // namespace

void save_tensors(const std::filesystem::path& path, const TensorMap& tensors,
                  const Metadata& metadata) {
  with_path_in_errors("save_tensors", path, [&] { write_tensor_file(path, tensors, metadata); });
}

TensorMap load_tensors(const std::filesystem::path& path) {
  return with_path_in_errors("load_tensors", path,
                             [&] { return TensorFileReader(path).read_tensors(); });
}

Metadata load_metadata(const std::filesystem::path& path) {
  return with_path_in_errors("load_metadata", path,
                             [&] { return TensorFileReader(path).metadata(); });
}

}  // namespace linnet::nn
