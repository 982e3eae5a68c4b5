package index

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A YAML parser builds a whole document, so the text is cut into pieces, each
// starting at the dash of one chart version. Indentation only suggests where to cut.
// The parser decides: the piece before the cut must parse, and end where a version may begin.
// Otherwise the piece grows, up to maxPiece.

var (
	errEntriesTwice = errors.New("it has entries twice")

	// unfinished matches the parser's complaints that more text could answer.
	unfinished  = regexp.MustCompile(`unexpected end of stream|expected ',' or|expected node content|undefined tag handle`)
	lineNumber  = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	documentEnd = regexp.MustCompile(`(?m)^\.\.\.`)
)

type splitter struct {
	*writer
	values
	piece []byte
	// line is the number of the piece's first line.
	line int
	// resumes is set once a cut was made: the piece goes on with the current chart's list.
	resumes bool
	// chartIndent and dashIndent are those of the chart and version that the piece starts in.
	chartIndent, dashIndent int
	// outdented is set when a line has left that chart.
	outdented bool
	// retrySize keeps a piece that cannot be cut from being parsed at every dash.
	retrySize int

	hasEntries, endsInEntries bool
}

func readYAML(in *bufio.Reader, w *writer) error {
	s := &splitter{writer: w, line: 1, outdented: true}
	for {
		line, err := in.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if err := s.add(line); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return s.end()
		}
	}
}

func (s *splitter) add(line []byte) error {
	indent, rest := indentOf(line)
	isDash := len(rest) > 0 && rest[0] == '-' && (len(rest) == 1 || rest[1] == ' ')
	switch {
	case isDash && (s.outdented || indent <= s.dashIndent) && len(s.piece) >= s.retrySize:
		if err := s.tryCut(indent); err != nil {
			return err
		}
	case len(rest) > 0 && indent <= s.chartIndent:
		s.outdented = true
	}
	if s.piece = append(s.piece, line...); len(s.piece) >= maxPiece {
		return fmt.Errorf("from line %d, more than %d MiB cannot be split into chart versions: look for an unclosed quote or bracket, "+
			"or write the index as JSON or as `helm repo index` does", s.line, maxPiece>>20)
	}
	return nil
}

// indentOf splits a line. rest is empty for a blank line or a comment.
func indentOf(line []byte) (indent int, rest []byte) {
	rest = bytes.TrimLeft(line, " ")
	indent = len(line) - len(rest)
	if rest = bytes.TrimSpace(rest); bytes.HasPrefix(rest, []byte("#")) {
		return indent, nil
	}
	return indent, rest
}

// tryCut ends the piece, if a dash at the given indentation starts a chart version.
func (s *splitter) tryCut(dashIndent int) error {
	root, closed, err := s.parseOrSkip()
	if err != nil && !unfinished.MatchString(err.Error()) {
		return err
	}
	chartIndent, awaits := awaitsVersion(root, dashIndent)
	if err != nil || closed || !awaits {
		// Small pieces are tried at every dash, and larger ones as they grow by a quarter.
		if len(s.piece) > 4<<10 {
			s.retrySize = len(s.piece) + len(s.piece)/4
		}
		return nil
	}
	if err := s.emit(root); err != nil {
		return err
	}
	s.drop(len(s.piece))
	s.resumes, s.chartIndent, s.dashIndent, s.outdented, s.retrySize = true, chartIndent, dashIndent, false, 0
	return nil
}

func (s *splitter) drop(length int) {
	s.line += bytes.Count(s.piece[:length], []byte("\n"))
	s.piece = s.piece[:copy(s.piece, s.piece[length:])]
}

// awaitsVersion reports whether a document ends in a chart's list, or just before one, that a dash would go on with.
func awaitsVersion(root *yaml.Node, dashIndent int) (chartIndent int, awaits bool) {
	// What has an anchor must be read whole, for its aliases.
	isPlain := func(node *yaml.Node, kind yaml.Kind) bool {
		return node != nil && node.Kind == kind && node.Style == 0 && node.Anchor == ""
	}
	if !isPlain(root, yaml.MappingNode) || root.Column != 1 {
		return 0, false
	}
	key, entries := root.Content[len(root.Content)-2], root.Content[len(root.Content)-1]
	if key.Value != "entries" || !isPlain(entries, yaml.MappingNode) {
		return 0, false
	}
	chartIndent = entries.Column - 1
	name, list := entries.Content[len(entries.Content)-2], entries.Content[len(entries.Content)-1]
	// After "? name", a dash may still belong to the name.
	nameEnded := name.Column == entries.Column
	return chartIndent, (isPlain(list, yaml.SequenceNode) && list.Column-1 == dashIndent) ||
		(isPlain(list, yaml.ScalarNode) && list.Value == "" && nameEnded && dashIndent >= chartIndent)
}

