# Sets isa_definitions, with which core/ and ops/kernels/ are compiled. Unless LINNET_ALL_ISAS is on, they
# leave out the x86 instruction sets that this CPU does not use. The tests compare all of them, so they
# keep all. Under the sanitizers, where kernels compile slowly, they compare the best with the baseline.
set(isa_definitions "")
if(NOT LINNET_ALL_ISAS AND NOT CMAKE_CROSSCOMPILING AND (LINNET_SANITIZE OR NOT LINNET_BUILD_TESTS))
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -x c++ /dev/null
                  OUTPUT_VARIABLE cpu_macros ERROR_QUIET)
  # With AVX-512 but not its VNNI, products of bytes still run in AVX2.
  if(cpu_macros MATCHES __AVX512VNNI__)
    list(APPEND isa_definitions LINNET_WITHOUT_AVX2)
  elseif(cpu_macros MATCHES __x86_64__ AND NOT cpu_macros MATCHES __AVX512F__)
    list(APPEND isa_definitions LINNET_WITHOUT_AVX512)
  endif()
  if(NOT LINNET_BUILD_TESTS AND cpu_macros MATCHES __AVX2__ AND cpu_macros MATCHES __BMI2__)
    list(APPEND isa_definitions LINNET_WITHOUT_BASELINE)
  endif()
endif()
