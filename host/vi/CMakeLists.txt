# Needs the components core and readers.
haarflow_component(regression SOURCES classes.cpp regression.cpp LIBRARIES fmt::fmt)
haarflow_component(regression_reader SOURCES read.cpp LIBRARIES fmt::fmt) # Needs inputs too.
haarflow_component(descents
  SOURCES evidence.cpp model.cpp optimum.cpp plan.cpp self_check.cpp verdicts.cpp vi.cpp
  LIBRARIES fmt::fmt)
haarflow_component(vi_files SOURCES vi_files.cpp LIBRARIES fmt::fmt)
