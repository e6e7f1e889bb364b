option(SGDCAST_FUZZ "Link the fuzz targets with libFuzzer; see scripts/fuzz" OFF)

foreach(name formula csv problem)
  if(SGDCAST_FUZZ)
    add_executable(fuzz_${name} ${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    # Compiled all the same, so that they keep up with the library.
    add_library(fuzz_${name} OBJECT ${name}.cpp)
    target_compile_options(fuzz_${name} PRIVATE -O0)
  endif()
  sgdcast_link_internal(fuzz_${name})
endforeach()
