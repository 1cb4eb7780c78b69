/** @import { Signal } from "../core/signal.js" */
/** @import { Status } from "../core/types.js" */
import { VIEWS, address, linkTo } from "../core/address.js";
import { byId, setText } from "../core/dom.js";
import { counted } from "../core/format.js";

const TITLES = {
  map: "Map",
  events: "Events",
  logbook: "Log book",
  reports: "Reports",
  operations: "Operations",
  manage: "Manage",
};

/** @param {Signal<Status>} status */
export function startNavigation(status) {
  address.watch(({ view: current }) => {
    document.title = `${TITLES[current]} · Trackyard`;
    for (const view of VIEWS) {
      const link = byId(`to-${view}`, HTMLAnchorElement);
      link.href = linkTo({}, view);
      link.ariaCurrent = view === current ? "page" : null;
      byId(`${view}-view`).hidden = view !== current;
    }
  });

  status.watch(({ alarms = [] }) => {
    const badge = byId("alarm-count");
    badge.hidden = alarms.length === 0;
    badge.title = badge.ariaLabel = counted(alarms.length, "alarm");
    setText(badge, String(alarms.length));
  });
}
