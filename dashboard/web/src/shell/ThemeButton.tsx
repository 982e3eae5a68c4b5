import { saved } from "../lib/saved";
import { Store, useStore } from "../lib/store";
import { Button } from "../ui/Controls";

const themes = {
  system: { icon: "screen", next: "light" },
  light: { icon: "sun", next: "dark" },
  dark: { icon: "moon", next: "system" },
} as const;

const kept = saved.get("theme");
const theme = new Store<keyof typeof themes>(kept === "light" || kept === "dark" ? kept : "system");

function apply() {
  document.documentElement.dataset.theme = theme.get();
}

apply();
theme.subscribe(apply);

export function ThemeButton() {
  const current = useStore(theme);
  const { icon, next } = themes[current];
  function change() {
    saved.set("theme", next);
    theme.set(next);
  }
  return <Button icon={icon} variant="plain" aria-label={`Theme: ${current}. Change to ${next}`} onClick={change} />;
}
