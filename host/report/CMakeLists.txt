haarflow_component(report
  SOURCES analyze_page.cpp axis.cpp canvas.cpp gallery_script.cpp gnuplot.cpp html.cpp input_curves.cpp layout.cpp
          linear_page.cpp notation.cpp plot_script.cpp report.cpp saved_array.cpp saved_csv.cpp saved_run.cpp
          scan_page.cpp study_curves.cpp study_page.cpp sweep_page.cpp theorem3_figure.cpp train_page.cpp vi_page.cpp
  LIBRARIES fmt::fmt FastFloat::fast_float nlohmann_json::nlohmann_json OpenSSL::Crypto)
