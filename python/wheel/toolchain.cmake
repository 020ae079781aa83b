# Keeps CMake to the libraries that were built for the wheel and to the old glibc. The system's own
# would tie the wheel to this machine, and bring code of unknown licences along.
set(CMAKE_SYSROOT $ENV{TOOLS}/$ENV{TRIPLE}/sysroot)
set(CMAKE_FIND_ROOT_PATH $ENV{PREFIX} ${CMAKE_SYSROOT} $ENV{PYTHON_PREFIX})
set(CMAKE_PREFIX_PATH $ENV{PREFIX})
set(CMAKE_IGNORE_PREFIX_PATH $ENV{PYTHON_PREFIX})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
