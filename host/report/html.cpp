#include <openssl/evp.h>
#include "host/report/page.hpp"

namespace haarflow::figures {
namespace {

constexpr const char* kDash = "–";
constexpr const char* kNoBreakSpace = "\u00A0";

struct Marks {
  std::string_view begin;
  std::string_view end;
};

/// Scripts do not nest, but may hold italics.
std::string translate(std::string_view notation, Marks italic, Marks raised, Marks lowered) {
  std::string text;
  bool in_italics = false;
  std::string_view script_end;
  for (std::size_t i = 0; i < notation.size(); ++i) {
    const char c = notation[i];
    if (c == '$') {
      in_italics = !in_italics;
      text += in_italics ? italic.begin : italic.end;
    } else if ((c == '^' || c == '_') && notation.substr(i + 1).starts_with('{')) {
      const Marks& script = c == '^' ? raised : lowered;
      text += script.begin;
      script_end = script.end;
      ++i;
    } else if (c == '}') {
      text += script_end;
    } else {
      text += c;
    }
  }
  return text;
}

std::string escape_marks(std::string_view text) {
  std::string html;
  for (const char c : text) {
    if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
      html += c;
    } else {
      html += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return html;
}

std::string escape_html(std::string_view bytes) { return escape_marks(printable(bytes)); }

std::string with_minus(const std::string& number) { return number.starts_with('-') ? "−" + number.substr(1) : number; }

// The policy is a second fence: whatever came into the page could neither run nor fetch.
constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { margin: 0 auto; padding: 2rem 1rem 3rem; max-width: 56rem; background: #fff; color: #1c1c1c;
       font: 1rem/1.55 Arial, "Liberation Sans", Helvetica, sans-serif; }
h1 { margin: .1rem 0 1rem; font-size: 1.75rem; line-height: 1.2; }
h2 { margin: 2.5rem 0 .6rem; font-size: 1.15rem; }
h1 + p { font-size: 1.1rem; }
sub, sup { line-height: 0; }
header, figcaption, footer, .note { color: #555; font-size: .9rem; }
figure { margin: 0; break-inside: avoid; }
figcaption { margin-top: .4rem; }
.wide { overflow-x: auto; }
img { display: block; margin: 0 auto; width: 100%; min-width: 36rem; }
img.half { min-width: 0; max-width: 28rem; }
table { border-collapse: collapse; border-block: 1.5px solid #333; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .6rem; text-align: right; }
td { white-space: nowrap; }
th:first-child { text-align: left; }
thead th { border-bottom: 1px solid #333; vertical-align: bottom; line-height: 1.3; }
tbody th { font-weight: normal; }
table:has(td + td) tbody th { white-space: nowrap; }
tbody tr:nth-child(even) { background: #f5f6f7; }
dl { display: grid; grid-template-columns: fit-content(45%) minmax(0, 1fr); gap: .15rem 1.2rem; font-size: .9rem; }
dt { color: #555; }
dd { margin: 0; }
dt, dd, header { overflow-wrap: anywhere; }
footer { margin-top: 2.5rem; padding-top: .8rem; border-top: 1px solid #ddd; }
@media print { img { min-width: 0; } h2 { break-after: avoid; } }
</style>
)";

constexpr const char* kFoot = R"( Each figure is in the run's folder as SVG and PNG.</footer>
</body>
</html>
)";

std::string base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return text;
}

/// As an image, an SVG can run no script, and its ids cannot meet those of another.
std::string figure_html(const Figure& figure, std::string_view svg) {
  return fmt::format(
      "<h2>{}</h2>\n<figure>\n<div class=\"wide\"><img{} alt=\"{}\" src=\"data:image/svg+xml;base64,{}\"></div>\n"
      "<figcaption>{} ({}.svg)</figcaption>\n</figure>\n",
      to_html(figure.title), figure.panels.size() == 1 ? " class=\"half\"" : "", escape_html(to_plain(figure.title)),
      base64(svg), to_html(figure.caption), escape_html(figure.name));
}

std::string table_html(const Table& table) {
  std::string html = fmt::format("<h2>{}</h2>\n<div class=\"wide\"><table>\n<thead><tr>", to_html(table.title));
  for (const std::string& name : table.header) html += fmt::format("<th scope=\"col\">{}</th>", to_html(name));
  html += "</tr></thead>\n<tbody>\n";
  for (const std::vector<std::string>& row : table.rows) {
    html += fmt::format("<tr><th scope=\"row\">{}</th>", (table.names_are_users ? escape_html : to_html)(row.front()));
    for (std::size_t i = 1; i < row.size(); ++i) html += fmt::format("<td>{}</td>", to_html(row[i]));
    html += "</tr>\n";
  }
  return html + fmt::format("</tbody>\n</table></div>\n<p class=\"note\">{}</p>\n", to_html(table.caption));
}

/// Both texts may come from the folder.
std::string fact(std::string_view name, std::string_view value) {
  return fmt::format("<dt>{}</dt><dd>{}</dd>\n", escape_html(name), escape_html(value));
}

std::string inputs_html(const SavedRun& run) {
  std::string facts;
  for (const auto& [key, text, number] : run.fields()) {
    if (!key.starts_with("inputs.")) continue;
    const std::string name = key.substr(key.rfind('.') + 1);
    facts += fact(name == "path" ? "file" : name == "sha256" ? "SHA-256" : name, text);
  }
  return "<h2>Input files</h2>\n" +
         (facts.empty() ? "<p class=\"note\">This run read no file.</p>\n" : "<dl>\n" + facts + "</dl>\n");
}

std::string options_html(const SavedRun& run) {
  constexpr std::string_view kPrefix = "options.";
  std::string facts;
  for (const auto& [key, text, number] : run.fields()) {
    if (!key.starts_with(kPrefix) || text.empty()) continue;
    facts += fact(key.substr(kPrefix.size()), text);
  }
  return "<h2>Options</h2>\n<dl>\n" + facts + "</dl>\n";
}

}  // namespace

std::string to_gnuplot(std::string_view notation) {
  std::string text = translate(notation, {"{/:Italic ", "}"}, {"^{", "}"}, {"_{", "}"});
  std::erase_if(text, [](char c) {
    return static_cast<unsigned char>(c) < ' ' || std::string_view("'\"`@\\").find(c) != std::string_view::npos;
  });
  return "'" + text + "'";
}

std::string to_html(std::string_view notation) {
  return translate(escape_marks(notation), {"<i>", "</i>"}, {"<sup>", "</sup>"}, {"<sub>", "</sub>"});
}

std::string to_plain(std::string_view notation) { return translate(notation, {}, {"^", ""}, {"_", ""}); }

std::string number_text(double value, int digits) {
  if (std::isnan(value)) return kDash;
  if (std::isinf(value)) return value > 0 ? "∞" : "−∞";
  if (value == 0) return "0";
  const std::string rounded = fmt::format("{:.{}e}", value, digits - 1);
  const std::size_t e = rounded.find('e');
  const int exponent = std::stoi(rounded.substr(e + 1));
  if (exponent >= -3 && exponent < 5) return fixed_text(value, std::max(digits - 1 - exponent, 0));
  return fmt::format("{0}{1}×{1}10^{{{2}}}", with_minus(rounded.substr(0, e)), kNoBreakSpace, fixed_text(exponent, 0));
}

std::string fixed_text(double value, int decimals) {
  return std::isnan(value) ? kDash : with_minus(fmt::format("{:.{}f}", value, decimals));
}

std::string count_text(double value) {
  if (!(value >= 1e4 && value < 1e19)) return value >= 1e19 ? number_text(value) : fixed_text(value, 0);
  std::string text = fixed_text(value, 0);
  for (std::ptrdiff_t place = std::ssize(text) - 3; place > 0; place -= 3) text.insert(place, kNoBreakSpace);
  return text;
}

std::string counted(double count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count_text(count), count == 1 ? one : many);
}

std::string html_page(const SavedRun& run, const Page& page, const std::vector<std::string>& svgs) {
  std::string html = kHead;
  html += fmt::format("<title>{}</title>\n</head>\n<body>\n<header>haarflow {}</header>\n<h1>{}</h1>\n",
                      escape_html(to_plain(page.title)), escape_html(run.text("command")), to_html(page.title));
  for (const std::string& paragraph : page.paragraphs) html += fmt::format("<p>{}</p>\n", to_html(paragraph));
  for (std::size_t i = 0; i < svgs.size(); ++i) html += figure_html(page.figures[i], svgs[i]);
  html += table_html(page.table);
  for (const Table& table : page.more_tables) html += table_html(table);
  html += inputs_html(run) + options_html(run);
  html += "<h2>Machine</h2>\n<dl>\n" + fact("back end", run.text("backend")) + fact("device", run.text("device")) +
          fact("seconds", fmt::format("{:.3g}", run.number("seconds"))) + fact("haarflow", run.text("version"));
  return html + fmt::format("</dl>\n<footer>{}{}", page.credit, kFoot);
}

}  // namespace haarflow::figures
