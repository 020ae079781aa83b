linnet_add_library(data)

# stb is compiled into the library, so only its headers are needed, and only here.
find_path(LINNET_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
target_include_directories(linnet_data SYSTEM PRIVATE ${LINNET_STB_INCLUDE_DIR})

find_package(PkgConfig REQUIRED)
set(modules zlib libexif)

macro(linnet_optional_decoder name module)
  option(LINNET_WITH_${name} "Decode with ${module} if it is installed" ON)
  if(LINNET_WITH_${name})
    pkg_check_modules(LINNET_${name} ${module})
    if(LINNET_${name}_FOUND)
      list(APPEND modules ${module})
      target_compile_definitions(linnet_data PRIVATE LINNET_WITH_${name})
    endif()
  endif()
endmacro()

linnet_optional_decoder(JPEG libjpeg)
linnet_optional_decoder(WEBP libwebpdemux)
linnet_optional_decoder(HEIF libheif)
if(LINNET_WITH_WEBP AND LINNET_WEBP_FOUND)
  list(APPEND modules libwebp)
endif()

# Whoever links the static library needs these too, so the installed package repeats this call:
#   pkg_check_modules(LINNET_DATA REQUIRED QUIET IMPORTED_TARGET @LINNET_DATA_MODULES@)
set(LINNET_DATA_MODULES "${modules}" CACHE INTERNAL "The pkg-config modules that linnet::data links")
pkg_check_modules(LINNET_DATA REQUIRED QUIET IMPORTED_TARGET ${LINNET_DATA_MODULES})
target_link_libraries(linnet_data PUBLIC linnet::core PRIVATE PkgConfig::LINNET_DATA)
