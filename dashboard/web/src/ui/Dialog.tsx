import "./dialog.css";
import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { classes } from "../lib/text";
import { Button } from "./Controls";
import { Scroller } from "./Scroller";

interface Props {
  title: string;
  subtitle?: ReactNode;
  wide?: boolean;
  footer: ReactNode;
  children: ReactNode;
  onClose: () => void;
}

/** A modal dialog, which is open for as long as it is rendered. Its first focus is never on what writes. */
export function Dialog({ title, subtitle, wide, footer, children, onClose }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // To close it before it is removed gives the focus back.
    return () => element?.close();
  }, []);
  return (
    <dialog
      ref={dialog}
      className={classes(wide && "wide")}
      aria-labelledby={id}
      onClose={(event) => event.currentTarget.open || onClose()}
    >
      <header>
        <div>
          <h2 id={id}>{title}</h2>
          {subtitle && <p className="muted">{subtitle}</p>}
        </div>
        <Button icon="close" variant="plain" aria-label="Close" onClick={onClose} />
      </header>
      <Scroller className="dialog-body" label="Details">
        {children}
      </Scroller>
      <footer>{footer}</footer>
    </dialog>
  );
}
