export interface Line {
  number: number;
  text: string;
}

/** One row of a diff side by side. A row with neither side is the gap between two hunks. */
export interface Row {
  key: number;
  live?: Line;
  desired?: Line;
  changed: boolean;
}

/** Pairs the removed lines of a unified diff with the added ones that follow them. */
export function rowsOf(lines: string[]): Row[] {
  const rows: Row[] = [];
  let [live, desired] = [1, 1];
  // The first row that has a removed line and no added one yet.
  let unpaired = 0;
  for (const line of lines) {
    const [key, text] = [rows.length, line.slice(1)];
    if (line.startsWith("-")) {
      rows.push({ key, live: { number: live++, text }, changed: true });
    } else if (line.startsWith("+")) {
      const row = rows[unpaired] ?? { key, changed: true };
      row.desired = { number: desired++, text };
      rows[unpaired++] = row;
    } else if (line.startsWith("@@")) {
      const [, from, to] = /^@@ -(\d+)\S* \+(\d+)/.exec(line) ?? [];
      [live, desired] = [Number(from ?? live), Number(to ?? desired)];
      unpaired = key > 0 ? rows.push({ key, changed: false }) : 0;
    } else {
      unpaired = rows.push({
        key,
        live: { number: live++, text },
        desired: { number: desired++, text },
        changed: false,
      });
    }
  }
  return rows;
}

/** Splits text into what it begins with like other, the words that differ, and what it ends with like other. */
export function splitAtChange(text: string, other: string): [string, string, string] {
  const words = (line: string) => line.match(/[\p{L}\p{N}]+|./gsu) ?? [];
  const [mine, theirs] = [words(text), words(other)];
  const shortest = Math.min(mine.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < shortest && mine[start] === theirs[start]) start++;
  while (start + end < shortest && mine.at(-1 - end) === theirs.at(-1 - end)) end++;
  const rest = mine.length - end;
  return [mine.slice(0, start).join(""), mine.slice(start, rest).join(""), mine.slice(rest).join("")];
}
