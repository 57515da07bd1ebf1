// Texts of figures and pages are written in one small notation: $S$ is italic, x^{2} raised, and x_{i} lowered.
#pragma once

#include <string>
#include <string_view>

namespace haarflow::figures {

/// A gnuplot string, with its quotes. Characters that could end it, or start a command or a macro, are left out.
std::string to_gnuplot(std::string_view notation);

std::string to_html(std::string_view notation);

/// Without the notation's marks.
std::string to_plain(std::string_view notation);

/// Any bytes as HTML that shows them and does nothing else, in an element or a quoted attribute.
std::string escape_html(std::string_view bytes);

// Numbers in the notation. NaN is a dash.

/// To `digits` significant digits, such as 0.0123 or 1.23 × 10^{−9}.
std::string number_text(double value, int digits = 3);
std::string fixed_text(double value, int decimals);
/// A whole number, its thousands parted from 10 000 on.
std::string count_text(double value);
/// Such as "1 input" or "640 inputs".
std::string counted(double count, std::string_view one, std::string_view many);

}  // namespace haarflow::figures
