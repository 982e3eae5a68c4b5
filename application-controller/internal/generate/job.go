package generate

import (
	"encoding/gob"
	"encoding/json"
	"fmt"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/redact"
)

func init() {
	gob.Register(&job{})
	gob.Register(&output{})
	gob.Register(question{})
	gob.Register(answer{})
}

// job is an ApplicationSet as a worker gets it. API types travel as JSON, since gob drops a pointer to a zero.
type job struct {
	Spec            []byte
	MaxApplications int
	MaxSize         int64
	NewFileGlobbing bool
}

type output struct{ Applications [][]byte }

type verb uint8

const (
	askClusters verb = iota + 1
	askRepository
	askFile
	askPullRequests
)

type question struct {
	Verb verb
	// Where names the generator, for errors.
	Where      string
	Generator  []byte
	Repository int
	Path       string
}

type answer struct {
	Clusters     []cluster
	Repository   repository
	Content      []byte
	PullRequests []PullRequest
}

// cluster is what a template may know of one.
type cluster struct {
	Name, Server, Project string
	HasSecret             bool
	Labels, Annotations   map[string]string
}

// repository has every path, in order.
type repository struct {
	ID             int
	Folders, Files []string
}

// run is the worker's state during one job.
type run struct {
	*job
	*templates
	ask func(any) (any, error)
	// answers make every element of a matrix see the same world, for one request.
	answers map[answerKey]answer
}

type answerKey struct {
	verb    verb
	subject string
}

// Run implements render.Task.
func (j *job) Run(ask func(any) (any, error), _ *redact.Values) (any, error) {
	var spec argov1.ApplicationSetSpec
	if err := json.Unmarshal(j.Spec, &spec); err != nil {
		return nil, err
	}
	generators, err := parse(&spec)
	if err != nil {
		return nil, err
	}
	r := &run{job: j, templates: newTemplates(&spec), ask: ask, answers: map[answerKey]answer{}}
	elements, count := make([][]element, len(generators)), 0
	for i, g := range generators {
		if elements[i], err = r.generate(g, nil); err != nil {
			return nil, err
		}
		count += len(elements[i])
	}
	if count > j.MaxApplications {
		return nil, fmt.Errorf("the generators yield %d Applications, and the limit is %d (--max-set-applications)", count, j.MaxApplications)
	}
	return r.applications(&spec, generators, elements)
}

func (r *run) applications(spec *argov1.ApplicationSetSpec, generators []*generator, elements [][]element) (*output, error) {
	out, origins, size := &output{}, map[string]string{}, 0
	for i, g := range generators {
		template, err := templateFor(spec.Template, g)
		if err != nil {
			return nil, err
		}
		for _, e := range elements[i] {
			origin := g.where + ", " + e.label
			app, err := r.application(template, spec.TemplatePatch, e.parameters)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", origin, err)
			}
			if earlier, taken := origins[app.Metadata.Name]; taken {
				return nil, fmt.Errorf("two Applications are named '%s': that of %s, and that of %s", app.Metadata.Name, earlier, origin)
			}
			origins[app.Metadata.Name] = origin
			encoded, err := json.Marshal(app)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", origin, err)
			}
			if size += len(encoded); int64(size) > r.MaxSize {
				return nil, fmt.Errorf("the Applications are together larger than the limit of %d bytes (--max-manifest-size)", r.MaxSize)
			}
			out.Applications = append(out.Applications, encoded)
		}
	}
	return out, nil
}

// lookUp asks once for each subject. The generator is what the World is shown.
func (r *run) lookUp(v verb, where string, subject, generator any) (answer, error) {
	encoded, err := json.Marshal(subject)
	if err != nil {
		return answer{}, err
	}
	key := answerKey{v, string(encoded)}
	if known, found := r.answers[key]; found {
		return known, nil
	}
	if encoded, err = json.Marshal(generator); err != nil {
		return answer{}, err
	}
	a, err := r.request(question{Verb: v, Where: where, Generator: encoded})
	if err == nil {
		r.answers[key] = a
	}
	return a, err
}

func (r *run) request(q question) (answer, error) {
	a, err := r.ask(q)
	if err != nil {
		return answer{}, err
	}
	return a.(answer), nil
}
