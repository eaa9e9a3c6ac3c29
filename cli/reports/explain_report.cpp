#include "cli/reports/explain_report.hpp"

#include "cli/output/console.hpp"

namespace ingot::cli {
namespace {

std::string site_text(const Explanation::Site& site) {
  if (!site.call) return site.nodes.empty() ? site.name : site.name + " for " + in_quotes(site.nodes.front());
  return fmt::format("call {} ({})", *site.call, site.name);
}

void print_neighbours(std::string_view relation, const std::vector<Explanation::Neighbour>& neighbours) {
  for (const auto& [site, node, reasons] : neighbours) {
    print_line("    not fused with its {}, {}{}:", relation, site_text(site),
               node.empty() ? "" : ", at " + in_quotes(node));
    for (const Explanation::Reason& reason : reasons) print_line("      {}", reason.text);
  }
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json::Fields site_fields(const Explanation::Site& site) {
  if (!site.call) return {{"step", site.name}, {"nodes", Json::array(site.nodes)}};
  return {{"call", *site.call},
          {"kernel", site.name},
          {"device", site.device},
          {"nodes", Json::array(site.nodes)}};
}

Json neighbour_json(const Explanation::Neighbour& neighbour) {
  const auto reason_json = [](const Explanation::Reason& reason) {
    return Json::object({{"rule", reason.rule}, {"text", reason.text}});
  };
  Json::Fields fields = site_fields(neighbour.site);
  fields.emplace_back("at", or_null(neighbour.node));
  fields.emplace_back("reasons", Json::array(neighbour.reasons, reason_json));
  return Json::object(fields);
}

Json place_json(const Explanation::Place& place) {
  Json::Fields fields = site_fields(place.site);
  fields.emplace_back("producers", Json::array(place.producers, neighbour_json));
  fields.emplace_back("consumers", Json::array(place.consumers, neighbour_json));
  return Json::object(fields);
}

Json event_json(const Explanation::Event& event) {
  return Json::object({{"kind", event.kind},
                       {"pass", or_null(event.pass)},
                       {"other", or_null(event.other)},
                       {"text", event.text}});
}

}  // namespace

void print_explanation(const Explanation& explanation) {
  print_line("{}{}node {}", explanation.op_type, explanation.op_type.empty() ? "" : " ",
             in_quotes(explanation.node));
  for (const Explanation::Event& event : explanation.events) {
    print_line("  {}{}{}", event.pass, event.pass.empty() ? "" : ": ", event.text);
  }
  for (const auto& [site, producers, consumers] : explanation.places) {
    if (site.call) {
      print_line("  {} runs on the {}", site_text(site), site.device == "gpu" ? "GPU" : "CPU");
      print_line("    nodes: {}", join(site.nodes, ", ", in_quotes));
    } else if (!producers.empty() || !consumers.empty()) {
      print_line("  {}", site_text(site));
    }
    print_neighbours("producer", producers);
    print_neighbours("consumer", consumers);
  }
}

Json explanation_json(const Explanation& explanation) {
  return Json::object({{"node", explanation.node},
                       {"op_type", or_null(explanation.op_type)},
                       {"events", Json::array(explanation.events, event_json)},
                       {"places", Json::array(explanation.places, place_json)}});
}

}  // namespace ingot::cli
