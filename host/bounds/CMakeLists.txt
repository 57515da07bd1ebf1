haarflow_component(bounds SOURCES bounds.cpp spectra.cpp LIBRARIES fmt::fmt)
