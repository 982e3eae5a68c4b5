// Command winch installs Winch, and shows and steers its objects.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // The auth providers that kubectl knows.
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/cli/internal/plain"
	"github.com/winchcd/winch/internal/helm/template"
)

func main() {
	template.RunIfWorker()
	// client-go logs the retries that it survives; what it does not survive comes back as an error.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

// run returns the exit code. Results go to stdout, progress and errors to stderr.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand(stdin, stdout, stderr)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	code := exitCodeOf(err)
	if err == nil || errors.Is(err, errDifferent) {
		return code
	}
	message := err.Error()
	if code == exitUsage {
		message += fmt.Sprintf("\n`%s --help` shows the usage", cmd.CommandPath())
	}
	fmt.Fprintln(stderr, "error:", plain.Lines(message))
	if verbOf(cmd) == "diff" || cmd.Name() == "diff" {
		return exitDiffTrouble
	}
	return code
}
