include(${CMAKE_CURRENT_LIST_DIR}/sgdcastTargets.cmake)
