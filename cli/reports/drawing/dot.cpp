// A diagram in Graphviz's language. Names appear only in quoted labels.
#include "cli/output/console.hpp"
#include "cli/reports/drawing/diagram.hpp"

namespace ingot::cli {
namespace {

/// Keeps mostly the end, where exporters' names differ.
std::string elided(std::string_view line) {
  constexpr size_t head = 16;
  constexpr size_t tail = 52;
  if (line.size() <= head + tail + 4) return std::string(line);
  const auto letter_start = [&](size_t position) {
    for (int step = 0; step < 3 && character_count(line.substr(position, 1)) == 0; ++step) --position;
    return position;
  };
  return fmt::format("{}...{}", line.substr(0, letter_start(head)),
                     line.substr(letter_start(line.size() - tail)));
}

/// Graphviz reads backslashes and HTML's entities in a label.
std::string escaped(std::string_view line) {
  std::string text;
  for (const char letter : printable(elided(line))) {
    switch (letter) {
      case '"': text += "\\\""; break;
      case '\\': text += "\\\\"; break;
      case '&': text += "&amp;"; break;
      default: text += letter;
    }
  }
  return text;
}

/// A heading in the middle, and the other lines at the left.
std::string label_of(const Diagram::Item& item) {
  std::string label;
  for (const std::string& line : item.lines) {
    label += escaped(line) + (&line == item.lines.data() || item.kind == Diagram::Kind::port ? "\\n" : "\\l");
  }
  return label;
}

std::string_view style_of(Diagram::Kind kind) {
  using enum Diagram::Kind;
  switch (kind) {
    case port: return R"(style="filled,rounded,bold", fillcolor="#d9f0d3")";
    case host_call: return R"(fillcolor="#fdd9b5", penwidth=2)";
    case external: return R"(shape=component, fillcolor="#e7d4e8")";
    case copy: return R"(shape=ellipse, fillcolor="#ffffff")";
    case transfer: return R"(shape=ellipse, fillcolor="#fdd9b5", penwidth=2)";
    case control: return R"(shape=hexagon, fillcolor="#fff7bc")";
    default: return R"(fillcolor="#deebf7")";
  }
}

std::string_view style_of(Diagram::Edge::Kind kind) {
  if (kind == Diagram::Edge::Kind::tensor) return "";
  return kind == Diagram::Edge::Kind::size ? ", style=dotted" : ", style=dashed, constraint=false";
}

}  // namespace

std::string to_dot(const Diagram& diagram) {
  std::string dot = R"(digraph plan {
  graph [fontname="sans-serif", fontsize=12, labeljust=l, ranksep=0.3];
  node [fontname="sans-serif", fontsize=10, shape=box, style=filled];
  edge [fontname="sans-serif", fontsize=9];
)";
  size_t depth = 1;
  const auto add_line = [&](const std::string& line) { dot += std::string(2 * depth, ' ') + line + '\n'; };
  for (size_t number = 0; number < diagram.items.size(); ++number) {
    const Diagram::Item& item = diagram.items[number];
    if (item.kind == Diagram::Kind::cluster) {
      add_line(fmt::format("subgraph cluster_{} {{", number));
      ++depth;
      add_line(fmt::format("label=\"{}\";", escaped(item.lines.front())));
    } else if (item.kind == Diagram::Kind::end) {
      --depth;
      add_line("}");
    } else {
      add_line(fmt::format("n{} [label=\"{}\", {}];", number, label_of(item), style_of(item.kind)));
    }
  }
  for (const auto& [from, to, kind, label] : diagram.edges) {
    add_line(fmt::format("n{} -> n{} [label=\" {}\"{}];", from, to, escaped(label), style_of(kind)));
  }
  return dot + "}\n";
}

}  // namespace ingot::cli
