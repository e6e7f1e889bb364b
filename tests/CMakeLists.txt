find_package(doctest REQUIRED CONFIG)

# fuzz/ needs Clang's libFuzzer, and outside/ is built against an installed copy.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^(fuzz|outside)/")

add_executable(sgdcast_tests ${sources})
sgdcast_link_internal(sgdcast_tests)
sgdcast_precompile(sgdcast_tests)
target_link_libraries(sgdcast_tests PRIVATE doctest::doctest)
target_include_directories(sgdcast_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# The time goes into the library, so optimising the tests would only slow the build.
target_compile_options(sgdcast_tests PRIVATE -O0)
target_compile_definitions(sgdcast_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
set_source_files_properties(support.cpp PROPERTIES COMPILE_DEFINITIONS
  "SGDCAST_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";SGDCAST_PROGRAM=\"$<TARGET_FILE:sgdcast_cli>\"")
add_dependencies(sgdcast_tests sgdcast_cli)

# One entry a file, so that they run side by side and a crash names its file.
list(REMOVE_ITEM sources main.cpp support.cpp)
foreach(source IN LISTS sources)
  string(REGEX REPLACE "\\.cpp$" "" name ${source})
  add_test(NAME ${name} COMMAND sgdcast_tests --source-file=*tests/${source})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 FAIL_REGULAR_EXPRESSION "test cases: +0 \\|")
endforeach()

add_subdirectory(fuzz)

# The Python tests build these against an installed copy. This target only gives the linter their flags.
file(GLOB outside CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/outside/*.cpp)
add_library(outside_examples OBJECT EXCLUDE_FROM_ALL ${outside})
target_link_libraries(outside_examples PRIVATE sgdcast Eigen3::Eigen)
