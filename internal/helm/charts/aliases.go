package charts

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/winchcd/winch/internal/text"
)

// nodeSize is what a value that an alias repeats counts for, besides its text.
const nodeSize = 16

// ErrAliases means that a YAML file would expand too far.
var ErrAliases = errors.New("its aliases add more than the limit")

// parsedFiles are those that Helm parses when it loads a chart. It reads only their first document.
var parsedFiles = []string{metadataFile, "Chart.lock", valuesFile, "requirements.yaml", "requirements.lock"}

// spendOnAliases counts what aliases add to a chart's own files. It must come before they are parsed.
func (b *budget) spendOnAliases(files map[string][]byte) error {
	for _, name := range parsedFiles {
		added, err := b.measureAliases(files[name], 1)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := b.spend(added); err != nil {
			return err
		}
	}
	return nil
}

// measureAliases returns what aliases add to the first documents of a file, without expanding them.
// The guard in Helm's parser counts nodes, so it lets a small file repeat a long text until memory runs out.
func (l Limits) measureAliases(content []byte, documents int) (int64, error) {
	if !bytes.Contains(content, []byte("&")) || !bytes.Contains(content, []byte("*")) {
		return 0, nil
	}
	content, err := text.ToUTF8(content)
	if err != nil {
		return 0, err
	}
	e := expansion{anchored: map[*yaml.Node]int64{}, limit: l.FileSize}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	for range documents {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		}
		if e.size(&document); e.added > e.limit {
			return 0, fmt.Errorf("%w of %d bytes (%s)", ErrAliases, e.limit, l.fileFlag())
		}
	}
	return e.added, nil
}

type expansion struct {
	anchored     map[*yaml.Node]int64
	added, limit int64
}

func (e *expansion) size(node *yaml.Node) int64 {
	if e.added > e.limit {
		return 0
	}
	if node.Kind == yaml.AliasNode {
		e.added += e.anchored[node.Alias]
		return e.anchored[node.Alias]
	}
	size := nodeSize + int64(len(node.Value))
	for _, child := range node.Content {
		size += e.size(child)
	}
	if node.Anchor != "" {
		e.anchored[node] = size
	}
	return size
}
