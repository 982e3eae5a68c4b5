package charts

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/winchcd/winch/internal/text"
)

var (
	// emptyDocuments matches up to the last --- before any content.
	emptyDocuments = regexp.MustCompile(`\A((?:(?:(?:---|\.\.\.)(?:[ \t]+#.*)?|[ \t]*#.*)?[ \t\r]*\n)+)---\s`)
	documentMarker = regexp.MustCompile(`(?m)^[-.]`)
)

// ForHelm returns one of a chart's files so that Helm reads what its author wrote, however it was saved.
// It takes the file's path in the chart, and does not change content.
func ForHelm(name string, content []byte) ([]byte, error) {
	own := name
	for _, inside := splitSubchart(own); inside != ""; _, inside = splitSubchart(own) {
		own = inside
	}
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	isYAML := slices.Contains(parsedFiles, own)
	if !isYAML && own != "values.schema.json" && !strings.HasPrefix(own, "templates/") {
		return content, nil
	}
	switch decoded, err := text.Decode(content); {
	case err != nil && (bytes.HasPrefix(content, []byte("\xFF\xFE")) || bytes.HasPrefix(content, []byte("\xFE\xFF"))):
		return nil, fmt.Errorf("%s: %w", name, err)
	case err != nil:
		return content, nil //nolint:nilerr // A stray binary file does no harm in a subchart that is not enabled.
	case !bytes.Equal(decoded, bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))):
		// CRLF alone stays, since a checksum of a template that differed from Helm's would restart pods.
		content = decoded
	}
	if !isYAML {
		return content, nil
	}
	// Helm reads only the first document, even an empty one. As comments, they keep the lines' numbers.
	if found := emptyDocuments.FindSubmatch(content); found != nil {
		return slices.Concat(documentMarker.ReplaceAll(found[1], []byte("#")), content[len(found[1]):]), nil
	}
	return content, nil
}
