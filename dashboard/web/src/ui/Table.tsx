import "./table.css";
import { useWindowVirtualizer } from "@tanstack/react-virtual";
import {
  type CSSProperties,
  type KeyboardEvent,
  type ReactNode,
  useEffect,
  useLayoutEffect,
  useRef,
  useState,
} from "react";
import { useNarrow } from "../lib/narrow";
import { classes } from "../lib/text";

export interface Column<Row> {
  /** The style sheets size and place a column by the class col-NAME. */
  name: string;
  head: ReactNode;
  cell: (row: Row) => ReactNode;
}

interface Props<Row> {
  label: string;
  className: string;
  columns: Column<Row>[];
  rows: Row[];
  keyOf: (row: Row) => string;
  marked?: (row: Row) => boolean;
  /** The key of a row to scroll to. */
  reveal?: string;
}

function moveFocus(event: KeyboardEvent) {
  const row = event.target instanceof Element ? event.target.closest("tr") : null;
  const neighbour = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  const next = neighbour?.querySelector<HTMLElement>(event.target instanceof HTMLInputElement ? "input" : ".row-link");
  if (next) {
    event.preventDefault();
    next.focus();
  }
}

/** Renders only the rows that are near the window. */
export function Table<Row>({ label, className, columns, rows, keyOf, marked, reveal }: Props<Row>) {
  const body = useRef<HTMLTableSectionElement>(null);
  const [top, setTop] = useState(0);
  const height = useNarrow() ? 104 : 49;
  useLayoutEffect(() => setTop(Math.round((body.current?.getBoundingClientRect().top ?? 0) + scrollY)));
  const list = useWindowVirtualizer({
    count: rows.length,
    estimateSize: () => height,
    overscan: 8,
    scrollMargin: top,
    useFlushSync: false,
  });

  const revealed = reveal ? rows.findIndex((row) => keyOf(row) === reveal) : -1;
  const shown = useRef<string>(undefined);
  useEffect(() => {
    if (revealed < 0 || shown.current === reveal) return;
    shown.current = reveal;
    list.scrollToIndex(revealed, { align: "center" });
  }, [list, reveal, revealed]);

  const items = list.getVirtualItems();
  const above = (items[0]?.start ?? top) - top;
  const below = list.getTotalSize() - ((items.at(-1)?.end ?? top) - top);
  return (
    <div className="card table-card">
      <table className={`table ${className}`} aria-label={label} aria-rowcount={rows.length + 1} onKeyDown={moveFocus}>
        <thead>
          <tr aria-rowindex={1}>
            {columns.map((column) => (
              <th key={column.name} scope="col" className={`col-${column.name}`}>
                {column.head}
              </th>
            ))}
          </tr>
        </thead>
        <tbody ref={body} style={{ "--above": `${above}px`, "--below": `${Math.max(0, below)}px` } as CSSProperties}>
          {items.map(({ index }) => {
            const row = rows[index] as Row;
            return (
              <tr
                key={keyOf(row)}
                ref={list.measureElement}
                data-index={index}
                aria-rowindex={index + 2}
                aria-current={index === revealed || undefined}
                className={classes((index === revealed || marked?.(row)) && "marked")}
              >
                {columns.map((column) => (
                  <td
                    key={column.name}
                    className={`col-${column.name}`}
                    data-label={typeof column.head === "string" ? column.head : undefined}
                  >
                    {column.cell(row)}
                  </td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}
