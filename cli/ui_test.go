package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const listApplications = "/winch.dashboard.v1.DashboardService/ListApplications"

// localUI is a run of `winch ui`.
type localUI struct {
	*command
	origin, token string
	interrupt     context.CancelFunc
}

func startUI(t *testing.T, kubeconfig, flags string) localUI {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ui := localUI{command: startUntil(ctx, t, kubeconfig, "ui "+flags), interrupt: cancel}
	ui.says("Ctrl-C stops")
	ui.origin, ui.token, _ = strings.Cut(strings.TrimSuffix(ui.stdout.String(), "\n"), "/#token=")
	return ui
}

// ask returns the status and the body. It gets the page, or posts a call.
func (ui localUI) ask(path string, headers map[string]string) string {
	ui.t.Helper()
	method := http.MethodPost
	if path == "/" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ui.t.Context(), method, ui.origin+path, strings.NewReader("{}"))
	check(ui.t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+ui.token)
	for name, value := range headers {
		if request.Header.Set(name, value); value == "" {
			request.Header.Del(name)
		}
	}
	request.Host = headers["Host"]
	response, err := http.DefaultClient.Do(request)
	check(ui.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(ui.t, err)
	return response.Status + "\n" + string(body)
}

func TestUIServesWhoeverHasItsAddress(t *testing.T) {
	s := newStage(t)
	ui := startUI(t, env.Kubeconfig, "")
	port, onLoopback := strings.CutPrefix(ui.origin, "http://127.0.0.1:")
	if !onLoopback {
		t.Fatalf("it serves at %s", ui.origin)
	}
	contains(t, ui.ask("/", map[string]string{"Authorization": ""}), "200 OK", "<script")
	contains(t, ui.ask(listApplications, map[string]string{"Origin": ui.origin}), "200 OK", s.namespace)
	for _, c := range []struct{ header, value, want string }{
		{"Authorization", "", "401 Unauthorized"},
		{"Authorization", "Bearer " + strings.Repeat("A", len(ui.token)), "401 Unauthorized"},
		{"Origin", "https://other.invalid", "403 Forbidden"},
		{"Origin", "http://127.0.0.1:1", "403 Forbidden"},
		{"Host", "other.invalid:" + port, "421 Misdirected"},
	} {
		answer := ui.ask(listApplications, map[string]string{c.header: c.value})
		contains(t, answer, c.want)
		lacks(t, answer, s.namespace)
	}
	wantOutput(t, s.winch("ui --port "+port).exits(exitFailure, []string{"--port " + port, "already in use", "choose another"}), "")

	ui.interrupt()
	ui.succeeds()
	lacks(t, ui.progress(), ui.token)
	again := startUI(t, env.Kubeconfig, "--port "+port)
	contains(t, again.ask(listApplications, nil), "200 OK")
	contains(t, ui.ask(listApplications, nil), "401 Unauthorized")
}

func TestUIShowsATenantItsNamespace(t *testing.T) {
	s, other := newStage(t), newSerialStage(t)
	kubeconfig := s.userWith("{apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [get, list, watch]}")
	listed := startUI(t, kubeconfig, "-n "+s.namespace).ask(listApplications, nil)
	contains(t, listed, "200 OK", `"app"`, "Only the Kustomization objects of namespace "+s.namespace)
	lacks(t, listed, other.namespace)
}

func TestUINamesWhatStopsIt(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{"--port 65536": "--port must", "--port -1": "--port must", "--control-namespace A": "not a namespace's name"} {
		start(t, env.Kubeconfig, "ui "+flags).exits(exitUsage, []string{want})
	}
	empty := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(empty, nil, 0o600))
	start(t, empty, "ui").fails("found no kubeconfig")

	stopped, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	check(t, stopped.Close())
	wantOutput(t, start(t, env.Kubeconfig, fmt.Sprint("ui --server https://", stopped.Addr())).fails("the cluster does not answer"), "")
}
