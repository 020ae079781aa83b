# Shared by the scripts beside it, which source it.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=${LINNET_BUILD_DIR:-$root/build}
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}

build_packages=(g++ make ninja-build cmake pkg-config libhwy-dev libfmt-dev nlohmann-json3-dev libcli11-dev
                libstb-dev zlib1g-dev libexif-dev libjpeg-dev libpng-dev libwebp-dev libheif-dev
                libutf8proc-dev libonnx-dev libprotobuf-dev libopenmpi-dev openmpi-bin
                libcurl4-openssl-dev libeigen3-dev libtiff-dev libcsv-dev libpugixml-dev
                libyaml-cpp-dev libssl-dev)
test_packages=(libgtest-dev libgmock-dev openssl)

has_apt() { command -v apt-get >/dev/null; }

# Installs those of the named Debian packages that are missing. Does nothing without apt.
install_packages() {
  has_apt || return 0
  local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing with apt: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

name_packages() {
  cat >&2 <<'END'
Without apt, install Linnet's dependencies yourself:
  Fedora  sudo dnf install gcc-c++ make cmake pkgconf highway-devel fmt-devel json-devel \
              cli11-devel stb-devel zlib-devel libexif-devel libjpeg-turbo-devel libwebp-devel \
              libheif-devel gtest-devel gmock-devel eigen3-devel onnx-devel protobuf-devel \
              openmpi-devel utf8proc-devel libcurl-devel libtiff-devel libcsv-devel \
              pugixml-devel yaml-cpp-devel libpng-devel openssl-devel
  macOS   brew install cmake pkgconf libomp highway fmt nlohmann-json cli11 libexif jpeg-turbo \
              webp libheif googletest eigen onnx protobuf open-mpi utf8proc libtiff libcsv \
              pugixml yaml-cpp libpng openssl
          git clone https://github.com/nothings/stb ~/stb
          export CMAKE_INCLUDE_PATH=~/stb OpenMP_ROOT=$(brew --prefix libomp)
END
}

# Installs what the library needs and configures the build folder. Arguments go to CMake.
configure() {
  install_packages "${build_packages[@]}"
  # A new folder gets only the kernels that this CPU uses, and Ninja, which keeps every core busy.
  local first=()
  if [[ ! -f $build_dir/CMakeCache.txt ]]; then
    first=(-DLINNET_ALL_ISAS=OFF)
    if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  fi
  cmake -S "$root" -B "$build_dir" --log-level=WARNING ${first[@]+"${first[@]}"} "$@" && return
  has_apt || name_packages
  return 1
}

# Builds the named targets, or all of them.
build() { cmake --build "$build_dir" --parallel "$jobs" ${1:+--target "$@"}; }

# Takes a folder and a count, and writes two classes of as many images of noise, for a check to train on.
put_noise_classes() {
  local class number
  for class in first second; do
    mkdir -p "$1/$class"
    for ((number = 1; number <= $2; ++number)); do
      { echo "P5 32 32 255" && head -c 1024 /dev/urandom; } >"$1/$class/$number.pgm"
    done
  done
}
