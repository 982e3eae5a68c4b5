import { type ReactNode, useEffect } from "react";

interface Props {
  title: string;
  about?: ReactNode;
  /** The children bring their own heading, or need none. */
  bare?: boolean;
  children: ReactNode;
}

export function Page({ title, about, bare, children }: Props) {
  useTitle(title);
  return (
    <div className="page">
      {!bare && (
        <header className="page-head">
          <h1>{title}</h1>
          {about && <p className="muted">{about}</p>}
        </header>
      )}
      {children}
    </div>
  );
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Winch`;
  }, [title]);
}
