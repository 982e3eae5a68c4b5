package main

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// onTerminal runs winch as a process on a pseudo-terminal. All of its output counts as progress.
func (s *stage) onTerminal(line string, variables ...string) (c *command, press func(keys string)) {
	c = &command{t: s.t, args: append(strings.Fields(line), "-n", s.namespace, "--kubeconfig", env.Kubeconfig), done: make(chan struct{})}
	self, err := os.Executable()
	check(s.t, err)
	process := exec.CommandContext(s.t.Context(), self, c.args...)
	process.Env = append([]string{asWinch}, variables...)
	terminal, err := pty.Start(process)
	check(s.t, err)
	go func() {
		defer close(c.done)
		_, _ = io.Copy(c, terminal) // It ends in an error once the process is gone.
		_ = process.Wait()
		_ = terminal.Close()
		c.code = process.ProcessState.ExitCode()
	}()
	return c, func(keys string) {
		c.says("[y/N] ")
		_, err := terminal.WriteString(keys)
		check(s.t, err)
	}
}

func TestColourIsForTerminals(t *testing.T) {
	p := newProject(t, manual, only(configMap("a", "v: one")), "")
	c, _ := p.onTerminal("diff ks app")
	c.differs("\x1b[32m+  v: one\x1b[0m")
	for variable, line := range map[string]string{"NO_COLOR=1": "diff ks app", "TERM=dumb": "diff ks app", "TERM=xterm": "diff ks app -o markdown"} {
		c, _ := p.onTerminal(line, variable)
		c.differs("+  v: one")
		lacks(t, c.progress(), "\x1b")
	}
}

func TestOnlyAYesApproves(t *testing.T) {
	p := newProject(t, manual, only(configMap("a", "v: one")), "")
	for _, keys := range []string{"\n", "yellow\n", "\x03", "\x04"} {
		c, press := p.onTerminal("sync ks app")
		press(keys)
		c.fails("+  v: one", "not approved")
	}
	c, press := p.onTerminal("sync ks app")
	c.says("[y/N]")
	p.winch("suspend ks app").succeeds()
	press("y\n")
	c.fails("is suspended")
	p.kustomization.hasNoSyncRequest()
	p.winch("resume ks app").succeeds()

	c, _ = p.onTerminal("sync ks app --yes")
	c.succeeds()
	p.holds("a", "one")
}

func TestACommitThatLandsDuringTheQuestionIsNotApplied(t *testing.T) {
	p := newProject(t, manual, only(configMap("a", "v: one")), "")
	p.winch("sync ks app").succeeds()
	p.commit("Seen", only(configMap("a", "v: seen")))
	c, press := p.onTerminal("sync ks app")
	c.says("[y/N]")
	p.commit("Unseen", only(configMap("a", "v: unseen")))
	press("y\n")
	c.fails("+  v: seen", "refused the request")
	p.holds("a", "one")

	c, press = p.onTerminal("sync ks app")
	press("YES\n")
	c.succeeds("+  v: unseen")
	p.holds("a", "unseen")

	c, press = p.onTerminal("rollback ks app")
	press("n\n")
	c.fails("+  v: one", "not approved")
	p.holds("a", "unseen")
}

func TestASpecThatChangesAfterTheDiffIsNotApproved(t *testing.T) {
	p := newProject(t, manual, only(configMap("a", "v: one")), "")
	c, press := p.onTerminal("sync ks app")
	c.says("[y/N]")
	p.kustomization.edit(`{"spec":{"prune":false}}`)
	press("y\n")
	c.fails("has changed meanwhile, so nothing was requested")
	p.kustomization.hasNoSyncRequest()

	// This edit lands after the command's last look.
	proxy := env.Proxy(t)
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/kustomizations/app") {
			p.kustomization.edit(`{"spec":{"prune":true}}`)
		}
		server.ServeHTTP(w, r)
	})
	start(t, proxy.Kubeconfig, "sync ks app -n "+p.namespace).fails("refused the request: the spec has changed")
	p.holds("a", "")
}
