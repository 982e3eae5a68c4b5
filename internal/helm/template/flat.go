package template

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"

	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/render"
)

func init() {
	for _, message := range []any{&flatJob{}, &FlatOutput{}, readQuestion(""), listQuestion(""), Dependency{}, filesAnswer{}} {
		gob.Register(message)
	}
}

// FlatRequest holds the arguments of helm template, which yields objects and no release.
type FlatRequest struct {
	// Folder is the chart's. IsPackage says that it was unpacked from a package.
	Folder    string
	IsPackage bool
	Release   Release

	// ValueFiles are merged in order. Parameters then apply as in Helm: plain ones, then texts, then files.
	ValueFiles []ValueFile
	Parameters []Parameter

	// KubeVersion and APIVersions are as the cluster reports them. Without a version, the libraries' own is assumed.
	KubeVersion string
	APIVersions []string
	// BuiltInAPIs adds the API versions that Helm assumes without a cluster.
	BuiltInAPIs bool

	SkipCRDs, SkipTests, SkipSchemaValidation bool
}

// ValueFile is an argument of --values.
type ValueFile struct {
	// Name is for messages.
	Name    string
	Content []byte
}

// ParameterKind says how a Parameter's value is read.
type ParameterKind uint8

// The kinds, by rising precedence: those of --set, --set-string and --set-file.
const (
	TypedParameter ParameterKind = iota
	TextParameter
	FileParameter
)

// Parameter sets one value.
type Parameter struct {
	Kind ParameterKind
	// Value is a file's content for a FileParameter. A comma in it is text, unless it is a {list}.
	Name, Value string
}

// Dependency is a chart in a remote repository. Version is the locked one, or else a range.
type Dependency struct{ Repository, Name, Version string }

// OpenDependency returns an unpacked package, which the caller goes on holding, or nil if it has not been fetched.
type OpenDependency func(context.Context, Dependency) (*artifact.Artifact, error)

// FlatOutput is a templated chart.
type FlatOutput struct {
	// Missing lists the dependencies that have not been fetched. If there are any, nothing was rendered.
	Missing []Dependency
	// Objects are those of the crds folders, then the ordinary ones, then the hooks.
	Objects []render.Object
	// Consulted is the part of the request's version and APIs that the objects depend on.
	Consulted Consulted
	// Recipe is set if the chart calls a function whose result differs each time. It is a
	// checksum of the chart's files, the values and the release.
	Recipe []byte
}

// Flat templates a chart within ctx's deadline, and also returns the rendered Secrets' values, which its errors do not hold.
// The chart's file:// dependencies come from the same files. Its lookups find nothing.
func Flat(ctx context.Context, renderer *render.Renderer, files *render.Reads, req FlatRequest, open OpenDependency) (*FlatOutput, *redact.Values, error) {
	j := &flatJob{FlatRequest: req}
	j.MaxSize, j.MaxObjects = renderer.Limits()
	// An error comes back from the worker as mere text.
	var openErr error
	done, secrets, err := renderer.Do(ctx, j, func(ctx context.Context, question any) (any, error) {
		switch q := question.(type) {
		case listQuestion:
			return filesAnswer{Names: files.FilesIn(string(q))}, nil
		case readQuestion:
			kind, content, err := files.Read(string(q))
			return filesAnswer{Found: kind == artifact.File, Content: content}, err
		case Dependency:
			var chart *artifact.Artifact
			if chart, openErr = open(ctx, q); chart == nil {
				return filesAnswer{}, openErr
			}
			read, err := readChart(chart, j.MaxSize)
			return filesAnswer{Found: true, Chart: read}, err
		}
		return nil, fmt.Errorf("unknown question %T", question)
	})
	if openErr != nil {
		return nil, nil, openErr
	} else if err != nil {
		return nil, nil, fmt.Errorf("rendering the chart: %w", err)
	}
	return done.(*FlatOutput), secrets, nil
}

// PackageRoot returns the folder of an unpacked package's chart, or "" if the files are not such a package.
func PackageRoot(files *render.Reads) string {
	if top := files.List("."); len(top) == 1 && files.Stat(top[0].Name+"/"+metadataFile) == artifact.File {
		return top[0].Name
	}
	return ""
}

type (
	readQuestion string
	listQuestion string
)

type filesAnswer struct {
	Found   bool
	Content []byte
	Names   []string
	Chart   []*loader.BufferedFile
}

// parentFiles is the child's half of those questions, and a charts.Source.
type parentFiles struct {
	ask func(any) (any, error)
	// failure is the first error, since a Source cannot return one.
	failure error
	missing []Dependency
}

func (p *parentFiles) get(question any) (filesAnswer, error) {
	reply, err := p.ask(question)
	if err != nil {
		if p.failure == nil {
			p.failure = err
		}
		return filesAnswer{}, err
	}
	answer, ok := reply.(filesAnswer)
	if !ok {
		return answer, errors.New("the answer holds no files")
	}
	return answer, nil
}

func (p *parentFiles) Content(name string) *io.SectionReader {
	answer, err := p.get(readQuestion(name))
	if err == nil && !answer.Found {
		return nil
	}
	return io.NewSectionReader(bytes.NewReader(answer.Content), 0, int64(len(answer.Content)))
}

func (p *parentFiles) FileNames() []string { return p.FilesIn(".") }

func (p *parentFiles) FilesIn(folder string) []string {
	answer, _ := p.get(listQuestion(folder)) // It is in p.failure.
	return answer.Names
}

func (p *parentFiles) dependency(repository, name, version string) (map[string][]byte, error) {
	wanted := Dependency{Repository: repository, Name: name, Version: version}
	answer, err := p.get(wanted)
	if !answer.Found {
		p.missing = append(p.missing, wanted)
		return nil, err
	}
	files := map[string][]byte{}
	for _, file := range answer.Chart {
		files[file.Name] = file.Data
	}
	return files, nil
}
