haarflow_component(core SOURCES core/cholesky.cpp core/device.cpp core/limits.cpp LIBRARIES fmt::fmt)
add_subdirectory(inputs)
