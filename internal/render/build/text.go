package build

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/winchcd/winch/internal/text"
)

// maxAliasNodes bounds what aliases may add to one file. Each node costs
// Kustomize a few hundred bytes, however short its text.
const maxAliasNodes = 500_000

var utf8BOM = []byte("\uFEFF")

func plainLineEnds(text []byte) []byte {
	if !bytes.Contains(text, []byte("\r")) {
		return text
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
}

// Kustomize splits a file at "\n---\n" and reads one document from each piece,
// so a separator spelled any other way would lose the objects after it.
var separators = strings.NewReplacer(
	"\r", "\n",
	"\n\uFEFF", "\n", // From joining files that each had a byte order mark.
	"\u0085", "\n",
)

// cleanYAML returns a file as UTF-8 with LF line ends.
func cleanYAML(data []byte) ([]byte, error) {
	text, err := text.ToUTF8(data)
	if err != nil {
		return nil, err
	}
	text = plainLineEnds(text)
	if bytes.ContainsAny(text, "\r\uFEFF\u0085") {
		text = []byte(separators.Replace(string(text)))
	}
	if !utf8.Valid(text) {
		number := 0
		for line := range bytes.Lines(text) {
			if number++; !utf8.Valid(line) {
				return nil, fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", number)
			}
		}
	}
	return spaceSeparators(text), nil
}

// spaceSeparators mends "---# comment", which separates documents for Kustomize
// but not in YAML.
func spaceSeparators(text []byte) []byte {
	if !bytes.Contains(text, []byte("---#")) {
		return text
	}
	return tightSeparator.ReplaceAll(text, []byte("--- #"))
}

var (
	tightSeparator     = regexp.MustCompile(`(?m)^---#`)
	kustomizeSeparator = regexp.MustCompile(`\n---.*\n`)
)

// checkSeparators catches any spelling that cleanYAML has not mended, by
// counting the documents that Kustomize will find.
func checkSeparators(data []byte, documents int) error {
	if bytes.LastIndex(data, []byte("---")) <= 0 {
		return nil
	}
	for _, piece := range kustomizeSeparator.Split(string(data), -1) {
		var first yaml.Node
		// Kustomize reports a piece that does not parse.
		if err := yaml.Unmarshal([]byte(piece), &first); err != nil || !isEmpty(&first) {
			documents--
		}
	}
	if documents > 0 {
		return errors.New("documents must be separated by --- on a line of its own")
	}
	return nil
}

var (
	// An unquoted password that starts with * reads as an alias.
	unknownAnchor = regexp.MustCompile(`unknown anchor '.*' referenced`)
	tabIndent     = regexp.MustCompile(`(?m)^ *\t`)
)

// parseDocuments returns the top nodes of a file's documents, but for empty ones.
func parseDocuments(data []byte, maxSize int64) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	aliases := expansion{sizes: map[*yaml.Node]size{}, maxBytes: maxSize}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, syntaxError(err, data)
		}
		if isEmpty(&document) {
			continue
		}
		if _, err := aliases.measure(document.Content[0]); err != nil {
			return nil, err
		}
		documents = append(documents, document.Content[0])
	}
}

func isEmpty(document *yaml.Node) bool {
	return len(document.Content) == 0 || document.Content[0].Tag == yaml.NodeTagNull
}

func syntaxError(err error, data []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	message = unknownAnchor.ReplaceAllString(message, "a value that starts with * names no anchor; quote it if it is text")
	if at := tabIndent.FindIndex(data); at != nil {
		message += fmt.Sprintf(" (line %d is indented with a tab)", 1+bytes.Count(data[:at[0]], []byte("\n")))
	}
	return fmt.Errorf("invalid YAML: %s%s", message, noBreakHint(data))
}

// noBreakHint points at what text copied from a web page has for a space.
func noBreakHint(data []byte) string {
	before, _, found := bytes.Cut(data, []byte("\u00A0"))
	if !found {
		return ""
	}
	return fmt.Sprintf(" (line %d has a no-break space)", 1+bytes.Count(before, []byte("\n")))
}

type size struct{ nodes, bytes int64 }

// expansion works out what a file's aliases would add, without expanding them.
type expansion struct {
	sizes    map[*yaml.Node]size
	added    size
	maxBytes int64
}

func (e *expansion) measure(n *yaml.Node) (size, error) {
	if n.Kind == yaml.AliasNode {
		target, complete := e.sizes[n.Alias]
		if !complete {
			return size{}, fmt.Errorf("line %d: an alias refers to a node that contains it", n.Line)
		}
		e.added.nodes += target.nodes
		e.added.bytes += target.bytes
		if e.added.nodes > maxAliasNodes || e.added.bytes > e.maxBytes {
			return size{}, fmt.Errorf("line %d: aliases expand past the limit of %d nodes or %d bytes (--max-manifest-size)",
				n.Line, maxAliasNodes, e.maxBytes)
		}
		return target, nil
	}
	total := size{nodes: 1, bytes: int64(len(n.Value))}
	for _, child := range n.Content {
		s, err := e.measure(child)
		if err != nil {
			return size{}, err
		}
		total.nodes += s.nodes
		total.bytes += s.bytes
	}
	if n.Anchor != "" {
		e.sizes[n] = total
	}
	return total, nil
}
