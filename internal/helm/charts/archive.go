package charts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
)

// Unpack reads a packaged chart.
func Unpack(archive io.Reader, limits Limits) (*Chart, error) {
	return (&budget{Limits: limits}).unpack(archive, 0)
}

// unpack is stricter than Helm's reader, which takes a link for an empty file, and gives each subchart a limit of its own.
func (b *budget) unpack(packed io.Reader, depth int) (*Chart, error) {
	plain, err := gzip.NewReader(packed)
	if err != nil {
		return nil, errors.New("it is not a gzipped tarball")
	}
	files := map[string][]byte{}
	// The reader consumes extended headers unseen, so the stream has a bound too.
	stream := &io.LimitedReader{R: plain, N: 3 * b.Size}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The checksum comes after the last file.
			if _, err = io.Copy(io.Discard, stream); stream.N > 0 && (err == nil || errors.Is(err, gzip.ErrHeader)) {
				return b.complete(files, depth)
			}
		}
		if stream.N == 0 {
			return nil, b.TooLarge()
		}
		if err != nil {
			return nil, fmt.Errorf("the tarball is damaged: %w", err)
		}
		if err := b.spend(entrySize + int64(len(header.Name))); err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		name, err := nameInChart(header)
		if err != nil {
			return nil, err
		}
		if files[name], err = b.read(name, header.Size, archive); err != nil {
			return nil, err
		}
	}
}

// nameInChart drops the folder that a package's files are in.
func nameInChart(header *tar.Header) (string, error) {
	parts := strings.Split(strings.ReplaceAll(header.Name, `\`, "/"), "/")
	name := path.Join(parts[1:]...)
	switch {
	case header.Typeflag != tar.TypeReg:
		return "", fmt.Errorf("%.200q is a link or a special file, which a chart may not hold", header.Name)
	case parts[0] == "" || slices.Contains(parts, "..") || name == "" || name == ".":
		return "", fmt.Errorf("%.200q is outside the chart's folder", header.Name)
	}
	return name, nil
}

// complete makes a chart of files, and unpacks the subcharts among them.
func (b *budget) complete(files map[string][]byte, depth int) (*Chart, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content, err := ForHelm(name, files[name])
		if err == nil {
			// UTF-16 may grow as it is decoded.
			err = b.spend(int64(max(0, len(content)-len(files[name]))))
		}
		if err != nil {
			return nil, err
		}
		files[name] = content
	}
	if err := b.spendOnAliases(files); err != nil {
		return nil, err
	}
	c, err := newChart(files)
	if err != nil {
		return nil, err
	}
	for _, folder := range c.subcharts() {
		inside := c.filesIn(folder)
		sub, err := b.complete(inside, depth+1)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path.Clean(folder), err)
		}
		maps.DeleteFunc(files, func(name string, _ []byte) bool { return strings.HasPrefix(name, folder) })
		c.put(folder, sub.files)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if subchart, _ := splitSubchart(name); subchart != name || !isPackagedSubchart(name) {
			continue
		}
		sub, err := b.unpack(bytes.NewReader(files[name]), depth+1)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		delete(files, name)
		c.adopt(sub)
	}
	return c, nil
}

func isPackagedSubchart(name string) bool {
	return path.Ext(name) == ".tgz" && path.Base(path.Dir(name))+"/" == subchartsDir
}

// Pack writes the chart as a package. Equal charts give equal bytes.
func (c *Chart) Pack(out io.Writer) error {
	compressor := gzip.NewWriter(out)
	archive := tar.NewWriter(compressor)
	// Readers that want only the name and version stop at the first file.
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(c.files)), func(name string) bool { return name == metadataFile })
	for _, name := range append([]string{metadataFile}, others...) {
		err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: c.Name + "/" + name, Mode: 0o644, Size: int64(len(c.files[name]))})
		if err == nil {
			_, err = archive.Write(c.files[name])
		}
		if err != nil {
			return fmt.Errorf("packing %q: %w", name, err)
		}
	}
	return errors.Join(archive.Close(), compressor.Close())
}
