# No fused multiply-add and no reassociation: our own kernels then give the same bits on every instruction set.
function(sgdcast_compile_options target)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi
    $<$<BOOL:${SGDCAST_WERROR}>:-Werror>
    -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-semantic-interposition -fno-plt -fvisibility-inlines-hidden)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # It raises these falsely inside std::string.
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-stringop-overflow -Wno-array-bounds)
  endif()
endfunction()

function(sgdcast_precompile target)
  target_precompile_headers(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp)
endfunction()

# A layer is every source under the current folder but the EXCLUDE subfolders. It sees its own headers and those of
# the layers it links, so an include in the wrong direction does not compile.
function(sgdcast_layer target)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" EXCLUDE)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  foreach(folder IN LISTS layer_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "^${folder}/")
  endforeach()
  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(${target} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/include)
  endif()
  target_link_libraries(${target} PRIVATE fmt::fmt)
  target_compile_options(${target} PRIVATE -ffunction-sections)  # For order.ld.
  sgdcast_compile_options(${target})
  sgdcast_precompile(${target})
endfunction()

# For the project's own programs, which use the library's private headers.
function(sgdcast_link_internal target)
  target_link_libraries(${target} PRIVATE sgdcast fmt::fmt)
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:sgdcast_drivers,INTERFACE_INCLUDE_DIRECTORIES>)
  sgdcast_compile_options(${target})
endfunction()

# Writes OUTPUT, a list of {"name", "text"} initialisers, one for each file.
function(sgdcast_embed output)
  set(content "")
  foreach(file IN LISTS ARGN)
    get_filename_component(name ${file} NAME_WE)
    file(READ ${file} text)
    string(APPEND content "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(WRITE ${output}.new "${content}")
  file(COPY_FILE ${output}.new ${output} ONLY_IF_DIFFERENT)
endfunction()
