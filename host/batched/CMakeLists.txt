haarflow_component(batched SOURCES arrays.cpp haar.cpp operations.cpp LIBRARIES fmt::fmt)
