package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// fullDevice fails every write with ENOSPC.
	fullDevice = "/dev/full"
	// partialFile is where source-controller writes an artifact, in its source's folder, before it renames it.
	partialFile = ".partial"
)

// fillDisk has the kernel refuse each new artifact for lack of space. A small file system would need root,
// and a limit on file size would also silence the log, so the file to be written is made a link to fullDevice.
func (w *world) fillDisk(ctx context.Context) error {
	if _, err := os.Stat(fullDevice); err != nil {
		return fmt.Errorf("this fault needs Linux: %w", err)
	}
	source := w.Controller(sourceController)
	refusals := func() int { return strings.Count(source.Logs(), syscall.ENOSPC.Error()) }
	before := refusals()
	filling, stop := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error { return keepFull(filling, source.StoragePath) })

	err := w.work(ctx)
	if err == nil {
		last := time.Now()
		err = w.until(ctx, func() error {
			if refusals() > before {
				return nil
			}
			// A write gets through if its folder is new, as after a wipe.
			if time.Since(last) > 3*time.Second {
				last = time.Now()
				if err := w.publish(ctx, "Ask for another artifact"); err != nil {
					return err
				}
			}
			return errors.Join(w.alive(), errors.New("source-controller has logged no write that failed for lack of space"))
		})
	}
	if err == nil {
		err = sequence(ctx, w.perhapsWork, w.pause)
	}
	stop()
	return errors.Join(err, group.Wait())
}

// keepFull puts the links back until ctx ends, since each failed write removes one.
func keepFull(ctx context.Context, storage string) error {
	links := map[string]bool{}
	for ctx.Err() == nil {
		sources, err := filepath.Glob(filepath.Join(storage, "*", "*", "*"))
		if err != nil {
			return err
		}
		for _, folder := range sources {
			link := filepath.Join(folder, partialFile)
			if os.Symlink(fullDevice, link) == nil { // Fails while a link or a write is there.
				links[link] = true
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
	for link := range links {
		if target, _ := os.Readlink(link); target == fullDevice {
			if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// wipeDisk takes the artifacts from under source-controller, or from a new one, as when its pod is replaced.
func (w *world) wipeDisk(ctx context.Context) error {
	if err := sequence(ctx, w.work, w.pause); err != nil {
		return err
	}
	if err := w.alive(); err != nil {
		return err
	}
	source, replace := w.Controller(sourceController), w.fleet.random.IntN(2) == 0
	if replace {
		w.journal.note("source-controller is replaced with its disk")
		source.Kill()
	}
	// A removal fails if a file is written meanwhile.
	err := w.until(ctx, func() error {
		entries, err := os.ReadDir(source.StoragePath)
		for _, entry := range entries {
			err = errors.Join(err, os.RemoveAll(filepath.Join(source.StoragePath, entry.Name())))
		}
		return err
	})
	if err == nil && replace {
		err = source.Restart(ctx)
	}
	if err != nil {
		return err
	}
	return w.editByHand(ctx)
}
