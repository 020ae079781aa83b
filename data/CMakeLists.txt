linnet_add_library(data)
linnet_optimise_lightly(linnet_data EXCEPT src/codec_*.cpp src/copies.cpp src/decode.cpp src/draw.cpp
                        src/glance.cpp src/loader.cpp src/mirrors.cpp src/store.cpp src/boxes/scene.cpp
                        src/masks/legend.cpp)

# stb is compiled into the library, so only its headers are needed, and only here.
find_path(LINNET_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
target_include_directories(linnet_data SYSTEM PRIVATE ${LINNET_STB_INCLUDE_DIR})

find_package(PkgConfig REQUIRED)
set(modules zlib libexif)

# A further argument is the least version, as in ">=4.5".
macro(linnet_optional_module name module)
  option(LINNET_WITH_${name} "Use ${module} if it is installed" ON)
  if(LINNET_WITH_${name})
    pkg_check_modules(LINNET_${name} ${module}${ARGN})
    if(LINNET_${name}_FOUND)
      list(APPEND modules ${module})
      target_compile_definitions(linnet_data PRIVATE LINNET_WITH_${name})
    endif()
  endif()
endmacro()

linnet_optional_module(JPEG libjpeg)
linnet_optional_module(WEBP libwebpdemux)
linnet_optional_module(HEIF libheif)
linnet_optional_module(TIFF libtiff-4 >=4.5)
linnet_optional_module(UNICODE libutf8proc)
linnet_optional_module(XML pugixml)
linnet_optional_module(YAML yaml-cpp)
if(LINNET_WITH_WEBP AND LINNET_WEBP_FOUND)
  list(APPEND modules libwebp)
endif()

# Whoever links the static library needs these too, so the installed package repeats this call:
#   pkg_check_modules(LINNET_DATA REQUIRED QUIET IMPORTED_TARGET @LINNET_DATA_MODULES@)
set(LINNET_DATA_MODULES "${modules}" CACHE INTERNAL "The pkg-config modules that linnet::data links")
pkg_check_modules(LINNET_DATA REQUIRED QUIET IMPORTED_TARGET ${LINNET_DATA_MODULES})
target_link_libraries(linnet_data PUBLIC linnet::pixels
                      PRIVATE PkgConfig::LINNET_DATA)

# libcsv has no pkg-config module.
option(LINNET_WITH_CSV "Read tables with libcsv, if it is installed" ON)
set(has_csv OFF)
if(LINNET_WITH_CSV)
  find_path(LINNET_CSV_INCLUDE_DIR csv.h)
  find_library(LINNET_CSV_LIBRARY csv)
  if(LINNET_CSV_INCLUDE_DIR AND LINNET_CSV_LIBRARY)
    set(has_csv ON)
    target_include_directories(linnet_data SYSTEM PRIVATE ${LINNET_CSV_INCLUDE_DIR})
    target_link_libraries(linnet_data PRIVATE ${LINNET_CSV_LIBRARY})
    target_compile_definitions(linnet_data PRIVATE LINNET_WITH_CSV)
  endif()
endif()
set(LINNET_HAS_CSV ${has_csv} CACHE INTERNAL "Whether linnet::data links libcsv")
