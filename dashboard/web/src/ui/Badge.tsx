import { classes } from "../lib/text";
import { Icon } from "./Icon";
import { type Look, lookOf } from "./looks";

export function Badge({ of, pill }: { of: Look | string; pill?: boolean }) {
  const { label, icon, tone } = typeof of === "string" ? lookOf(of) : of;
  return (
    <span className={classes("badge", `tone-${tone}`, pill && "pill")}>
      <Icon name={icon} />
      {label}
    </span>
  );
}

export function Badges({ of }: { of: Look[] }) {
  return of.map((look) => <Badge key={look.label} of={look} />);
}
