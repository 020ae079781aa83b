linnet_add_library(kernels)
target_link_libraries(linnet_kernels PRIVATE linnet::core)
# The kernels need only Highway's headers, once its assertions are off.
target_compile_definitions(linnet_kernels PRIVATE HWY_IS_DEBUG_BUILD=0)
target_include_directories(linnet_kernels SYSTEM PRIVATE
                           $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)

# Highway includes each file once per instruction set, so none can join a unity build.
set_target_properties(linnet_kernels PROPERTIES UNITY_BUILD OFF)
target_precompile_headers(linnet_kernels PRIVATE precompiled.h)
target_compile_definitions(linnet_kernels PRIVATE ${isa_definitions})

# A multiply and an add must stay two roundings, for equal bytes on every CPU.
file(GLOB packed CONFIGURE_DEPENDS packed/*.cpp)
set_source_files_properties(${packed} PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

# GCC would copy pairs of fields that were just stored with one wide load, which then waits for every
# store before it to reach the cache.
target_compile_options(linnet_kernels PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)

# A curve is a long chain of steps, which the CPU overlaps better if two are interleaved.
set_source_files_properties(tile/tile_reader.cpp PROPERTIES COMPILE_OPTIONS
                            "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

# These checks force vectors out of registers, which makes the kernels far slower to compile and run.
if(LINNET_SANITIZE)
  target_compile_options(linnet_kernels PRIVATE -fno-sanitize=null,object-size,pointer-overflow
                         -fno-sanitize-address-use-after-scope)
endif()
