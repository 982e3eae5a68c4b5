package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/process"
)

// printedAddress finds the address, and in it the origin and the token, in the output of `winch ui`.
var printedAddress = regexp.MustCompile(`(?m)^((http://\S+)/#token=(\S+))\n`)

// serveDashboard runs `winch ui` until the demo stops, and checks that its page and its list answer.
func (d *demo) serveDashboard(ctx context.Context) (err error) {
	heading("Starting the dashboard, with `winch ui`")
	start := time.Now()
	if d.ui, err = process.Start(process.Spec{
		Name: "winch ui", Path: filepath.Join(d.project, "bin", "winch"), Args: []string{"ui", "--kubeconfig", d.Kubeconfig},
		LogFile: filepath.Join(d.Dir, "winch-ui.log"),
	}); err != nil {
		return err
	}
	var printed []string
	if err := d.ui.Await(ctx, func(context.Context) error {
		if printed = printedAddress.FindStringSubmatch(d.ui.Logs()); printed == nil {
			return errors.New("it has printed no address")
		}
		return nil
	}); err != nil {
		return err
	}
	api := stack.Dashboard{Origin: printed[2], Token: printed[3]}
	if page, err := api.Page(ctx); err != nil {
		return err
	} else if !strings.Contains(page, "<script") {
		return fmt.Errorf("the dashboard's page loads no script: %.200s", page)
	}
	d.dashboard = printed[1]
	listed, err := api.Applications(ctx)
	if err != nil {
		return err
	}
	if root := "Kustomization " + meta.DefaultNamespace + "/" + rootName; !slices.Contains(listed, root) {
		return fmt.Errorf("the dashboard lists %q, without %s", listed, root)
	}
	done(start, "it serves its page, and lists the cluster's applications: %d", len(listed))
	return nil
}
