haarflow_component(report
  SOURCES analyze_page.cpp axis.cpp gnuplot.cpp html.cpp input_curves.cpp layout.cpp notation.cpp plot_script.cpp
          report.cpp saved_csv.cpp saved_run.cpp scan_page.cpp sweep_page.cpp theorem3_figure.cpp
  LIBRARIES fmt::fmt FastFloat::fast_float nlohmann_json::nlohmann_json OpenSSL::Crypto)
