# Needs the components core and readers.
haarflow_component(regression SOURCES classes.cpp regression.cpp LIBRARIES fmt::fmt)