// parseOrSkip parses the piece, without its first version if that is not YAML and has a clear end.
func (s *splitter) parseOrSkip() (root *yaml.Node, closed bool, err error) {
	root, closed, err = s.parse(s.piece)
	if err == nil || !s.resumes || unfinished.MatchString(err.Error()) {
		return root, closed, err
	}
	length := 0
	for line := range bytes.Lines(s.piece) {
		if indent, rest := indentOf(line); length > 0 && len(rest) > 0 && indent <= s.dashIndent {
			break
		}
		length += len(line)
	}
	first := s.piece[:length]
	// To the parser these end a line, so what follows them may be anything.
	hidesLines := bytes.ContainsAny(bytes.ReplaceAll(first, []byte("\r\n"), nil), "\r\u0085\u2028\u2029")
	indent, rest := indentOf(first)
	isVersion := indent == s.dashIndent && bytes.HasPrefix(rest, []byte("-"))
	if _, _, alone := s.parse(first); alone == nil || unfinished.MatchString(alone.Error()) || hidesLines || !isVersion {
		return nil, false, err
	}
	s.forget(first)
	s.drop(length)
	if err := s.version(nil); err != nil {
		return nil, false, err
	}
	return s.parse(s.piece)
}

// parse returns the root of the text's only document, or nil. closed means that the document was ended.
func (s *splitter) parse(text []byte) (root *yaml.Node, closed bool, err error) {
	var preamble string
	if s.resumes {
		preamble = "anchors: " + s.placeholders(text) + "\nentries:\n" + strings.Repeat(" ", s.chartIndent) + "current:\n"
	}
	decoder := yaml.NewDecoder(io.MultiReader(strings.NewReader(preamble), bytes.NewReader(text)))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, closed || (bytes.Contains(text, []byte("\n...")) && documentEnd.Match(text)), nil
		case err != nil:
			return nil, false, s.syntaxError(err, strings.Count(preamble, "\n"))
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
			closed = root != nil
		case root != nil:
			return nil, false, errors.New("it has more than one YAML document")
		default:
			root = document.Content[0]
		}
	}
}

func (s *splitter) syntaxError(err error, preambleLines int) error {
	line, message := s.line, err.Error()
	if match := lineNumber.FindStringSubmatch(message); match != nil {
		inPiece, _ := strconv.Atoi(match[1])
		line, message = line+max(inPiece-1-preambleLines, 0), message[len(match[0]):]
	}
	return fmt.Errorf("it is not valid YAML near line %d: %s", line, message)
}

// emit passes on what a piece holds.
func (s *splitter) emit(root *yaml.Node) error {
	if root == nil || root.Kind != yaml.MappingNode {
		return errNoIndex
	}
	pairs := root.Content
	if s.resumes {
		pairs = pairs[2:]
	}
	for i := 0; i < len(pairs); i += 2 {
		resumed := s.resumes && i == 0
		key, _ := s.convert(pairs[i]).data.(string)
		s.endsInEntries = key == "entries" && pairs[i+1].Style&yaml.FlowStyle == 0
		switch {
		case isMerge(pairs[i]):
			return errors.New("it has a merge key (<<) at the top, which is not supported")
		case key != "entries":
			s.field(key, s.convert(pairs[i+1]).usable())
		case s.hasEntries && !resumed:
			return errEntriesTwice
		default:
			s.hasEntries = true
			if err := s.emitCharts(pairs[i+1], resumed); err != nil {
				return err
			}
		}
	}
	return s.checkAnchors()
}

func (s *splitter) emitCharts(entries *yaml.Node, resumed bool) error {
	if entries.Kind == yaml.AliasNode || (entries.Kind != yaml.MappingNode && entries.ShortTag() != "!!null") {
		return errors.New("its entries are not written as a mapping of chart names")
	}
	for i := 0; i < len(entries.Content); i += 2 {
		if isMerge(entries.Content[i]) {
			return errors.New("it has a merge key (<<) among the chart names, which is not supported")
		}
		if !resumed || i > 0 {
			name, _ := s.convert(entries.Content[i]).data.(string)
			if err := s.chart(name); err != nil {
				return err
			}
		}
		list := s.convert(entries.Content[i+1])
		if list.items == nil && list.data != nil {
			list.items = []value{{}} // Anything but a list counts as one malformed entry.
		}
		for _, item := range list.items {
			if err := s.version(item.usable()); err != nil {
				return err
			}
		}
	}
	return nil
}

// end reads the last piece. YAML has no closing mark, and Helm needs no field after
// the entries, so only a cut within a line of an entry can be told from a whole index.
func (s *splitter) end() error {
	endsInLine := !bytes.HasSuffix(s.piece, []byte("\n"))
	root, _, err := s.parseOrSkip()
	if err != nil && unfinished.MatchString(err.Error()) {
		return fmt.Errorf("%w, or has an unclosed quote or bracket: %w", errCutShort, err)
	}
	if err == nil {
		err = s.emit(root)
	}
	if err == nil && s.endsInEntries && endsInLine && s.lastIncomplete {
		return fmt.Errorf("%w: it ends in the middle of an entry", errCutShort)
	}
	return err
}
