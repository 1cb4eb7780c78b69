/** @import { SavedZone } from "../zone-editing/records.js" */
import { linkTo } from "../core/address.js";
import { element } from "../core/dom.js";
import { compareNames, counted, dotted, length } from "../core/format.js";
import { NO_PERIOD } from "../core/period.js";
import { RecordList } from "../editing/record-list.js";
import { addButton } from "../editing/record-table.js";
import { NO_PLACE } from "../places/question.js";
import { countCorners, draftOf } from "../zone-editing/draft.js";
import { spellPartsAndHoles } from "../zone-editing/instructions.js";
import { deleteZone, loadZones } from "../zone-editing/records.js";
import { drawZone, editZone, mayEditZone } from "../zone-editing/requests.js";

/** @param {SavedZone} zone */
function describeShape(zone) {
  const draft = draftOf(zone);
  if (draft.kind === "circle") return `Circle · radius ${length(draft.radiusM)}`;
  return dotted("Polygon", counted(countCorners(draft), "corner"), spellPartsAndHoles(draft));
}

/**
 * With no camera in the link, the map moves to the zone.
 * @param {SavedZone} zone
 */
function linkToZone({ name }) {
  const href = linkTo({ ...NO_PERIOD, ...NO_PLACE, vehicle: null, at: null, zone: name }, "map");
  return element("a", { href, title: "Show on the map" }, element("bdi", {}, name));
}

export function zonesSection() {
  return new RecordList({
    label: "Zones",
    load: async (signal) => (await loadZones(signal)).sort((a, b) => compareNames(a.name, b.name)),
    nameOf: ({ name }) => name,
    wordsOf: ({ group }) => [group],
    columns: [
      { title: "Name", cell: linkToZone },
      { title: "Group", cell: ({ group }) => group },
      { title: "Shape", cell: describeShape },
    ],
    actions: (zone) => [
      mayEditZone(zone) && { label: "Edit", run: () => editZone(zone.name) },
      mayEditZone(zone) && { label: "Delete", run: () => deleteZone(zone) },
    ],
    tools: [addButton("Draw a zone", () => drawZone())],
    empty: [
      "No zones yet",
      "Draw one around your depot. Log books then name it, and a rule can tell you who comes and goes.",
    ],
  });
}
