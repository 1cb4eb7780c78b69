/** Inside the answer's object and its array. */
const ROW_DEPTH = 2;

/**
 * Reads an answer such as `{"trips": [{…}, {…}], "complete": true}` as it arrives, since the whole
 * of it may be more than a page can hold.
 * @param {Response} response
 * @param {(row: any) => void} onRow
 * @returns {Promise<any>} The rest of the answer, with its array empty. It fails if cut short.
 */
export async function readRows(response, onRow) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let unfinishedRow = "";
  let depth = 0;
  let isInString = false;
  let isEscaped = false;

  /** @param {string} text */
  function scan(text) {
    let rowStart = 0;
    for (let at = 0; at < text.length; at++) {
      const letter = text[at];
      const depthBefore = depth;
      if (isEscaped) isEscaped = false;
      else if (letter === "\\") isEscaped = true;
      else if (letter === '"') isInString = !isInString;
      else if (!isInString && (letter === "{" || letter === "[")) depth++;
      else if (!isInString && (letter === "}" || letter === "]")) depth--;

      if (depth < ROW_DEPTH || depthBefore < ROW_DEPTH) {
        rest += letter;
      } else if (depthBefore === ROW_DEPTH) {
        rowStart = at;
      } else if (depth === ROW_DEPTH) {
        onRow(JSON.parse(unfinishedRow + text.slice(rowStart, at + 1)));
        unfinishedRow = "";
      }
    }
    if (depth > ROW_DEPTH) unfinishedRow += text.slice(rowStart);
  }

  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read())
    scan(chunk.value);
  return JSON.parse(rest);
}
