sgdcast_layer(sgdcast_models)
target_link_libraries(sgdcast_models PUBLIC sgdcast_solvers PRIVATE ICU::uc)
