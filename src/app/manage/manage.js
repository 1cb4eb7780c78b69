/** @import { Context, Section, SectionEntry } from "./sections.js" */
import { mayAdministerDepot } from "../core/account.js";
import { address, linkTo, watchAddress } from "../core/address.js";
import { byId, element, setText } from "../core/dom.js";
import { count } from "../core/format.js";
import { spellHeld } from "../fleet/first-steps.js";
import { SECTIONS } from "./sections.js";

const NOT_ALLOWED = "To change anything, sign in as a dispatcher or an admin.";

/** @param {Context["status"]} status */
function showHeldCount(status) {
  status.watch(({ devices: { held } }) => {
    const badge = byId("held-count");
    badge.hidden = held === 0;
    badge.title = spellHeld(held);
    badge.ariaLabel = badge.title;
    setText(badge, count(held));
  });
}

/** @param {SectionEntry[]} entries */
function listSections(entries) {
  const links = entries.map(({ title }) => element("a", {}, title));
  byId("manage-sections").append(...links);
  address.watch(({ view }) => {
    if (view !== "manage") return;
    entries.forEach(({ name }, index) => (links[index].href = linkTo({ section: name })));
  });
  return links;
}

/**
 * The Manage page, with the sections that this account may use.
 * @param {Context} context
 */
export function startManage(context) {
  const allowed = SECTIONS.filter(({ isAllowed }) => isAllowed());
  byId("to-manage").hidden = allowed.length === 0;
  if (allowed.length === 0) {
    setText(byId("manage-title"), "Manage");
    setText(byId("manage-purpose"), NOT_ALLOWED);
    return;
  }
  if (mayAdministerDepot()) showHeldCount(context.status);

  const links = listSections(allowed);
  /** @type {Section[]} */
  const opened = [];
  /** @type {Section | undefined} */
  let shown;

  /** @param {number} index */
  function open(index) {
    const { title, purpose, create } = allowed[index];
    setText(byId("manage-title"), title);
    setText(byId("manage-purpose"), purpose);
    links.forEach((link, each) => (link.ariaCurrent = each === index ? "page" : null));
    // On a phone, the sections are a strip that scrolls sideways.
    links[index].scrollIntoView({ block: "nearest", inline: "center" });
    byId("manage-view").scrollIntoView();
    opened[index] ??= create(context);
    shown = opened[index];
    byId("manage-section").replaceChildren(shown.node);
    shown.show();
  }

  watchAddress(
    ({ view, params }) => (view === "manage" ? (params.section ?? "") : null),
    (name) => {
      shown?.hide();
      if (name === null) return;
      const index = allowed.findIndex((entry) => entry.name === name);
      open(Math.max(0, index));
    },
  );
}
