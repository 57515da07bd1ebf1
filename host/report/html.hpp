#pragma once

#include <string>
#include <vector>

#include "host/report/page.hpp"

namespace haarflow::figures {

/// report.html: one file, with no script and nothing to fetch. `svgs` holds a picture for each of the page's figures.
std::string html_page(const SavedRun& run, const Page& page, const std::vector<std::string>& svgs);

}  // namespace haarflow::figures
