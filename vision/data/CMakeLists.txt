linnet_add_library(data)
linnet_optimise_lightly(linnet_data EXCEPT codecs/*.cpp src/copies.cpp src/draw.cpp
                        src/glance.cpp src/loader.cpp src/related.cpp src/signature.cpp
                        src/sketch_search.cpp src/store.cpp boxes/outlines.cpp boxes/scene.cpp
                        masks/legend.cpp)

# stb is compiled into the library, so only its headers are needed, and only here.
find_path(LINNET_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
# libcsv has no pkg-config module.
find_path(LINNET_CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(LINNET_CSV_LIBRARY csv REQUIRED)
target_include_directories(linnet_data SYSTEM PRIVATE ${LINNET_STB_INCLUDE_DIR}
                           ${LINNET_CSV_INCLUDE_DIR})

find_package(PkgConfig REQUIRED)
set(modules zlib libexif libjpeg libpng libutf8proc pugixml yaml-cpp)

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

linnet_optional_module(WEBP libwebpdemux)
linnet_optional_module(HEIF libheif)
linnet_optional_module(TIFF libtiff-4 >=4.5)
if(LINNET_WITH_WEBP AND LINNET_WEBP_FOUND)
  list(APPEND modules libwebp)
endif()

# Whoever links the static library needs these too, so the installed package repeats this call:
#   pkg_check_modules(LINNET_DATA REQUIRED QUIET IMPORTED_TARGET @LINNET_DATA_MODULES@)
set(LINNET_DATA_MODULES "${modules}" CACHE INTERNAL "The pkg-config modules that linnet::data links")
pkg_check_modules(LINNET_DATA REQUIRED QUIET IMPORTED_TARGET ${LINNET_DATA_MODULES})
find_package(Iconv REQUIRED)
target_link_libraries(linnet_data PUBLIC linnet::image
                      PRIVATE PkgConfig::LINNET_DATA ${LINNET_CSV_LIBRARY} ${Iconv_LIBRARIES})
