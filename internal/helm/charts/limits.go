package charts

import (
	"cmp"
	"fmt"
	"io"
)

const (
	// entrySize is what a file or folder counts for besides its content, as in a tarball.
	entrySize = 512
	// maxDepth bounds subcharts within subcharts.
	maxDepth = 16
)

var errTooDeep = fmt.Errorf("its subcharts are nested more than %d deep", maxDepth)

// Limits bound one chart with all its subcharts.
type Limits struct {
	// Size applies both packed and unpacked.
	Size     int64
	FileSize int64
	// Flag, if set, is named in errors in place of source-controller's flags.
	Flag string
}

// TooLarge is the error for a chart past Size.
func (l Limits) TooLarge() error {
	return fmt.Errorf("the chart is larger than the limit of %d bytes (%s)", l.Size, cmp.Or(l.Flag, "--helm-chart-max-size"))
}

func (l Limits) fileFlag() string { return cmp.Or(l.Flag, "--helm-chart-file-max-size") }

// budget is what is left of the limits while one chart is read.
type budget struct {
	Limits
	spent int64
}

func (b *budget) spend(size int64) error {
	if size > b.Size-b.spent {
		return b.TooLarge()
	}
	b.spent += size
	return nil
}

// read reads one file of a chart. A packaged subchart is not one file, so only Size applies to it.
func (b *budget) read(name string, size int64, content io.Reader) ([]byte, error) {
	if size > b.FileSize && !isPackagedSubchart(name) {
		return nil, fmt.Errorf("%q is larger than the limit of %d bytes (%s)", name, b.FileSize, b.fileFlag())
	}
	if err := b.spend(size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(content, data); err != nil {
		return nil, fmt.Errorf("reading %q: %w", name, err)
	}
	return data, nil
}

// ReadFile reads a file that is to become part of a chart.
func (l Limits) ReadFile(name string, file *io.SectionReader) ([]byte, error) {
	return (&budget{Limits: l}).read(name, file.Size(), file)
}
