file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.toml)
sgdcast_embed(${CMAKE_CURRENT_BINARY_DIR}/examples.inc ${examples})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(sgdcast_cli ${sources})
set_target_properties(sgdcast_cli PROPERTIES OUTPUT_NAME sgdcast)
sgdcast_link_internal(sgdcast_cli)
target_link_libraries(sgdcast_cli PRIVATE CLI11::CLI11)
target_include_directories(sgdcast_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# The examples find their data in ../share/sgdcast beside the program, in the build tree as when installed.
file(GLOB example_data CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/data/*)
foreach(file IN LISTS example_data)
  get_filename_component(name ${file} NAME)
  configure_file(${file} ${PROJECT_BINARY_DIR}/share/sgdcast/data/${name} COPYONLY)
endforeach()
