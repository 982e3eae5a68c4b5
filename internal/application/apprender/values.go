package apprender

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/helm/template"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/render/jsonyaml"
)

var (
	errURL    = errors.New("a URL")
	urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	refPrefix = regexp.MustCompile(`^\$([\w-]+)/`)
)

// valueReader gathers a chart's values, which a worker then parses.
type valueReader struct {
	*source
	size int64
}

// place is a file, or a pattern of files, in one of the repositories.
type place struct {
	files *render.Reads
	// folder is where a relative entry starts. It is no part of a pattern, whatever characters it has.
	folder, entry string
}

func (p place) path() string { return path.Join(p.folder, p.entry) }

// fileKey tells files apart.
type fileKey struct {
	files *render.Reads
	path  string
}

// resolve takes an entry of valueFiles or the path of a file parameter.
func (v *valueReader) resolve(ctx context.Context, entry string) (place, error) {
	ref, top, folder := own, ".", v.dir
	if v.isPackage {
		top = v.dir
	}
	if prefix := refPrefix.FindStringSubmatch(entry); prefix != nil {
		if v.referred(prefix[1]) >= 0 {
			ref, top, folder, entry = prefix[1], ".", ".", entry[len(prefix[0]):]
		} else if _, known, _ := v.variable(ctx, strings.SplitN(prefix[1], "-", 2)[0]); !known {
			// It would expand to nothing, and a file that is then missing may be passed over.
			return place{}, fmt.Errorf("no source has the ref %q", prefix[1])
		}
	}
	if entry = v.expand(ctx, entry); urlScheme.MatchString(entry) {
		return place{}, errURL
	} else if path.IsAbs(entry) {
		folder = top
	}
	for entry = path.Clean(strings.TrimLeft(entry, "/")); entry == ".." || strings.HasPrefix(entry, "../"); {
		if folder == top {
			return place{}, errors.New("it is outside the source")
		}
		folder, entry = path.Dir(folder), strings.TrimPrefix(entry[len(".."):], "/")
	}
	files, err := v.files(ctx, ref)
	return place{files: files, folder: folder, entry: entry}, err
}

// resolveField does not quote a URL, which may hold a token.
func (v *valueReader) resolveField(ctx context.Context, field, entry string) (place, error) {
	at, err := v.resolve(ctx, entry)
	if errors.Is(err, errURL) {
		return at, v.unsupported("%s, a URL,", field)
	} else if err != nil {
		return at, fmt.Errorf("%s: %q: %w", field, entry, err)
	}
	return at, nil
}

func (p place) isPattern() bool {
	return strings.ContainsAny(p.entry, "*?[") && p.files.Stat(p.path()) != artifact.File
}

// matches returns the files that a place stands for, in the order in which they are merged.
func (p place) matches() ([]string, error) {
	if !p.isPattern() {
		switch p.files.Stat(p.path()) {
		case artifact.Missing:
			return nil, nil
		case artifact.Folder:
			return nil, errors.New("it is a folder")
		}
		return []string{p.path()}, nil
	}
	if !doublestar.ValidatePattern(p.entry) {
		return nil, errors.New("it is not a valid pattern")
	}
	fixed, pattern := doublestar.SplitPattern(p.entry)
	base := path.Join(p.folder, fixed)
	var candidates []string
	if strings.Contains(pattern, "/") || strings.Contains(pattern, "**") {
		candidates = p.files.FilesIn(base)
	} else {
		for _, child := range p.files.List(base) {
			if child.Kind == artifact.File {
				candidates = append(candidates, path.Join(base, child.Name))
			}
		}
	}
	return slices.DeleteFunc(candidates, func(name string) bool {
		return !doublestar.MatchUnvalidated(pattern, strings.TrimPrefix(name, base+"/"))
	}), nil
}

func (v *valueReader) read(files *render.Reads, name string) ([]byte, error) {
	kind, content, err := files.Read(name)
	limit, _ := v.engine.Limits()
	switch v.size += int64(len(content)); {
	case err != nil:
		return nil, err
	case kind != artifact.File:
		return nil, fmt.Errorf("there is no file %s", name)
	case v.size > limit:
		return nil, fmt.Errorf("the files of values are larger than the limit of %d bytes (--max-manifest-size)", limit)
	}
	return content, nil
}

// valueFiles ends with the inline values.
func (v *valueReader) valueFiles(ctx context.Context, settings *argov1.Helm) ([]template.ValueFile, error) {
	places := make([]place, len(settings.ValueFiles))
	// A pattern passes over a file that is listed by name anywhere, or that an earlier pattern matched.
	taken := map[fileKey]bool{}
	for i, entry := range settings.ValueFiles {
		var err error
		if places[i], err = v.resolveField(ctx, fmt.Sprintf("helm.valueFiles[%d]", i), entry); err != nil {
			return nil, err
		}
		taken[fileKey{places[i].files, places[i].path()}] = true
	}
	var found []template.ValueFile
	for i, at := range places {
		names, err := at.matches()
		if err == nil && len(names) == 0 && !settings.IgnoreMissingValueFiles {
			err = fmt.Errorf("there is no file %s", at.path())
		}
		if err != nil {
			return nil, fmt.Errorf("helm.valueFiles[%d]: %q: %w", i, settings.ValueFiles[i], err)
		}
		for _, name := range names {
			if at.isPattern() && taken[fileKey{at.files, name}] {
				continue
			}
			taken[fileKey{at.files, name}] = true
			content, err := v.read(at.files, name)
			if err != nil {
				return nil, fmt.Errorf("helm.valueFiles[%d]: %w", i, err)
			}
			found = append(found, template.ValueFile{Name: name, Content: content})
		}
	}
	if object := settings.ValuesObject; object != nil && len(object.Raw) > 0 && string(object.Raw) != "null" {
		return append(found, template.ValueFile{Name: "helm.valuesObject", Content: jsonyaml.Escape(object.Raw)}), nil
	}
	return append(found, template.ValueFile{Name: "helm.values", Content: []byte(settings.Values)}), nil
}

func (v *valueReader) parameters(ctx context.Context, settings *argov1.Helm) ([]template.Parameter, error) {
	var found []template.Parameter
	for _, given := range settings.Parameters {
		parameter := template.Parameter{Kind: template.TypedParameter, Name: given.Name, Value: v.expand(ctx, given.Value)}
		if given.ForceString {
			parameter.Kind = template.TextParameter
		}
		found = append(found, parameter)
	}
	for i, given := range settings.FileParameters {
		field := fmt.Sprintf("helm.fileParameters[%d].path", i)
		at, err := v.resolveField(ctx, field, given.Path)
		if err != nil {
			return nil, err
		}
		content, err := v.read(at.files, at.path())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
		found = append(found, template.Parameter{Kind: template.FileParameter, Name: given.Name, Value: string(content)})
	}
	return found, nil
}
