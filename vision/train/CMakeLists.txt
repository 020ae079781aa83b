cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH vision)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ${vision}/tasks/*.cpp)
list(FILTER sources EXCLUDE REGEX "/tasks/[a-z]+/predict[^/]*$")
linnet_add_library(train ${sources})
target_link_libraries(linnet_train PUBLIC linnet::runtime linnet::data linnet::deploy)
linnet_optimise_lightly(linnet_train EXCEPT src/eigenvectors.cpp distributed/gradient_sum.cpp
                        ${vision}/tasks/detect/average_precision.cpp ${vision}/tasks/detect/loss.cpp
                        ${vision}/tasks/segment/train.cpp ${vision}/tasks/segment/overlay.cpp
                        ${vision}/tasks/classify/heat_map.cpp)

find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(CURL 7.62 REQUIRED)
find_package(OpenSSL 1.1 REQUIRED COMPONENTS Crypto)
target_link_libraries(linnet_train PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> CURL::libcurl OpenSSL::Crypto)
target_compile_definitions(linnet_train PRIVATE LINNET_VERSION="${PROJECT_VERSION}")

option(LINNET_WITH_MPI "Train on several processes with MPI, if it is installed" ON)
set(LINNET_MPI_MODULE ompi-c CACHE STRING "The pkg-config module of MPI's C library")
set(has_mpi OFF)
if(LINNET_WITH_MPI)
  find_package(PkgConfig REQUIRED)
  # Whoever links the static library needs it too, so the installed package repeats this call.
  pkg_check_modules(LINNET_MPI IMPORTED_TARGET GLOBAL ${LINNET_MPI_MODULE})
  if(LINNET_MPI_FOUND)
    set(has_mpi ON)
    target_link_libraries(linnet_train PRIVATE PkgConfig::LINNET_MPI)
    target_compile_definitions(linnet_train PRIVATE LINNET_WITH_MPI OMPI_SKIP_MPICXX
                               MPICH_SKIP_MPICXX)
  endif()
endif()
set(LINNET_HAS_MPI ${has_mpi} CACHE INTERNAL "Whether linnet::train links MPI")
