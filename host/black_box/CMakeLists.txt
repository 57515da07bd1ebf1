haarflow_component(black_box
  SOURCES assessment.cpp base.cpp black_box.cpp descent.cpp plan.cpp target.cpp
  LIBRARIES fmt::fmt)
