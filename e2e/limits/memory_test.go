//go:build e2e

package limits

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/winchcd/winch/internal/controlplane"
)

// memoryCap is for each process. It is no more than the largest source, so one that is held in memory fails.
const memoryCap = 1 << 30

// capMemory limits writable memory, which needs no root. Render workers inherit the limit.
// One on the address space would count what Go only reserves.
func capMemory(ctx context.Context, controller *controlplane.Controller) error {
	out, err := exec.CommandContext(ctx, "prlimit", fmt.Sprint("--pid=", controller.PID()), fmt.Sprint("--data=", memoryCap)).CombinedOutput()
	if err != nil {
		return fmt.Errorf("prlimit, from Linux's util-linux: %w: %s", err, out)
	}
	return nil
}

// checkPeak is needed too, because Linux lets one mapping of reserved addresses pass the limit, and some sandboxes ignore it.
func checkPeak(t *testing.T, controller *controlplane.Controller) {
	t.Helper()
	var status procfs.ProcStatus
	process, err := procfs.NewProc(controller.PID())
	if err == nil {
		status, err = process.NewStatus()
	}
	name := filepath.Base(controller.LogFile())
	switch {
	case err != nil:
		t.Errorf("%s: %v, %v", name, controller.Err(), err)
	case status.VmHWM > memoryCap:
		t.Errorf("%s: a peak of %d MiB is past the cap of %d", name, status.VmHWM>>20, memoryCap>>20)
	default:
		t.Logf("%s: a peak of %d MiB", name, status.VmHWM>>20)
	}
}
