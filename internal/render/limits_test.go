package render

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

func wantWorking(t *testing.T, r *Renderer) {
	t.Helper()
	result, err := fromScratch(t, r, tree{"a.yaml": configMap("a", "x")}, Request{})
	must(t, err)
	wantEqual(t, names(result), []string{"a"})
}

// aliasBomb expands to 10^levels scalars.
func aliasBomb(levels int, leaf string) string {
	var text strings.Builder
	text.WriteString("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nl0: &l0 " + leaf + "\n")
	for i := 1; i <= levels; i++ {
		fmt.Fprintf(&text, "l%d: &l%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*l%d, ", i-1), 10))
	}
	return text.String()
}

// endless makes Kustomize visit 2^60 bases, each of which is tiny.
func endless() tree {
	files := tree{"kustomization.yaml": "resources: [d0]", "d60/kustomization.yaml": "resources: []"}
	for i := range 60 {
		files[fmt.Sprintf("d%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../d%d, ../d%[1]d]", i+1)
	}
	return files
}

func TestLimits(t *testing.T) {
	t.Parallel()
	r := newRenderer(t, Options{MaxFileSize: 4000, MaxObjects: 3, MaxMemory: 100 << 20})
	var objects []string
	for i := range 4 {
		objects = append(objects, configMap(fmt.Sprint("cm", i), "x"))
	}
	fits := strings.Join(objects[:3], "---\n")
	fits += strings.Repeat("#", 4000-len(fits))
	result, err := fromScratch(t, r, tree{"a.yaml": fits, "unread.bin": fits + fits}, Request{})
	must(t, err)
	wantEqual(t, len(result.Objects), 3)

	for name, tc := range map[string]struct {
		files tree
		want  []string
	}{
		"file size":         {tree{"a.yaml": fits + "#"}, []string{"a.yaml", "4000 bytes", "--max-manifest-size"}},
		"objects":           {tree{"a.yaml": fits, "b.yaml": objects[3]}, []string{"3 objects", "--max-objects"}},
		"generated objects": {tree{"a.yaml": fits, "kustomization.yaml": "resources: [a.yaml]\nconfigMapGenerator: [{name: g}]"}, []string{"--max-objects"}},
		"alias bytes":       {tree{"a.yaml": aliasBomb(1, strings.Repeat("x", 500))}, []string{"a.yaml", "aliases expand", "--max-manifest-size"}},
		"alias nodes":       {tree{"a.yaml": aliasBomb(12, "[]")}, []string{"a.yaml", "aliases expand", "500000 nodes"}},
		"alias cycle":       {tree{"a.yaml": objects[0] + "loop: &loop [*loop]\n"}, []string{"a.yaml", "contains it"}},
		"memory":            {tree{"kustomization.yaml": fmt.Sprintf("transformers: [%q]", aliasBomb(12, "x"))}, []string{"104857600 bytes", "--render-max-memory"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fromScratch(t, r, tc.files, Request{})
			wantError(t, err, tc.want...)
			wantWorking(t, r)
		})
	}
}

func TestEndlessRenderStopsAtItsDeadline(t *testing.T) {
	t.Parallel()
	r := newRenderer(t, Options{Workers: 1})
	source := endless().source(t)
	wantWorking(t, r)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := r.Render(ctx, "endless", source, Request{})
	wantError(t, err, "time limit", "spec.timeout")
	wantEqual(t, errors.Is(err, context.DeadlineExceeded), true)
	wantWorking(t, r)
}

// stuck returns a source whose render waits for ever, and a channel that gets
// a value when it starts to wait and another when its worker has gone.
func stuck(t *testing.T) (Source, <-chan struct{}) {
	events := make(chan struct{}, 10)
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		events <- struct{}{}
		<-r.Context().Done()
		events <- struct{}{}
	})
	return tree{"kustomization.yaml": "resources: [" + url + "/never]"}.source(t), events
}

func TestSlowRendersDoNotStarveOthers(t *testing.T) {
	t.Parallel()
	source, events := stuck(t)
	r := newRenderer(t, Options{Workers: 1, SlowAfter: 50 * time.Millisecond})
	var slow sync.WaitGroup
	for range 2 {
		slow.Go(func() {
			if _, err := r.Render(t.Context(), "stuck", source, Request{}); !errors.Is(err, errClosed) {
				t.Errorf("got %v, want it to run until Close", err)
			}
		})
		<-events
	}
	wantWorking(t, r)

	r.Close()
	slow.Wait()
	<-events
	<-events
}

// ambiguous has an object refer to "settings", which two bases generate and rename.
func ambiguous(referrer, generator, data string) tree {
	files := tree{"kustomization.yaml": "resources: [x, z, referrer.yaml]", "referrer.yaml": referrer, "data": data}
	for _, base := range []string{"x", "z"} {
		files[base+"/kustomization.yaml"] = generator +
			"\npatches: [{target: {name: settings}, patch: '[{\"op\": \"replace\", \"path\": \"/metadata/name\", \"value\": \"" + base + "\"}]'}]"
	}
	return files
}

func TestCommaInAName(t *testing.T) {
	t.Parallel()
	r := newRenderer(t, Options{Workers: 1})
	const role = "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: 'a,b'}"
	for want, files := range map[string]tree{
		`kustomization.yaml: the name of configMapGenerator "a,b" has a comma`: {"kustomization.yaml": "configMapGenerator: [{name: 'a,b'}]"},
		`base/kustomization.yaml: the name of secretGenerator "a,b" has a comma`: {
			"kustomization.yaml": "resources: [base]", "base/kustomization.yaml": "secretGenerator: [{name: 'a,b'}]",
		},
		`role.yaml: the name of Role "a,b" has a comma`: {"kustomization.yaml": "resources: [role.yaml]\nnamespace: shop", "role.yaml": role},
		"sealed.yaml: Kustomize cannot work on an object whose kind or name is encrypted; encrypt only its values": {
			"kustomization.yaml": "resources: [sealed.yaml]\nnamespace: shop",
			"sealed.yaml":        "apiVersion: v1\nkind: 'ENC[AES256_GCM,data:abcd,type:str]'\nmetadata: {name: a}",
		},
		"a name or a namespace in . has a comma": {"kustomization.yaml": "configMapGenerator: [{name: b}]\nnamePrefix: 'a,'"},
	} {
		_, err := fromScratch(t, r, files, Request{})
		wantError(t, err, want)
	}
	if _, err := fromScratch(t, r, tree{"role.yaml": role}, Request{}); err != nil {
		t.Errorf("a name that nothing changes is refused: %v", err)
	}
}

func TestCrashesFailOneRender(t *testing.T) {
	t.Parallel()
	r := newRenderer(t, Options{Workers: 1})
	for name, tc := range map[string]struct {
		files tree
		want  []string
	}{
		"panic": {
			tree{"kustomization.yaml": "resources: [w.yaml]\nopenapi: {path: api.json}", "w.yaml": widget, "api.json": `{"definitions": 1}`},
			[]string{"panic", "invalid schema file"},
		},
		"log.Fatal": {
			ambiguous(deployment+"status: {a: 1, a: 2}\n", "configMapGenerator: [{name: settings}]", ""), // Kustomize fails to print it.
			[]string{"the worker crashed", "exit status 1", "already defined"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fromScratch(t, r, tc.files, Request{})
			wantError(t, err, tc.want...)
			wantWorking(t, r)
		})
	}
}
