# Sets isa_definitions, with which core/ and kernels/ are compiled. Unless LINNET_ALL_ISAS is on, they
# limit the kernels to the x86 instruction sets that this CPU uses. The tests compare all, so keep all.
set(isa_definitions "")
if(NOT LINNET_ALL_ISAS AND NOT LINNET_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -x c++ /dev/null
                  OUTPUT_VARIABLE cpu_macros ERROR_QUIET)
  if(cpu_macros MATCHES __AVX512VNNI__)
    set(isa_definitions LINNET_WITHOUT_BASELINE LINNET_WITHOUT_AVX2)
  elseif(cpu_macros MATCHES __AVX512F__)  # Without VNNI, products of bytes still run in AVX2.
    set(isa_definitions LINNET_WITHOUT_BASELINE)
  elseif(cpu_macros MATCHES __AVX2__ AND cpu_macros MATCHES __FMA__ AND cpu_macros MATCHES __BMI2__)
    set(isa_definitions LINNET_WITHOUT_BASELINE LINNET_WITHOUT_AVX512)
  endif()
endif()
