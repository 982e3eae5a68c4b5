import { memo } from "react";
import { Button } from "../ui/Controls";
import { Scroller } from "../ui/Scroller";
import { toast } from "../ui/Toast";

// Beyond this, such as in a large CRD, an element for each line would make the page slow.
const mostDecorated = 3000;

function Line({ text }: { text: string }) {
  const [, indent, key, rest] = /^([ -]*)([\w./"-]+:)( .*|)$/.exec(text) ?? [];
  return (
    <span className="yaml-line">
      {key ? (
        <>
          {indent}
          <span className="yaml-key">{key}</span>
          {rest}
        </>
      ) : (
        text
      )}
      {"\n"}
    </span>
  );
}

export const Yaml = memo(function Yaml({ label, text }: { label: string; text: string }) {
  const lines = text.trimEnd().split("\n");
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => toast("good", "Copied."),
      () => toast("bad", "The browser does not allow copying."),
    );
  return (
    <div className="code">
      {isSecureContext && <Button icon="copy" aria-label="Copy the YAML" onClick={copy} />}
      <Scroller label={label}>
        <pre>{lines.length > mostDecorated ? text : lines.map((line, index) => <Line key={index} text={line} />)}</pre>
      </Scroller>
    </div>
  );
});
