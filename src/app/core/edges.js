import { dotted } from "./format.js";

/**
 * Says so if a trip or a stop is only a part of one.
 * @param {{began_earlier: boolean, continues: boolean}} part
 */
export const edgeNote = (part) =>
  dotted(part.began_earlier && "began earlier", part.continues && "continues");
