# How scripts/wheel links the module. CMake reads this right after Linnet's `project`.

# libheif would bring video encoders along, x265 under the GPL among them.
set(LINNET_WITH_HEIF OFF CACHE BOOL "")
add_compile_definitions(EIGEN_MPL2_ONLY)

# GCC's libraries are linked in, so that the wheel neither bundles them nor needs new ones.
set(OpenMP_gomp_LIBRARY $ENV{PREFIX}/lib/libgomp.a CACHE FILEPATH "")
add_link_options(-static-libstdc++ -static-libgcc)

# An archive does not say what it needs itself. These are for libtiff and libcurl.
set(CMAKE_CXX_STANDARD_LIBRARIES
    "-L$ENV{PREFIX}/lib -lLerc -llzma -lzstd -lwebp -ljpeg -lssl -lcrypto -lz -ldl -lpthread -lrt")

# The map names every archive that gave code, for the check of licences.
string(APPEND CMAKE_MODULE_LINKER_FLAGS " -Wl,-Map=${PROJECT_BINARY_DIR}/native.map")
install(DIRECTORY $ENV{PREFIX}/../licenses/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/third-party)
