package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/winchcd/winch/internal/controlplane"
)

// encrypter runs the real sops, once for each text, so that a file changes in Git only when its content does.
func encrypter(ctx context.Context, dir, ageRecipient string) (func(string) (string, error), error) {
	program, err := controlplane.FindTool("sops")
	if err != nil {
		return nil, err
	}
	known := map[string]string{}
	return func(plain string) (string, error) {
		if known[plain] == "" {
			cmd := exec.CommandContext(ctx, program, "--encrypt", "--age", ageRecipient, "--encrypted-regex", "^(stringData|leak)$",
				"--input-type", "yaml", "--output-type", "yaml", "/dev/stdin")
			var stderr bytes.Buffer
			// The developer's environment could name further keys, in a cloud.
			cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = dir, []string{"HOME=" + dir}, strings.NewReader(plain), &stderr
			encrypted, err := cmd.Output()
			if err != nil {
				return "", fmt.Errorf("sops: %w: %s", err, &stderr)
			}
			known[plain] = string(encrypted)
		}
		return known[plain], nil
	}, nil
}
