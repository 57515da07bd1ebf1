haarflow_component(readers SOURCES ../io/quote.cpp LIBRARIES fmt::fmt)
haarflow_component(inputs
  SOURCES factorizer.cpp families.cpp given.cpp inputs.cpp spectrum.cpp
  LIBRARIES fmt::fmt)
