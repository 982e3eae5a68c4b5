import type { ComponentProps } from "react";

/** A part that scrolls by itself. */
export function Scroller({ label, ...rest }: ComponentProps<"section"> & { label: string }) {
  // biome-ignore lint/a11y/noNoninteractiveTabindex: Safari scrolls by keyboard only what can take the focus.
  return <section aria-label={label} tabIndex={0} {...rest} />;
}
