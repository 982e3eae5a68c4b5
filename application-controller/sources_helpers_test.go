package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/registryserver"
	"github.com/winchcd/winch/internal/testenv"
)

// unpolled starts a controller of the test's own, whose sources look upstream only when something asks them to.
func (f *fixture) unpolled(args ...string) *controlplane.Controller {
	f.Helper()
	return f.ownController(append(args, "--poll-interval=1h", "--requeue-dependency=1h")...)
}

// moveRepo puts the test's repository on a server of its own.
func (f *fixture) moveRepo(options gitserver.Options) *gitserver.Server {
	f.Helper()
	server, err := gitserver.Start(options)
	f.Must(err)
	f.Cleanup(func() { f.Must(server.Close()) })
	f.repo, err = server.NewRepo("org/app")
	f.Must(err)
	return server
}

func (f *fixture) asJSON(value any) string {
	f.Helper()
	text, err := json.Marshal(value)
	f.Must(err)
	return string(text)
}

// repositorySecret creates a Secret of type repository or repo-creds, or sets entries of it.
func (f *fixture) repositorySecret(name, secretType string, data files) {
	f.Helper()
	f.declare(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, labels: {%s: %s}}, stringData: %s}",
		name, argov1.SecretTypeLabel, secretType, f.asJSON(data)))
}

func (f *fixture) trustMap(name string, data files) {
	f.Helper()
	f.declare(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: %s}", name, f.asJSON(data)))
}

// permissiveProject declares a project that allows everything. more has further fields of its spec.
func (f *fixture) permissiveProject(name, more string) {
	f.Helper()
	f.declare(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: %s},
  spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], %s}}`, name, more))
}

func (f *fixture) refreshSources(short string) {
	f.Helper()
	f.control.Patch(argov1.ApplicationKind, f.name(short), "test", "metadata: {annotations: {"+argov1.RefreshAnnotation+": normal}}")
}

func (f *fixture) sourceFails(short string, parts ...string) *application {
	f.Helper()
	return f.await(short, func(app *application) error {
		return testenv.Want(f.ContainsAll(fmt.Sprint(app.Status.Conditions), parts), "a condition with %q", parts)
	})
}

func (f *fixture) onlySource(app *application) argov1.SourceReference {
	f.Helper()
	f.Equal("the number of sources", len(app.Status.Winch.Sources), 1)
	return app.Status.Winch.Sources[0]
}

func (f *fixture) runTool(tool string, args ...string) string {
	f.Helper()
	command := exec.CommandContext(context.WithoutCancel(f.Context()), testenv.Tool(f.T, tool), args...)
	var faults strings.Builder
	command.Env, command.Stderr = []string{"HOME=" + f.repo.BareDir, "PATH=" + os.Getenv("PATH")}, &faults
	out, err := command.Output()
	if err != nil {
		f.Fatalf("%s %q: %v\n%s", tool, args, err, &faults)
	}
	return string(out)
}

// versionChart packs a chart whose ConfigMap, named after the release and the chart, holds its version.
func versionChart(name, version string) registryserver.Artifact {
	chart := registryserver.Files(files{
		name + "/Chart.yaml":        fmt.Sprintf("{apiVersion: v2, name: %s, version: %s}", name, version),
		name + "/templates/cm.yaml": configMap(`"{{ .Release.Name }}-{{ .Chart.Name }}"`, "{{ .Chart.Version }}"),
	})
	chart.ConfigType, chart.Layers[0].MediaType = "application/vnd.cncf.helm.config.v1+json", "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	return chart
}

// chartHost serves a folder to ann.
func (f *fixture) chartHost(dir, password string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "ann" || given != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		// Last-Modified is too coarse for a test.
		r.Header.Del("If-Modified-Since")
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	f.Cleanup(server.Close)
	return server.URL
}

// indexChart adds a chart to a folder, and has helm list the folder's charts as being at base.
func (f *fixture) indexChart(dir, base, name, version string) {
	f.Helper()
	f.Must(os.WriteFile(filepath.Join(dir, name+"-"+version+".tgz"), versionChart(name, version).Layers[0].Content, 0o600))
	f.runTool("helm", "repo", "index", dir, "--url", base)
}

// tunnelTo starts an HTTP proxy that connects those who ask for one address to target, and refuses all else.
func (f *fixture) tunnelTo(asked, target string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != asked {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server, err := new(net.Dialer).DialContext(r.Context(), "tcp", target)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
		_, _ = io.Copy(server, client)
	}))
	f.Cleanup(proxy.Close)
	return proxy.URL
}
