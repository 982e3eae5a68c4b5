import { useMemo, useState } from "react";
import { useNarrow } from "../lib/narrow";
import { counted } from "../lib/text";
import { Button } from "../ui/Controls";
import { type Row, rowsOf, splitAtChange } from "./hunks";

const firstRows = 300;

type Side = "live" | "desired";

function Cells({ row, side }: { row: Row; side: Side }) {
  const [line, other] = side === "live" ? [row.live, row.desired] : [row.desired, row.live];
  if (!line) return <td className="absent" colSpan={2} />;
  const className = row.changed ? side : undefined;
  const [before, change, after] = row.changed && other ? splitAtChange(line.text, other.text) : [line.text, "", ""];
  return (
    <>
      <td className={`number ${className ?? ""}`}>{line.number}</td>
      <td className={`text ${className ?? ""}`}>
        {before}
        {change && (side === "live" ? <del>{change}</del> : <ins>{change}</ins>)}
        {after}
      </td>
    </>
  );
}

/** Side by side, or one above the other where there is no room. */
export function Lines({ lines }: { lines: string[] }) {
  const narrow = useNarrow();
  const [whole, setWhole] = useState(false);
  const rows = useMemo(() => rowsOf(lines), [lines]);
  const sides: Side[] = narrow ? ["live"] : ["live", "desired"];
  function render(row: Row) {
    if (!row.live && !row.desired) {
      return (
        <tr key={row.key}>
          <td className="gap" colSpan={2 * sides.length}>
            ⋯
          </td>
        </tr>
      );
    }
    const stacked = (["live", "desired"] as const).filter((side) => row[side] && (row.changed || side === "desired"));
    return (narrow ? stacked.map((side) => [side]) : [sides]).map((shown) => (
      <tr key={`${row.key} ${shown}`}>
        {shown.map((side) => (
          <Cells key={side} row={row} side={side} />
        ))}
      </tr>
    ));
  }
  return (
    <>
      <table className="lines">
        {sides.map((side) => (
          <colgroup key={side}>
            <col className="numbers" />
            <col />
          </colgroup>
        ))}
        <thead>
          <tr>
            {(narrow ? ["− Live, + desired"] : ["Live", "Desired"]).map((head) => (
              <th key={head} colSpan={2} scope="colgroup">
                {head}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{(whole ? rows : rows.slice(0, firstRows)).flatMap(render)}</tbody>
      </table>
      {!whole && rows.length > firstRows && (
        <p className="difference-note">
          <Button onClick={() => setWhole(true)}>Show {counted(rows.length - firstRows, "more line")}</Button>
        </p>
      )}
    </>
  );
}
