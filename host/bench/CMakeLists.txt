haarflow_component(measure SOURCES bench.cpp measure.cpp LIBRARIES fmt::fmt)
