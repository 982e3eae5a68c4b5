package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
)

// usage reads the memory and CPU time of processes and their descendants from
// /proc, so it measures only on Linux.
type usage struct {
	pids         []int
	peakChildren atomic.Uint64
	stop         context.CancelFunc
}

func watchUsage(pids []int) *usage {
	ctx, stop := context.WithCancel(context.Background())
	u := &usage{pids: pids, stop: stop}
	go func() {
		for sleep(ctx, 250*time.Millisecond) == nil {
			u.sampleChildren()
		}
	}()
	return u
}

// sampleChildren counts private memory only: a worker shares its program's pages with its parent.
func (u *usage) sampleChildren() {
	family, _ := u.family() // peakMiB reports a missing /proc.
	var private uint64
	for _, member := range family[min(len(u.pids), len(family)):] {
		if process, err := procfs.NewProc(member.PID); err == nil {
			rollup, _ := process.ProcSMapsRollup() // Zero, if it has just ended.
			private += rollup.PrivateClean + rollup.PrivateDirty
		}
	}
	u.peakChildren.Store(max(u.peakChildren.Load(), private))
}

// family returns the processes themselves, and then their descendants.
func (u *usage) family() ([]procfs.ProcStat, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	var family []procfs.ProcStat
	children := map[int][]procfs.ProcStat{}
	for _, process := range processes {
		switch stat, err := process.Stat(); {
		case err != nil: // It has just ended.
		case slices.Contains(u.pids, stat.PID):
			family = append(family, stat)
		default:
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].PID]...)
	}
	return family, nil
}

// peakMiB returns the sum of the processes' own peaks, and their descendants' peak.
func (u *usage) peakMiB() (own, children float64, err error) {
	const mib = 1 << 20
	for _, pid := range u.pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, 0, err
		}
		status, err := process.NewStatus()
		if err != nil {
			return 0, 0, err
		}
		own += float64(status.VmHWM) / mib
	}
	return own, float64(u.peakChildren.Load()) / mib, nil
}

// filesMiB returns how much of the processes' own memory is now pages of their programs' files.
func (u *usage) filesMiB() (files float64) {
	for _, pid := range u.pids {
		if process, err := procfs.NewProc(pid); err == nil {
			status, _ := process.NewStatus() // peakMiB reports a missing /proc.
			files += float64(status.RssFile) / (1 << 20)
		}
	}
	return files
}

// cpu returns the seconds used so far, with those of children that have ended.
func (u *usage) cpu() (float64, error) {
	family, err := u.family()
	var seconds float64
	for _, member := range family {
		seconds += member.CPUTime() + endedChildrenCPU(member)
	}
	return seconds, err
}

func endedChildrenCPU(process procfs.ProcStat) float64 {
	const ticksPerSecond = 100
	return float64(process.CUTime+process.CSTime) / ticksPerSecond
}

// cpuByProgram returns the seconds used so far by the benchmark, by each program
// that it runs, and by that program's descendants.
func cpuByProgram() (map[string]float64, error) {
	family, err := (&usage{pids: []int{os.Getpid()}}).family()
	if len(family) == 0 {
		return nil, err
	}
	const self, children = "bench", ", child processes"
	seconds := map[string]float64{self: family[0].CPUTime(), self + children: endedChildrenCPU(family[0])}
	// A parent comes before its children.
	programs := map[int]string{}
	for _, member := range family[1:] {
		program, descends := programs[member.PPID]
		if descends {
			seconds[program+children] += member.CPUTime()
		} else {
			program = programOf(member)
			seconds[program] += member.CPUTime()
		}
		programs[member.PID] = program
		if ended := endedChildrenCPU(member); ended > 0 {
			seconds[program+children] += ended
		}
	}
	return seconds, nil
}

// programOf prefers the file's name, since the kernel cuts the process's own short.
func programOf(stat procfs.ProcStat) string {
	if process, err := procfs.NewProc(stat.PID); err == nil {
		if file, err := process.Executable(); err == nil && file != "" {
			return filepath.Base(file)
		}
	}
	return stat.Comm
}
