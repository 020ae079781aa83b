linnet_add_library(data)
linnet_optimise_lightly(linnet_data EXCEPT codecs/*.cpp src/copies.cpp src/draw.cpp
                        src/image_stats.cpp src/loader.cpp src/related.cpp src/signature.cpp
                        src/sketch_search.cpp src/store.cpp boxes/outlines.cpp
                        src/batch_job.cpp src/pipeline.cpp src/samplers.cpp masks/legend.cpp)

# stb is compiled into the library, so only its headers are needed, and only here.
find_path(LINNET_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
# libcsv has no pkg-config module.
find_path(LINNET_CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(LINNET_CSV_LIBRARY csv REQUIRED)
target_include_directories(linnet_data SYSTEM PRIVATE ${LINNET_STB_INCLUDE_DIR}
                           ${LINNET_CSV_INCLUDE_DIR})

find_package(PkgConfig REQUIRED)
pkg_check_modules(LINNET_TIFF REQUIRED QUIET libtiff-4>=4.5)
set(modules zlib libexif libjpeg libpng libtiff-4 libutf8proc libwebp libwebpdemux pugixml yaml-cpp)

option(LINNET_WITH_HEIF "Use libheif if it is installed" ON)
if(LINNET_WITH_HEIF)
  pkg_check_modules(LINNET_HEIF libheif)
  if(LINNET_HEIF_FOUND)
    list(APPEND modules libheif)
    target_compile_definitions(linnet_data PRIVATE LINNET_WITH_HEIF)
  endif()
endif()

# Whoever links the static library needs these too, so the installed package repeats this call:
#   pkg_check_modules(LINNET_DATA REQUIRED QUIET IMPORTED_TARGET @LINNET_DATA_MODULES@)
set(LINNET_DATA_MODULES "${modules}" CACHE INTERNAL "The pkg-config modules that linnet::data links")
pkg_check_modules(LINNET_DATA REQUIRED QUIET IMPORTED_TARGET ${LINNET_DATA_MODULES})
find_package(Iconv REQUIRED)
target_link_libraries(linnet_data PUBLIC linnet::image
                      PRIVATE PkgConfig::LINNET_DATA ${LINNET_CSV_LIBRARY} ${Iconv_LIBRARIES})
