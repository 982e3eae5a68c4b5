import "./controls.css";
import { type ComponentProps, type ReactNode, useEffect, useRef } from "react";
import { Link } from "wouter";
import { addressWith, setQuery, useQuery } from "../lib/query";
import { classes } from "../lib/text";
import { Icon, type IconName } from "./Icon";

interface ButtonProps extends ComponentProps<"button"> {
  icon?: IconName;
  variant?: "primary" | "danger" | "plain";
  /** Ignores clicks. Unlike disabled, it keeps the focus. */
  busy?: boolean;
}

export function Button({ icon, variant, busy, children, onClick, ...rest }: ButtonProps) {
  return (
    <button
      type="button"
      className={classes("button", variant, !children && "square")}
      title={rest["aria-label"]}
      aria-disabled={busy || undefined}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {icon && <Icon name={busy ? "progress" : icon} />}
      {children}
    </button>
  );
}

interface CheckProps extends Omit<ComponentProps<"input">, "onChange"> {
  onChange: (checked: boolean) => void;
  mixed?: boolean;
}

export function Check({ onChange, mixed = false, children, ...rest }: CheckProps) {
  return (
    <label className="check">
      <input
        type="checkbox"
        ref={(input) => {
          if (input) input.indeterminate = mixed;
        }}
        onChange={(event) => onChange(event.target.checked)}
        {...rest}
      />
      {children}
    </label>
  );
}

/** The page's search, which is the parameter q. */
export function Search({ label }: { label: string }) {
  const input = useRef<HTMLInputElement>(null);
  const value = useQuery().get("q") ?? "";
  useEffect(() => {
    function focusOnSlash(event: KeyboardEvent) {
      const typing = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), dialog *");
      if (event.key !== "/" || typing || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      input.current?.focus();
      input.current?.select();
    }
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  return (
    <label className="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        aria-keyshortcuts="/"
        placeholder={label}
        spellCheck={false}
        value={value}
        onChange={(event) => setQuery({ q: event.target.value })}
        onKeyDown={(event) => {
          if (event.key !== "ArrowDown" && event.key !== "Enter") return;
          event.preventDefault();
          document.querySelector<HTMLElement>(".row-link, .vertex")?.focus();
        }}
      />
      {!value && <kbd>/</kbd>}
    </label>
  );
}

interface FilterProps {
  name: string;
  label: string;
  values: Iterable<string>;
  spell?: (value: string) => string;
}

/** Chooses the value of a parameter. */
export function Filter({ name, label, values, spell = String }: FilterProps) {
  const value = useQuery().get(name) ?? "";
  const choices = [...new Set([...values, value])].filter(Boolean).sort();
  return (
    <span className={classes("select", value && "set")}>
      <select aria-label={label} value={value} onChange={(event) => setQuery({ [name]: event.target.value })}>
        <option value="">{value ? `Any ${label.toLowerCase()}` : label}</option>
        {choices.map((choice) => (
          <option key={choice} value={choice}>
            {spell(choice)}
          </option>
        ))}
      </select>
      <Icon name="chevron" />
    </span>
  );
}

interface TabsProps {
  /** The parameter that holds the choice. */
  name: string;
  label: string;
  current: string;
  tabs: { value: string; label: ReactNode; count?: number }[];
  variant?: "tabs" | "segments";
}

export function Tabs({ name, label, current, tabs, variant = "tabs" }: TabsProps) {
  useQuery();
  return (
    <nav className={variant} aria-label={label}>
      {tabs.map((tab) => (
        <Link key={tab.value} href={addressWith({ [name]: tab.value })} replace aria-current={tab.value === current}>
          {tab.label}
          {tab.count ? <span className="count">{tab.count.toLocaleString("en")}</span> : null}
        </Link>
      ))}
    </nav>
  );
}
